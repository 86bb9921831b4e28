//! Turns a particle's crossings of the pad rows into clusters and segments, with the errors that
//! real pads and a real sector tracker make.

use coincide_core::Error;
use coincide_core::table::Table;

use super::flight::{Crossing, DEAD_ZONE};
use crate::random::Random;
use crate::records::to_table;
use crate::tpc::detector::{
    self, DRIFT_LENGTH, Detector, EDGE, EDGE_SLOPE, ROWS, SECTORS, SINGLE, SINGLE_PAD, SPLIT, side,
};
use crate::tpc::helix::State;
use crate::tpc::input;
use crate::tpc::tables::{NONE, Segment, SegmentCluster};
use crate::tpc::truth::{self, TrueCluster, TrueParticle};

/// A sector tracker follows no track that is more inclined.
const MAX_SEGMENT_SINE: f32 = 0.95;
/// A shorter piece of a track is usually only found from a neighbouring sector.
const MIN_LOCAL: usize = 10;
/// Two clusters that are this close in y and in z are read out as one.
const RESOLUTION: f32 = 0.5;

/// The chance of each fault.
#[derive(Clone, Copy)]
pub struct Faults {
    /// Of a cluster: to be missing, and to be off by up to 2 cm.
    pub loss: f64,
    pub outliers: f64,
    /// Of a particle, to have six clusters in a row off by 2 cm.
    pub bursts: f64,
    /// Of a segment: to be found in two parts, and to have a useless state.
    pub splits: f64,
    pub broken: f64,
}

#[derive(Clone, Copy)]
struct Cluster {
    sector: i32,
    row: i32,
    flags: u32,
    y: f32,
    z: f32,
    charge: f32,
    truth: TrueCluster,
}

/// A cluster, by its position, with the crossing that made it.
type Seen = (usize, Crossing);

pub struct Readout<'a> {
    tpc: &'a Detector,
    faults: Faults,
    pub random: Random,
    clusters: Vec<Cluster>,
    /// With their clusters in rising rows.
    segments: Vec<(Segment, Vec<usize>)>,
}

impl<'a> Readout<'a> {
    pub fn new(tpc: &'a Detector, faults: Faults, random: Random) -> Self {
        Self { tpc, faults, random, clusters: Vec::new(), segments: Vec::new() }
    }

    fn chance(&mut self, chance: f64) -> bool {
        self.random.uniform(0.0, 1.0) < chance
    }

    fn add_cluster(&mut self, particle: i32, crossing: Crossing, mut flags: u32) -> Seen {
        let Crossing { sector, row, leg, state, .. } = crossing;
        if state.y.abs() > state.x * EDGE_SLOPE - DEAD_ZONE as f32 - 0.5 {
            flags |= EDGE;
        }
        flags |= [SINGLE_PAD, SPLIT, SINGLE].get(self.random.index(100)).unwrap_or(&0);
        let spread = if self.chance(self.faults.outliers) { 2.0 } else { 0.0 };
        let [dy, dz] =
            (self.tpc.variances(row, state.z, flags, state.s, state.t)).map(|variance| {
                (f64::from(variance).sqrt() * self.random.normal()
                    + self.random.uniform(-spread, spread)) as f32
            });
        let (charge, truth) = (
            (20.0 + 30.0 * self.random.exponential()) as f32,
            TrueCluster { particle, leg, other: NONE },
        );
        self.clusters.push(Cluster {
            sector,
            row,
            flags,
            y: state.y + dy,
            z: state.z + dz,
            charge,
            truth,
        });
        (self.clusters.len() - 1, crossing)
    }

