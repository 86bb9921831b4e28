//! The Kalman fit: inward, outward and inward again.

use super::nearby::Spares;
use super::refit::UNKNOWN_SLOPES;
use crate::records::{Reader, Shape, Writer};
use crate::tpc::detector::*;
use crate::tpc::helix::*;
use crate::tpc::tables::*;

const SINE_70: f32 = 0.939_692_6;
const REFERENCE_X: f32 = 83.0;
const MAX_REJECTIONS: i32 = 5;
const MAX_MISSES: i32 = 10;

pub fn count_turns(shape: u64, tracks: &[u32], turns: &mut [u32]) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let tracks: Reader<Candidate> = shape.of(tracks, event);
        tracks
            .iter()
            .for_each(|(index, track)| turns[tracks.in_batch(index)] = track.legs as u32 - 1);
    }
}

/// It does not mark how the hits relate, which the twin of the fit finds out for itself.
pub fn list_hits(
    shape: u64,
    _tracks: &[u32],
    entries: &[u32],
    cluster_offsets: &[u32],
    hits: &[u32],
    track_hits: &mut [u32],
) {
    let (shape, track_hits) = (Shape::new(shape), bytemuck::cast_slice_mut(track_hits));
    for event in 0..shape.events {
        let (entries, hits): (Reader<Entry>, _) =
            (shape.of(entries, event), Hit::of_event(hits, cluster_offsets, event));
        entries.iter().for_each(|(index, entry)| {
            track_hits[entries.in_batch(index)] = hits.at(entry.cluster)
        });
    }
}

/// What the outward pass expected at a cluster: y, z and their variances.
type Prediction = [[f32; 2]; 2];

/// Consecutive entries in one row, sector and leg, in the order of the pass.
#[derive(Clone, Copy)]
struct Group {
    first: i32,
    last: i32,
    leg: i32,
    hit: Hit,
}

impl Group {
    fn entries(self) -> std::ops::RangeInclusive<i32> {
        self.first.min(self.last)..=self.first.max(self.last)
    }
}

/// The counts of one pass.
#[derive(Default)]
struct Tally {
    ndf: i32,
    chi2: f32,
    fitted: i32,
    tolerated: i32,
    /// In a row.
    rejections: i32,
    misses: i32,
    /// The way that the rows of this leg go.
    heading: i32,
    /// The last that was accepted.
    last: Option<Group>,
}

struct Fitter<'a, 'b> {
    tpc: &'a Detector,
    entries: &'a [Entry],
    hits: Hits<'a>,
    spares: &'a mut Spares<'b>,
    rank: i32,
    filter: Filter,
    sector: i32,
    verdicts: Vec<i32>,
    predictions: Vec<Option<Prediction>>,
    /// By the leg that is left.
    turns: Vec<Turn>,
    outer: Option<(i32, Estimate)>,
}

impl Fitter<'_, '_> {
    fn hit(&self, entry: i32) -> Hit {
        self.hits.at(entry)
    }

    fn group(&self, first: i32, step: i32) -> Option<Group> {
        let place = |entry: i32| {
            Some((self.entries.get(entry as usize)?.leg, self.hit(entry).place & 0xffff))
        };
        let ((leg, _), mut last) = (place(first)?, first);
        while place(last + step) == place(first) {
            last += step;
        }
        Some(Group { first, last, leg, hit: self.hit(first) })
    }

    fn variances(&self, hit: Hit) -> [f32; 2] {
        self.tpc.variances(hit.row(), hit.z, hit.flags(), self.filter.s0, self.filter.t0)
    }

    fn judge(&mut self, group: Group, flags: i32) {
        group.entries().for_each(|entry| self.verdicts[entry as usize] = flags);
    }

