//! The generator's truth, and how well the tracks agree with it. `docs/tpc.md` defines each figure.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use coincide_core::Error;
use coincide_core::chain::Figure;
use coincide_core::table::{Schema, Table};

use super::detector::{Detector, SECTORS, side, turn_between};
use super::helix::{Covariance, Estimate, Filter, State};
use super::input::{CLUSTERS, LISTED, column};
use super::tables::{
    Candidate, Entry, Fit, Looper, NONE, Segment, SegmentCluster, Track, TrackCluster,
};
use crate::records::{Record, from_table, records};
use crate::truth::{Distributions, product, tally};

const TRUE_CLUSTERS: &str = "true_clusters";
const TRUE_PARTICLES: &str = "true_particles";

const MIN_PT: f32 = 0.2;
/// |eta| = 0.9.
const MAX_SLOPE: f32 = 1.026_516_7;
const MIN_PURITY: f64 = 0.9;
const LOOPER_PT: RangeInclusive<f32> = 0.064..=0.184;
/// A piece of a particle can be found if it has a local segment of this many clusters, and it is in
/// a track that has as many of them.
const MIN_PIECE: usize = 10;

records! {
    TrueCluster {
        /// -1 for noise.
        particle: i32,
        leg: i32,
        /// A second particle that has made it, or -1.
        other: i32,
    }

    TrueParticle {
        is_primary: i32,
        /// At its start, like `slope`, which is dz over the length in the bending plane.
        pt: f32,
        slope: f32,
        /// Where it first crosses a pad row, or -1.
        sector: i32,
        state: State [flatten],
    }
}

pub fn schemas() -> Vec<Schema> {
    vec![
        TrueCluster::schema(TRUE_CLUSTERS, "cluster"),
        TrueParticle::schema(TRUE_PARTICLES, "particle"),
    ]
}

/// The values behind each figure.
#[derive(Default)]
struct Samples(BTreeMap<&'static str, Vec<f64>>);

impl Samples {
    fn of(&mut self, name: &'static str) -> &mut Vec<f64> {
        self.0.entry(name).or_default()
    }

    fn count(&mut self, name: &'static str, holds: bool) {
        self.of(name).push(if holds { 100.0 } else { 0.0 });
    }
}

const EFFICIENCY: &str = "efficiency, %";
const CLONES: &str = "clones, %";
const FAKES: &str = "fakes, %";
const CROSSINGS: &str = "joined across the electrode, %";
const OUTER_TURNS: &str = "legs joined at an outer turn, %";
const ALL_TURNS: &str = "legs joined, findable or not, %";
const LATER_TURNS: &str = "later turns flagged, %";
const RATES: [&str; 7] =
    [EFFICIENCY, CLONES, FAKES, CROSSINGS, OUTER_TURNS, ALL_TURNS, LATER_TURNS];
const SPREADS: [&str; 6] =
    ["pull of y", "pull of z", "pull of s", "pull of t", "pull of q", "relative error of pT, %"];

fn samples(tpc: &Detector, input: &Table, products: &[Table]) -> Result<Samples, Error> {
    let mut samples = Samples::default();
    for number in 0..input.events() {
        let event = Event::read(input, products, number)?;
        event.judge_tracks(tpc, &mut samples);
        event.judge_joins(&mut samples);
    }
    Ok(samples)
}

pub fn distributions(
    tpc: &Detector,
    input: &Table,
    products: &[Table],
) -> Result<Distributions, Error> {
    let mut samples = samples(tpc, input, products)?;
    Ok(SPREADS.map(|name| (name.to_owned(), std::mem::take(samples.of(name)))).into())
}

pub fn figures(tpc: &Detector, input: &Table, products: &[Table]) -> Result<Vec<Figure>, Error> {
    let mut samples = samples(tpc, input, products)?;
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let mut figures = Vec::from(
        RATES.map(|name| Figure::new(name, mean(samples.of(name)), samples.of(name).len())),
    );
    for name in SPREADS {
        let values = samples.of(name);
        let centre = mean(values);
        let width =
            mean(&values.iter().map(|value| (value - centre).powi(2)).collect::<Vec<_>>()).sqrt();
        figures.extend([("mean", centre), ("width", width)].map(|(kind, value)| {
            Figure::new(format!("{kind} of the {name}"), value, values.len())
        }));
    }
    Ok(figures)
}

struct Event<'a> {
    particles: Vec<TrueParticle>,
    clusters: Vec<TrueCluster>,
    sectors: &'a [u8],
    segments: Vec<Segment>,
    listed: Vec<SegmentCluster>,
    candidates: Vec<Candidate>,
    entries: Vec<Entry>,
    fits: Vec<Fit>,
    loopers: Vec<Looper>,
    tracks: Vec<Track>,
    track_clusters: Vec<TrackCluster>,
}

