//! Joining the two halves of a track that crosses the central electrode.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::borders::{ELECTRODE, MIDDLE_X, no_border, project};
use super::collect::{MAX_CLUSTERS, start_state};
use super::parts::Parts;
use crate::records::{Reader, Shape, Writer};
use crate::tpc::detector::{Detector, ROWS, SECTORS_PER_SIDE, side, turn_between};
use crate::tpc::tables::*;

/// A track whose end is further from it than this does not cross it.
pub const NEAR_ELECTRODE: f32 = 10.0;
const END_ROWS: i32 = 5;

/// The cluster at one end of a track.
#[derive(Clone, Copy)]
struct End {
    is_last: bool,
    part: i32,
    row: i32,
    distance: f32,
}

impl End {
    /// Whether the track is about to leave the pad rows there.
    fn is_at_rim(self) -> bool {
        self.row < END_ROWS || self.row >= ROWS - END_ROWS
    }
}

struct Event<'a> {
    tpc: &'a Detector,
    parts: Parts<'a>,
    tracks: Reader<'a, Candidate>,
    entries: Reader<'a, Entry>,
    row: &'a [u8],
    z: &'a [f32],
}

impl<'a> Event<'a> {
    fn new(
        shape: Shape,
        number: usize,
        tpc: &'a [u32],
        [parts, refits, tracks, entries, offsets]: [&'a [u32]; 5],
        row: &'a [u8],
        z: &'a [f32],
    ) -> Self {
        let first = offsets[number] as usize;
        Self {
            tpc: Detector::of(tpc),
            parts: Parts::new(shape, parts, refits, number),
            tracks: shape.of(tracks, number),
            entries: shape.of(entries, number),
            row: &row[first..],
            z: &z[first..],
        }
    }

    fn end(&self, track: &Candidate, is_last: bool) -> End {
        let (entry, part) =
            if is_last { (track.size - 1, track.last_part) } else { (0, track.first_part) };
        let cluster = self.entries.get(track.first + entry).cluster as usize;
        End { is_last, part, row: self.row[cluster].into(), distance: self.z[cluster].abs() }
    }

    /// The end that may be at the electrode.
    fn crossing(&self, track: &Candidate) -> End {
        let (first, last) = (self.end(track, false), self.end(track, true));
        let (near, far) =
            if last.distance < first.distance { (last, first) } else { (first, last) };
        // The z of a flat track says little, and one that leaves the pad rows needs no other half.
        let prefers_far = self.tpc.is_extended()
            && near.is_at_rim()
            && !far.is_at_rim()
            && far.distance <= NEAR_ELECTRODE;
        if prefers_far { far } else { near }
    }

    /// With the side that it is on.
    fn border(&self, track: &Candidate) -> Option<(i32, Border)> {
        let (tpc, end) = (self.tpc, self.crossing(track));
        let (start, sector) =
            (self.parts.refit(end.part).estimate, self.parts.get(end.part).sector);
        if end.distance > NEAR_ELECTRODE || tpc.softness(track.state.q) < 0.3 && end.is_at_rim() {
            return None;
        }
        let on = |start, tens, x, set: i32| {
            let list = sector % SECTORS_PER_SIDE + set * SECTORS_PER_SIDE;
            Some(Border {
                list,
                size: track.size,
                row: end.row,
                ..project(tpc, start, tens, x, ELECTRODE)?
            })
        };
        let x = tpc.row_x(end.row);
        let border = if tpc.is_extended() {
            let best = if track.legs == 1 { track.longest_part } else { end.part };
            on(
                self.parts.refit(best).estimate,
                turn_between(self.parts.get(best).sector, sector),
                x,
                0,
            )
        } else {
            on(start, 0, MIDDLE_X, 0).or_else(|| on(start, 0, x, 1))
        };
        Some((side(sector), border?))
    }

    /// For a pair of `a` on side A and `c`: whether `a` survives, and the legs that the crossing
    /// adds. `None` if they cannot be one track.
    fn judge(&self, a: &Candidate, c: &Candidate) -> Option<(bool, i32)> {
        let [end_a, end_c] = [a, c].map(|track| self.crossing(track));
        let [state_a, state_c] =
            [end_a, end_c].map(|end| self.parts.refit(end.part).estimate.state);
        let turns = (state_a.q > 0.0) != (state_c.q > 0.0)
            && self.tpc.softness(state_a.q) > 1.0
            && !self.tpc.is_extended();
        let (far_a, far_c) = (self.end(a, !end_a.is_last), self.end(c, !end_c.is_last));
        if turns || a.legs > 1 || c.legs > 1 {
            return Some((far_a.distance > far_c.distance, turns.into()));
        }
        (state_a.t * state_c.t >= 0.0 || self.tpc.is_extended())
            .then_some((far_a.row > far_c.row, 0))
    }
}

pub fn make_borders(
    shape: u64,
    tpc: &[u32],
    parts: &[u32],
    refits: &[u32],
    tracks: &[u32],
    entries: &[u32],
    cluster_offsets: &[u32],
    row: &[u8],
    z: &[f32],
    firsts: &mut [u32],
    seconds: &mut [u32],
) {
    let shape = Shape::new(shape);
    for number in 0..shape.events {
        let event = Event::new(
            shape,
            number,
            tpc,
            [parts, refits, tracks, entries, cluster_offsets],
            row,
            z,
        );
        let mut sides: [Writer<Border>; 2] =
            [shape.of(&mut *firsts, number), shape.of(&mut *seconds, number)];
        for (index, track) in event.tracks.iter() {
            sides.iter_mut().for_each(|borders| borders.set(index, no_border()));
            if let Some((side, border)) = event.border(&track) {
                sides[side as usize].set(index, border);
            }
        }
    }
}

pub fn link_back(shape: u64, links: &[u32], back: &mut [u32]) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let links: Reader<Link> = shape.of(links, event);
        for (source, link) in links.iter().filter(|(_, link)| link.partner != NONE) {
            back[links.in_batch(link.partner)] =
                back[links.in_batch(link.partner)].min(source as u32);
        }
    }
}