    /// Moves to the row of `hit`.
    fn reach(&mut self, hit: Hit, form: Form) -> bool {
        let tens = turn_between(self.sector, hit.sector());
        if tens != 0 && !self.filter.rotate(self.tpc, tens, false) {
            return false;
        }
        if side(self.sector) != side(hit.sector()) {
            *self.filter.c.at_mut(Z, Z) = self.filter.c.at(Z, Z).max(0.5);
        }
        self.sector = hit.sector();
        self.filter.step(self.tpc, self.tpc.row_x(hit.row()), MAX_SINE, form)
    }

    /// Goes to the other half of its circle, at `hit`.
    fn mirror(&mut self, hit: Hit) {
        let (tpc, old, x) = (self.tpc, self.filter, self.tpc.row_x(hit.row()));
        let [centre_x, centre_y] = tpc.turned(
            Filter::new(old.estimate()).on_reference().centre(tpc),
            turn_between(self.sector, hit.sector()),
        );
        let (dx, dy) = (x - centre_x, hit.y - centre_y);
        let s = if old.state.q * tpc.b > 0.0 { dx } else { -dx } / (dx * dx + dy * dy).sqrt();
        let state =
            State { x, y: hit.y, z: hit.z, s: limited(s, 0.95), t: -old.state.t, q: -old.state.q };
        (self.filter, self.sector) =
            (Filter::new(Estimate { state, c: Covariance::default() }), hit.sector());
        let slopes =
            [0.05, 4.0 * old.c.at(T, T) + 1e-4, 4.0 * old.c.at(Q, Q) + 1e-4 * state.q * state.q];
        self.filter.anchor([hit.y, hit.z], self.variances(hit), slopes);
    }

    /// The charge-weighted mean of those of a group that are near the track, if any is.
    fn combine(&mut self, group: Group) -> Option<Hit> {
        if group.first == group.last {
            return Some(group.hit);
        }
        let (state, c, mut sum) =
            (self.filter.state, self.filter.c, Hit { y: 0.0, z: 0.0, charge: 0.0, place: 0 });
        for entry in group.entries() {
            let hit = self.hit(entry);
            let ([vy, vz], dy, dz) = (self.variances(hit), hit.y - state.y, hit.z - state.z);
            if dy * dy > 20.0 * (vy + c.at(Y, Y)) || dz * dz > 20.0 * (vz + c.at(Z, Z)) {
                self.verdicts[entry as usize] = REJECTED;
            } else {
                let (y, z) = (sum.y + hit.y * hit.charge, sum.z + hit.z * hit.charge);
                sum = Hit { y, z, charge: sum.charge + hit.charge, place: sum.place | hit.place };
            }
        }
        (sum.charge > 0.0).then(|| Hit { y: sum.y / sum.charge, z: sum.z / sum.charge, ..sum })
    }

    fn prediction(&self) -> Prediction {
        [
            [self.filter.state.y, self.filter.state.z],
            [self.filter.c.at(Y, Y), self.filter.c.at(Z, Z)],
        ]
    }

    /// Whether `hit` is too far from the weighted mean of both passes' predictions.
    fn is_outlier(&self, hit: Hit, variances: [f32; 2], outward: Option<Prediction>) -> bool {
        let cuts = match hit.flags() {
            flags if flags & (EDGE | SINGLE_PAD) != 0 => [1.0, 6.25],
            flags if flags & (SPLIT | SHARED) != 0 => [6.25, 6.25],
            _ => [9.0, 9.0],
        };
        let [predicted, predicted_variances] = self.prediction();
        (0..2).any(|axis| {
            let (mut mean, mut variance) = (predicted[axis], predicted_variances[axis]);
            if let Some([other, other_variances]) =
                outward.filter(|[_, variances]| variances[0] > 0.0)
            {
                let share = variance / (variance + other_variances[axis]);
                (mean, variance) =
                    (mean + share * (other[axis] - mean), share * other_variances[axis]);
            }
            let residual = [hit.y, hit.z][axis] - mean;
            residual * residual > cuts[axis] * (variance + variances[axis])
        })
    }