/// A particle, one of its legs, and a side of the chamber.
type Piece = (i32, i32, i32);

impl<'a> Event<'a> {
    fn read(input: &'a Table, products: &[Table], event: usize) -> Result<Self, Error> {
        let product = |name| product(products, name);
        let read = Self {
            particles: from_table(input.find(TRUE_PARTICLES)?, event)?,
            clusters: from_table(input.find(TRUE_CLUSTERS)?, event)?,
            sectors: column(input.find(CLUSTERS)?, "sector", event)?,
            segments: from_table(input, event)?,
            listed: from_table(input.find(LISTED)?, event)?,
            candidates: from_table(product("candidates")?, event)?,
            entries: from_table(product("entries")?, event)?,
            fits: from_table(product("fits")?, event)?,
            loopers: from_table(product("loopers")?, event)?,
            tracks: from_table(product("tracks")?, event)?,
            track_clusters: from_table(product("track_clusters")?, event)?,
        };
        read.check(event).map(|()| read)
    }

    fn check(&self, event: usize) -> Result<(), Error> {
        let refuse = |table: &str, row, problem| {
            Err(Error::BadRow { table: table.into(), event, row, problem })
        };
        let (truths, clusters, particles) =
            (self.clusters.len(), self.sectors.len(), self.particles.len());
        if truths != clusters {
            let table = if truths > clusters { TRUE_CLUSTERS } else { CLUSTERS };
            return refuse(
                table,
                truths.min(clusters),
                format!("the event has {clusters} clusters, and the truth of {truths}"),
            );
        }
        let is_unknown = |particle: i32| !(NONE..particles as i32).contains(&particle);
        if let Some(row) =
            self.clusters.iter().position(|one| is_unknown(one.particle) || is_unknown(one.other))
        {
            return refuse(
                TRUE_CLUSTERS,
                row,
                format!("it names a particle that is not among the event's {particles}"),
            );
        }
        match self.particles.iter().position(|particle| !(NONE..SECTORS).contains(&particle.sector))
        {
            Some(row) => refuse(
                TRUE_PARTICLES,
                row,
                format!("its sector must be from -1 to {}", SECTORS - 1),
            ),
            None => Ok(()),
        }
    }

    /// The particle that has made nearly all of a track's clusters, and whether on its first leg.
    fn particle_of(&self, track: &Track) -> Option<(usize, bool)> {
        let members = &self.track_clusters[track.first as usize..][..track.size as usize];
        let truths = || members.iter().map(|entry| self.clusters[entry.cluster as usize]);
        let counts = tally(
            truths()
                .flat_map(|truth| [truth.particle, truth.other])
                .filter(|&particle| particle != NONE),
        );
        let (particle, count) = counts.into_iter().max_by_key(|(_, count)| *count)?;
        let is_first_leg = truths().all(|truth| truth.particle != particle || truth.leg == 0);
        (count as f64 >= MIN_PURITY * members.len() as f64)
            .then_some((particle as usize, is_first_leg))
    }

    fn judge_tracks(&self, tpc: &Detector, samples: &mut Samples) {
        let mut found = vec![Vec::new(); self.particles.len()];
        for track in &self.tracks {
            let (State { t, q, .. }, particle) =
                (track.result.estimate.state, self.particle_of(track));
            if q.abs() < 1.0 / MIN_PT && t.abs() < MAX_SLOPE {
                samples.count(FAKES, particle.is_none());
            }
            particle
                .into_iter()
                .for_each(|(particle, is_first_leg)| found[particle].push((track, is_first_leg)));
        }
        let is_selected = |particle: &TrueParticle| {
            particle.is_primary == 1 && particle.pt > MIN_PT && particle.slope.abs() < MAX_SLOPE
        };
        for (particle, tracks) in
            self.particles.iter().zip(found).filter(|(particle, _)| is_selected(particle))
        {
            samples.count(EFFICIENCY, !tracks.is_empty());
            (0..tracks.len()).for_each(|number| samples.count(CLONES, number > 0));
            let longest = tracks.into_iter().max_by_key(|(track, _)| track.size);
            if let Some((track, true)) = longest {
                compare(tpc, particle, track, samples);
            }
        }
    }