    fn add_segment(&mut self, seen: &[Seen], parent: i32) -> i32 {
        let (first, last) = (seen[0].1.state, seen[seen.len() - 1].1.state);
        // As well as its own clusters can measure the curvature.
        let lever2 = f64::from(
            (last.x - first.x) * (last.x - first.x) + (last.y - first.y) * (last.y - first.y),
        );
        let q_error = (0.1 * (720.0 / seen.len() as f64).sqrt() / (lever2 * 1.5e-3)).min(3.0);
        let [dy, dz, ds, dt, dq] =
            [0.1, 0.1, 0.01, 0.01, q_error].map(|error| (error * self.random.normal()) as f32);
        let mut state = State {
            x: first.x,
            y: first.y + dy,
            z: first.z + dz,
            s: first.s + ds,
            t: first.t + dt,
            q: first.q + dq,
        };
        if self.chance(self.faults.broken) {
            state = if self.chance(0.5) {
                State { s: 1.0, ..state }
            } else {
                State { q: 200.0, ..state }
            };
        }
        let segment = Segment { sector: seen[0].1.sector, parent, size: seen.len() as i32, state };
        self.segments.push((segment, seen.iter().map(|(cluster, _)| *cluster).collect()));
        self.segments.len() as i32 - 1
    }

    /// Adds a long piece as one segment, or as two with a gap or an overlap, and returns the first.
    fn add_local(&mut self, particle: i32, seen: &[Seen]) -> i32 {
        if seen.len() < 2 * MIN_LOCAL || !self.chance(self.faults.splits) {
            return self.add_segment(seen, NONE);
        }
        let cut = 5 + self.random.index(seen.len() - 9);
        let mut outer = seen[cut..].to_vec();
        if self.chance(0.7) {
            outer.drain(..(1 + self.random.index(10)).min(outer.len() - 5));
        } else {
            for &(cluster, crossing) in seen[..cut].iter().rev().take(1 + self.random.index(4)) {
                let again = if self.chance(0.5) {
                    (cluster, crossing)
                } else {
                    self.add_cluster(particle, crossing, SPLIT)
                };
                outer.insert(0, again);
            }
        }
        self.add_segment(&outer, NONE);
        self.add_segment(&seen[..cut], NONE)
    }

    pub fn add_particle(&mut self, particle: i32, crossings: &[Crossing]) {
        let mut seen = Vec::new();
        for &crossing in crossings {
            if !self.chance(self.faults.loss) {
                seen.push(self.add_cluster(particle, crossing, 0));
            }
        }
        if self.chance(self.faults.bursts) {
            let start = self.random.index(seen.len());
            seen.iter()
                .skip(start)
                .take(6)
                .for_each(|(cluster, _)| self.clusters[*cluster].y += 2.0);
        }

        seen.retain(|(_, crossing)| crossing.state.s.abs() <= MAX_SEGMENT_SINE);
        let continues = |(_, a): &Seen, (_, b): &Seen| {
            (a.sector, a.leg, a.is_outward) == (b.sector, b.leg, b.is_outward)
                && a.row != b.row
                && (a.row < b.row) == a.is_outward
        };
        let mut pieces: Vec<Vec<Seen>> = seen.chunk_by(continues).map(<[_]>::to_vec).collect();
        pieces.iter_mut().for_each(|piece| piece.sort_by_key(|(_, crossing)| crossing.row));
        let locals: Vec<Option<i32>> = pieces
            .iter()
            .map(|piece| (piece.len() >= MIN_LOCAL).then(|| self.add_local(particle, piece)))
            .collect();
        for (at, piece) in
            pieces.iter().enumerate().filter(|(_, piece)| (3..MIN_LOCAL).contains(&piece.len()))
        {
            let is_beside = |other: &usize| {
                let (this, other) = (piece[0].1, pieces[*other][0].1);
                this.leg == other.leg
                    && this.sector != other.sector
                    && side(this.sector) == side(other.sector)
            };
            let neighbours = at.saturating_sub(1)..pieces.len().min(at + 2);
            match neighbours.filter(is_beside).find_map(|other| locals[other]) {
                Some(parent) if self.chance(0.8) => drop(self.add_segment(piece, parent)),
                _ if piece.len() >= 5 => drop(self.add_segment(piece, NONE)),
                _ => {}
            }
        }
    }