    /// Claims what is near the track in the row of `hit`, and in those that it has crossed since
    /// `previous`.
    fn claim_nearby(&mut self, hit: Hit, previous: Hit) {
        let (tpc, filter) = (self.tpc, self.filter);
        let [vy, vz] = tpc.variances(hit.row(), hit.z, 0, filter.s0, filter.t0);
        let variances = [vy + filter.c.at(Y, Y), vz + filter.c.at(Z, Z)];
        self.spares.claim(
            self.sector,
            hit.row(),
            [filter.state.y, filter.state.z],
            variances,
            self.rank,
        );
        for row in hit.row().min(previous.row()) + 1..hit.row().max(previous.row()) {
            if let Some(there) = filter.on_reference().moved(tpc, tpc.row_x(row)) {
                self.spares.claim(self.sector, row, [there.y, there.z], variances, self.rank);
            }
        }
    }

    /// Tests a group that the track has reached, and adds it unless it is rejected.
    fn take(&mut self, group: Group, pass: i32, rejects: bool, tally: &mut Tally) -> bool {
        let lowest = *group.entries().start() as usize;
        if pass == 2 && tally.last.is_some() {
            self.predictions[lowest] = Some(self.prediction());
        }
        let Some(hit) = self.combine(group) else { return false };
        let (variances, state) = (self.variances(hit), self.filter.state);
        let limit = 3.0
            + 0.5 * tally.last.map_or(0.0, |last| (state.x - self.tpc.row_x(last.hit.row())).abs());
        let is_gross =
            tally.ndf > 5 && ((hit.y - state.y).abs() > limit || (hit.z - state.z).abs() > limit);
        if is_gross
            || pass == 3 && rejects && self.is_outlier(hit, variances, self.predictions[lowest])
        {
            return false;
        }
        let vq = state.q.abs().max(0.5);
        if tally.last.is_some() {
            tally.chi2 += self.filter.update(self.tpc, [hit.y, hit.z], variances);
        } else if self.tpc.is_extended() {
            // Wide enough to add nothing to the result, and too narrow for an early outlier to mislead.
            self.filter.c = Covariance::diagonal([0.25, 0.25, 0.0025, 0.0025, vq]);
            self.filter.update(self.tpc, [hit.y, hit.z], variances);
        } else {
            let known = [(0.5 * state.s.abs()).max(0.2), (0.5 * state.t.abs()).max(0.5), vq];
            self.filter.anchor(
                [hit.y, hit.z],
                variances,
                if pass == 1 { UNKNOWN_SLOPES } else { known },
            );
        }
        tally.ndf += 2;
        true
    }

    fn keep_outer(&mut self) {
        self.outer.get_or_insert((self.sector, self.filter.estimate()));
    }