    /// Those with enough of these clusters.
    fn pieces(&self, clusters: impl Iterator<Item = i32>) -> BTreeSet<Piece> {
        let pieces = clusters.map(|cluster| {
            (self.clusters[cluster as usize], side(self.sectors[cluster as usize].into()))
        });
        let pieces = pieces
            .filter(|(truth, _)| truth.particle != NONE)
            .map(|(truth, side)| (truth.particle, truth.leg, side));
        tally(pieces)
            .into_iter()
            .filter(|(_, count)| *count >= MIN_PIECE)
            .map(|(piece, _)| piece)
            .collect()
    }

    fn judge_joins(&self, samples: &mut Samples) {
        let (mut findable, mut rest) = (BTreeSet::new(), &self.listed[..]);
        for segment in &self.segments {
            let members = rest.split_off(..segment.size as usize).unwrap_or_default();
            if segment.parent == NONE {
                findable.extend(self.pieces(members.iter().map(|entry| entry.cluster)));
            }
        }
        let present = self.pieces(0..self.clusters.len() as i32);
        let mut holders = BTreeMap::<Piece, BTreeSet<usize>>::new();
        for (index, track) in
            self.candidates.iter().enumerate().filter(|(index, _)| self.fits[*index].is_valid == 1)
        {
            let members = self.entries[track.first as usize..][..track.size as usize].iter();
            for piece in self.pieces(members.map(|entry| entry.cluster)) {
                holders.entry(piece).or_default().insert(index);
            }
        }
        let holding = |pieces: &[Piece]| -> BTreeSet<usize> {
            pieces.iter().filter_map(|piece| holders.get(piece)).flatten().copied().collect()
        };
        let on_leg = |particle, leg| [(particle, leg, 0), (particle, leg, 1)];
        let is_findable = |pieces: &[Piece]| pieces.iter().any(|piece| findable.contains(piece));
        for (number, particle) in
            (0..).zip(&self.particles).filter(|(_, particle)| particle.is_primary == 1)
        {
            let [a, c] = on_leg(number, 0);
            if is_findable(&[a]) && is_findable(&[c]) {
                samples.count(CROSSINGS, !holding(&[a]).is_disjoint(&holding(&[c])));
            }
            if !LOOPER_PT.contains(&particle.pt) {
                continue;
            }
            let legs: BTreeSet<i32> =
                present.range((number, 0, 0)..(number + 1, 0, 0)).map(|(_, leg, _)| *leg).collect();
            for &leg in legs.iter().filter(|&&leg| leg > 0 && legs.contains(&(leg - 1))) {
                let (before, after) = (on_leg(number, leg - 1), on_leg(number, leg));
                let is_joined = !holding(&before).is_disjoint(&holding(&after));
                samples.count(ALL_TURNS, is_joined);
                match (is_findable(&before) && is_findable(&after), leg % 2) {
                    (false, _) => {}
                    (true, 1) => samples.count(OUTER_TURNS, is_joined),
                    (true, _) => samples.count(
                        LATER_TURNS,
                        holding(&after).iter().any(|&track| self.loopers[track].is_looper == 1),
                    ),
                }
            }
        }
    }
}

/// Compares a track with its particle, on the track's plane.
fn compare(tpc: &Detector, particle: &TrueParticle, track: &Track, samples: &mut Samples) {
    let (Estimate { state: fitted, c }, mut truth) = (
        track.result.estimate,
        Filter::new(Estimate { state: particle.state, c: Covariance::default() }),
    );
    let is_turned = particle.sector != NONE
        && truth.rotate(tpc, turn_between(particle.sector, track.result.sector), true);
    let Some(truth) = truth.state.moved(tpc, fitted.x).filter(|_| is_turned) else { return };
    let errors = [
        fitted.y - truth.y,
        fitted.z - truth.z,
        fitted.s - truth.s,
        fitted.t - truth.t,
        fitted.q - truth.q,
    ];
    for (i, error) in errors.into_iter().enumerate() {
        samples.of(SPREADS[i]).push((error / c.at(i, i).sqrt()).into());
    }
    if tpc.b != 0.0 {
        samples.of(SPREADS[5]).push(f64::from(100.0 * (truth.q - fitted.q) / truth.q));
    }
}