/// A run of the earlier entries that goes into a track.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Piece {
    first: i32,
    size: i32,
    /// 1, or -1 to copy from `first` backward.
    step: i32,
    /// An entry's leg becomes this plus `step` times its old one.
    leg: i32,
}

impl Piece {
    /// A whole track, whose legs are then counted from `first_leg`.
    fn of(track: &Candidate, is_reversed: bool, first_leg: i32) -> Self {
        let Candidate { first, size, legs, .. } = *track;
        match is_reversed {
            false => Self { first, size, step: 1, leg: first_leg },
            true => Self { first: first + size - 1, size, step: -1, leg: first_leg + legs - 1 },
        }
    }
}

pub fn join_sides(
    shape: u64,
    tpc: &[u32],
    parts: &[u32],
    refits: &[u32],
    tracks: &[u32],
    entries: &[u32],
    cluster_offsets: &[u32],
    row: &[u8],
    z: &[f32],
    links: &[u32],
    back: &[u32],
    pieces: &mut [u32],
    size: &mut [u32],
    joined: &mut [u32],
) {
    let (shape, pieces) = (Shape::new(shape), cast_slice_mut::<_, [Piece; 2]>(pieces));
    for number in 0..shape.events {
        let event = Event::new(
            shape,
            number,
            tpc,
            [parts, refits, tracks, entries, cluster_offsets],
            row,
            z,
        );
        let (links, mut joined): (Reader<Link>, Writer<Candidate>) =
            (shape.of(links, number), shape.of(&mut *joined, number));
        let mut set = |index, track: Candidate, halves: [Piece; 2]| {
            let (at, total) = (links.in_batch(index), halves[0].size + halves[1].size);
            (pieces[at], size[at]) = (halves, total as u32);
            joined.set(index, Candidate { first: 0, size: total, ..track });
        };
        for (index, track) in event.tracks.iter() {
            set(index, track, [Piece::of(&track, false, 0), Piece::default()]);
        }
        for (a, Link { partner: c }) in links.iter() {
            let is_mutual = c != NONE && back[links.in_batch(c)] == a as u32;
            let verdict = is_mutual
                .then(|| event.judge(&event.tracks.get(a), &event.tracks.get(c)))
                .flatten();
            let Some((a_survives, added_legs)) = verdict else { continue };
            let (survivor, emptied) = if a_survives { (a, c) } else { (c, a) };
            let (front, rear) = (event.tracks.get(survivor), event.tracks.get(emptied));
            let (start, finish) = (
                event.end(&front, !event.crossing(&front).is_last),
                event.end(&rear, !event.crossing(&rear).is_last),
            );
            let rear_leg = front.legs - 1 + added_legs;
            let mut halves =
                [Piece::of(&front, start.is_last, 0), Piece::of(&rear, !finish.is_last, rear_leg)];
            let surplus = (front.size + rear.size - MAX_CLUSTERS).max(0);
            (halves[0].first, halves[0].size) =
                (halves[0].first + halves[0].step * surplus, halves[0].size - surplus);
            let (legs, size) = (rear_leg + rear.legs, |track: &Candidate| {
                event.parts.get(track.longest_part).size
            });
            let longest_part =
                if size(&rear) > size(&front) { rear.longest_part } else { front.longest_part };
            let track = Candidate {
                legs,
                longest_part,
                crosses: 1,
                first_part: start.part,
                last_part: finish.part,
                sector: event.parts.get(start.part).sector,
                state: start_state(
                    event.tpc,
                    &event.parts.refit(start.part),
                    start.row,
                    &event.parts.refit(longest_part),
                    legs,
                ),
                ..front
            };
            set(survivor, track, halves);
            set(emptied, Candidate { legs: 1, ..rear }, Default::default());
        }
    }
}

pub fn copy_clusters(
    shape: u64,
    earlier: &[u32],
    pieces: &[u32],
    entries_before: &[u32],
    tracks: &mut [u32],
    entries: &mut [u32],
) {
    let (shape, pieces) = (Shape::new(shape), cast_slice::<_, [Piece; 2]>(pieces));
    for event in 0..shape.events {
        let earlier: Reader<Entry> = shape.of(earlier, event);
        let (mut tracks, mut entries): (Writer<Candidate>, Writer<Entry>) =
            (shape.of(&mut *tracks, event), shape.of(&mut *entries, event));
        for track in tracks.indices() {
            let first = entries_before[tracks.in_batch(track)] as i32 - entries.rows.start as i32;
            let all = pieces[tracks.in_batch(track)]
                .into_iter()
                .flat_map(|piece| (0..piece.size).map(move |at| (piece, at)));
            for (entry, (piece, at)) in (first..).zip(all) {
                let Entry { cluster, leg } = earlier.get(piece.first + piece.step * at);
                entries.set(entry, Entry { cluster, leg: piece.leg + piece.step * leg });
            }
            tracks.update(track, |track| track.first = first);
        }
    }
}