    /// Pass 1, 2 or 3, from an entry on.
    fn pass(&mut self, pass: i32, start: i32, rejects: bool) -> Tally {
        let (step, form) = (
            if pass == 2 { -1 } else { 1 },
            if pass == 1 { Form::Full } else { Form::Projections },
        );
        let c = Covariance::diagonal([100.0, 100.0, 1.0, 10.0, 10.0]);
        self.filter = Filter::new(Estimate { state: self.filter.state, c });
        let unclaimed = (self.entries.len() as i32 / 2).min(30);
        let (mut tally, mut next, mut previous) =
            (Tally { ndf: -5, ..Tally::default() }, start, None::<Group>);
        let mut is_over = false;
        while let Some(group) = self.group(next, step) {
            next = group.last + step;
            if is_over {
                self.judge(group, if pass == 1 { 0 } else { REJECTED });
                continue;
            }
            self.judge(group, 0);
            let (before, size) =
                (previous.replace(group).unwrap_or(group), group.entries().count() as i32);
            if group.leg != before.leg {
                if pass == 2 {
                    self.keep_outer();
                } else if pass == 3 {
                    let (turn, target) = (
                        &mut self.turns[before.leg as usize],
                        self.entries[group.first as usize].cluster,
                    );
                    *turn = Turn {
                        heading: tally.heading,
                        target,
                        sector: self.sector,
                        state: self.filter.on_reference(),
                        ..*turn
                    };
                }
                self.mirror(group.hit);
                tally = Tally {
                    ndf: -3,
                    fitted: tally.fitted + size,
                    tolerated: tally.tolerated,
                    last: Some(group),
                    ..Tally::default()
                };
                continue;
            }
            if group.hit.row() != before.hit.row() {
                tally.heading = (group.hit.row() - before.hit.row()).signum();
            }
            if !self.reach(group.hit, form) || tally.ndf > 0 && self.filter.state.s.abs() >= SINE_70
            {
                self.judge(group, REJECTED | NOT_FITTED);
                (tally.tolerated, tally.misses) = (tally.tolerated + size, tally.misses + 1);
                is_over = self.filter.c.at(Y, Y) > 1000.0 || self.filter.c.at(Z, Z) > 1000.0;
            } else {
                if pass > 1 && (group.first - start).abs() >= unclaimed {
                    self.claim_nearby(group.hit, before.hit);
                }
                if self.take(group, pass, rejects, &mut tally) {
                    tally = Tally {
                        fitted: tally.fitted + size,
                        rejections: 0,
                        misses: 0,
                        last: Some(group),
                        ..tally
                    };
                } else {
                    self.judge(group, REJECTED);
                    (tally.rejections, tally.misses) = (tally.rejections + 1, tally.misses + 1);
                }
            }
            is_over |= tally.rejections >= MAX_REJECTIONS || tally.misses >= MAX_MISSES;
        }
        if pass == 2 {
            self.keep_outer();
        }
        tally
    }

    fn is_acceptable(&self, tally: &Tally) -> bool {
        let c = self.filter.c;
        let has_minor = |(i, j)| c.at(i, i) * c.at(j, j) >= c.at(i, j) * c.at(i, j);
        tally.fitted + tally.tolerated >= self.tpc.min_length(self.filter.state.q)
            && 2 * tally.tolerated <= tally.fitted.max(10)
            && self.filter.is_sound()
            && tally.chi2.is_finite()
            && (tally.chi2 <= (3 * tally.ndf.max(0) + 20) as f32 || !self.tpc.is_extended())
            && [16.0, 16.0, 4.0, 4.0, f32::MAX]
                .iter()
                .zip(0..)
                .all(|(&most, i)| (0.0..=most).contains(&c.at(i, i)))
            && (0..5).flat_map(|i| (0..i).map(move |j| (i, j))).all(has_minor)
    }

    /// The tally of the last pass, if the fit is good.
    fn attempt(&mut self, track: &Candidate, rejects: bool) -> Option<Tally> {
        (self.filter.state, self.sector, self.outer) = (track.state, track.sector, None);
        self.predictions.fill(None);
        self.turns
            .iter_mut()
            .for_each(|turn| *turn = Turn { track: turn.track, ..Turn::default() });
        let inward = self.pass(1, 0, rejects);
        let outward = self.pass(2, inward.last?.last, rejects);
        Some(self.pass(3, outward.last?.last, rejects)).filter(|tally| self.is_acceptable(tally))
    }

    /// Moves to the reference plane of the sector that the track is in there, as far as it can.
    fn finish(&mut self) {
        self.filter = Filter::new(self.filter.estimate());
        for _ in 0..2 {
            let has_arrived = self.filter.step(self.tpc, REFERENCE_X, MAX_SINE, Form::Projections);
            let steps = if self.filter.state.y > 0.0 { 1 } else { -1 };
            let is_outside = self.filter.state.y.abs() > REFERENCE_X * EDGE_SLOPE;
            if !(has_arrived && is_outside && self.filter.rotate(self.tpc, 2 * steps, false)) {
                return;
            }
            self.sector = neighbour(self.sector, steps);
        }
        self.filter.step(self.tpc, REFERENCE_X, MAX_SINE, Form::Projections);
    }