    /// Adds this share of further clusters: half of them anywhere, and half near a particle's.
    pub fn add_noise(&mut self, share: f64) {
        let real = self.clusters.len();
        for _ in 0..self.random.poisson(share * real as f64) {
            let mut cluster = self.clusters[self.random.index(real)];
            (cluster.flags, cluster.truth) =
                (0, TrueCluster { particle: NONE, leg: 0, other: NONE });
            if self.chance(0.5) {
                cluster.y += self.random.uniform(-2.0, 2.0) as f32;
                cluster.z += self.random.uniform(-2.0, 2.0) as f32;
            } else {
                (cluster.sector, cluster.row) = (
                    self.random.index(SECTORS as usize) as i32,
                    self.random.index(ROWS as usize) as i32,
                );
                let half_width = detector::row(cluster.row).0 * f64::from(EDGE_SLOPE) - DEAD_ZONE;
                cluster.y = self.random.uniform(-half_width, half_width) as f32;
                cluster.z = self.random.uniform(0.0, DRIFT_LENGTH.into()) as f32
                    * (1 - 2 * side(cluster.sector)) as f32;
            }
            self.clusters.push(cluster);
        }
    }

    /// The clusters by sector, row and z, with overlapping ones made one, and the place of each.
    fn digitise(&self) -> (Vec<Cluster>, Vec<i32>) {
        let mut order: Vec<usize> = (0..self.clusters.len()).collect();
        order.sort_by_cached_key(|&at| {
            (
                self.clusters[at].sector,
                self.clusters[at].row,
                crate::sort::key_of(self.clusters[at].z),
            )
        });
        let (mut sorted, mut places) = (Vec::<Cluster>::new(), vec![0; order.len()]);
        for at in order {
            let new = self.clusters[at];
            let overlaps = |old: &&mut Cluster| {
                (old.sector, old.row, old.truth.other) == (new.sector, new.row, NONE)
                    && old.truth.particle != new.truth.particle
                    && (old.y - new.y).abs().max((old.z - new.z).abs()) < RESOLUTION
            };
            match sorted.last_mut().filter(overlaps) {
                Some(old) => {
                    let (charge, first) = (
                        old.charge + new.charge,
                        if old.truth.particle == NONE { new.truth } else { old.truth },
                    );
                    let other = if old.truth.particle == NONE { NONE } else { new.truth.particle };
                    let [y, z] = [(old.y, new.y), (old.z, new.z)]
                        .map(|(a, b)| (a * old.charge + b * new.charge) / charge);
                    *old = Cluster {
                        y,
                        z,
                        charge,
                        flags: old.flags | new.flags,
                        truth: TrueCluster { other, ..first },
                        ..*old
                    };
                }
                None => sorted.push(new),
            }
            places[at] = sorted.len() as i32 - 1;
        }
        (sorted, places)
    }

    /// The event, with its segments in random order.
    pub fn finish(mut self, particles: &[TrueParticle]) -> Result<Table, Error> {
        let (clusters, places) = self.digitise();
        let mut order: Vec<usize> = (0..self.segments.len()).collect();
        self.random.shuffle(&mut order);
        let mut new_index = vec![0; order.len()];
        (0..).zip(&order).for_each(|(new, &old)| new_index[old] = new);

        let (mut segments, mut listed) = (Vec::new(), Vec::new());
        for (segment, members) in order.into_iter().map(|old| &self.segments[old]) {
            segments.push(Segment {
                parent: *new_index.get(segment.parent as usize).unwrap_or(&NONE),
                ..*segment
            });
            listed
                .extend(members.iter().map(|&cluster| SegmentCluster { cluster: places[cluster] }));
        }
        let small = |value: fn(&Cluster) -> u8| clusters.iter().map(value).collect::<Vec<u8>>();
        let float = |value: fn(&Cluster) -> f32| {
            clusters.iter().flat_map(|one| value(one).to_ne_bytes()).collect::<Vec<u8>>()
        };
        let columns = [
            small(|one| one.sector as u8),
            small(|one| one.row as u8),
            small(|one| one.flags as u8),
            float(|one| one.y),
            float(|one| one.z),
            float(|one| one.charge),
        ];
        let (schema, truth) = (input::schema(), truth::schemas());
        let related = vec![
            to_table(schema.related[0].clone(), &listed)?,
            Table::new(schema.related[1].clone(), &[0, clusters.len() as u32], &columns)?,
            to_table(truth[0].clone(), &clusters.iter().map(|one| one.truth).collect::<Vec<_>>())?,
            to_table(truth[1].clone(), particles)?,
        ];
        to_table(schema, &segments)?.with_related(related)
    }
}