    fn fit(&mut self, track: &Candidate) -> Fit {
        for (attempts, rejects) in [(1, true), (2, false)] {
            if let Some(Tally { ndf, chi2, fitted, .. }) = self.attempt(track, rejects) {
                self.finish();
                let (outer_sector, outer) = self.outer.unwrap_or_default();
                let result = Fitted {
                    ndf,
                    chi2,
                    sector: self.sector,
                    estimate: self.filter.estimate(),
                    outer_sector,
                    outer,
                };
                return Fit { is_valid: 1, attempts, fitted, result };
            }
        }
        Fit { attempts: 2, ..Fit::default() }
    }
}

/// The tracks of a round, as in `kernels-cl/tpc/fit.cl`.
#[derive(Clone, Copy)]
pub enum Source {
    AllTracks,
    AllQueued,
    SomeQueued,
}

/// The twin of the fit has made the claims, and has noted no passages.
#[rustfmt::skip]
pub fn claim_nearby(
    _shape: u64, _tpc: &[u32], _cluster_offsets: &[u32], _bin_first: &[u32], _listed: &[u32], _claims: &mut [u32],
    _ranks: &[u32], _tracks: &[u32], _pace: u64, _source: u32, _queue: &[u32], _queued: &[u32], _progress: &[u32],
    _passages: &[u32],
) {}

/// The first round finishes every track, and makes its claims.
pub fn fit(
    shape: u64,
    tpc: &[u32],
    cluster_offsets: &[u32],
    bin_first: &[u32],
    listed: &[u32],
    claims: &mut [u32],
    ranks: &[u32],
    tracks: &[u32],
    _pace: u64,
    source: u32,
    _queue: &[u32],
    _queued: &[u32],
    _progress: &mut [u32],
    _passages: &mut [u32],
    entries: &[u32],
    track_hits: &[u32],
    turns_before: &[u32],
    _predictions: &mut [f32],
    fits: &mut [u32],
    verdicts: &mut [u32],
    turns: &mut [u32],
    _next_queue: &mut [u32],
    _next_queued: &mut [u32],
) {
    if source == Source::SomeQueued as u32 {
        return;
    }
    let track_hits: &[Hit] = bytemuck::cast_slice(track_hits);
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for event in 0..shape.events {
        let (tracks, entries): (Reader<Candidate>, Reader<Entry>) =
            (shape.of(tracks, event), shape.of(entries, event));
        let (ranks, mut fits): (Reader<Rank>, Writer<Fit>) =
            (shape.of(ranks, event), shape.of(&mut *fits, event));
        let (mut verdicts, mut turns): (Writer<Verdict>, Writer<Turn>) =
            (shape.of(&mut *verdicts, event), shape.of(&mut *turns, event));
        let mut spares = Spares::new([cluster_offsets, bin_first, listed], claims, event);
        for (index, track) in tracks.iter() {
            let track_entries: Vec<Entry> =
                (track.first..track.first + track.size).map(|entry| entries.get(entry)).collect();
            let mut fitter = Fitter {
                tpc,
                entries: &track_entries,
                hits: Hits(&track_hits[entries.rows.start + track.first as usize..]),
                spares: &mut spares,
                rank: ranks.get(index).rank,
                filter: Filter::new(Estimate::default()),
                sector: track.sector,
                verdicts: vec![0; track_entries.len()],
                predictions: vec![None; track_entries.len()],
                turns: vec![Turn { track: index, ..Turn::default() }; track.legs as usize - 1],
                outer: None,
            };
            fits.set(index, fitter.fit(&track));
            (track.first..)
                .zip(fitter.verdicts)
                .for_each(|(entry, flags)| verdicts.set(entry, Verdict { flags }));
            let first_turn = turns_before[tracks.in_batch(index)] as i32 - turns.rows.start as i32;
            (first_turn..).zip(fitter.turns).for_each(|(row, turn)| turns.set(row, turn));
        }
    }
}
