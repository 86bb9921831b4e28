//! The quick way to record an access, for when barriers are all that orders the threads.
//!
//! Nearly every access is to whole words, races with nothing, and finds room among a word's records.
//! This handles exactly those, with what a warp's lanes have in common worked out once. It gives the
//! same records as [`OrderingContext::access`], which handles all the rest.

use std::hint::black_box;

use super::knowledge::Time;
use super::records::{Cells, Kind, Record};
use super::word::OrderingContext;
use coincide_engine::lanes::LANES;
use coincide_engine::lines::{LINE_BYTES, LINE_WORDS, word_in_line};

/// The byte mask of a record of a whole word.
pub const WHOLE_WORD: u8 = 15;

/// What the lanes of one warp's access share.
pub struct PlainAccess {
    kind: Kind,
    /// As in [`OrderingContext`].
    start: Time,
    turn: Time,
    horizon: Time,
    /// What the group, and what the warp, did before these times is ordered before the access.
    floor: Time,
    warp_floor: Time,
    /// A bit for each kind of record that it may race with, unless that is ordered before it.
    conflicting: u8,
    /// A bit for each kind of record that it replaces: if that is not ordered before it, and if it is.
    replaced: [u8; 2],
}

impl PlainAccess {
    /// `None` if fences or partial masks have made the order finer than barriers do.
    pub fn new(context: &OrderingContext<'_>, warp: usize, kind: Kind) -> Option<Self> {
        let (clocks, own_kind) = (context.clocks, 1 << kind as u8);
        clocks.is_plain().then(|| Self {
            kind,
            start: context.start,
            turn: context.turn,
            horizon: context.horizon,
            floor: clocks.floor,
            warp_floor: clocks.warp_floor(warp),
            conflicting: kind.possible_conflicts(),
            replaced: [
                if context.is_observing { own_kind } else { 0 },
                if kind == Kind::Write { u8::MAX } else { own_kind },
            ],
        })
    }

    /// Records the `accesses` of a warp's lanes in their order, each with its offset, up to the first
    /// that needs the general way. Returns how many it has recorded.
    pub fn try_all(
        &self,
        cells: &mut Cells,
        accesses: &[(usize, Record)],
        is_scattered: bool,
    ) -> usize {
        if is_scattered {
            // Touching every cell first lets the host wait for all its cache misses at once.
            black_box(
                accesses.iter().fold(0, |any, &(offset, _)| any | cells.peek(offset).bytes()),
            );
        }
        let mut rest = accesses;
        while let Some(&(offset, _)) = rest.first() {
            let line = cells.line(offset);
            let done = match line.len() / LINE_WORDS {
                1 => self.try_line::<1>(line, rest),
                2 => self.try_line::<2>(line, rest),
                3 => self.try_line::<3>(line, rest),
                5 => self.try_line::<5>(line, rest),
                _ => 0,
            };
            if done == 0 {
                break;
            }
            rest = &rest[done..];
        }
        accesses.len() - rest.len()
    }

    /// Does that for the first `accesses` that lie in one `line`.
    ///
    /// What happens to a cell depends on lanes only through their differences from the new access's
    /// lane. Neighbouring lanes mostly find the same cell in that sense, so one result serves them all.
    #[inline(always)]
    fn try_line<const DEPTH: usize>(
        &self,
        line: &mut [Record],
        accesses: &[(usize, Record)],
    ) -> usize {
        let (cells, number) = (line.as_chunks_mut::<DEPTH>().0, accesses[0].0 / LINE_BYTES);
        let mut latest: Option<[[Record; DEPTH]; 2]> = None;
        for (done, &(offset, new)) in accesses.iter().enumerate() {
            if offset / LINE_BYTES != number {
                return done;
            }
            let cell = &mut cells[word_in_line(offset)];
            let relative = |mut cell: [Record; DEPTH]| {
                for record in &mut cell {
                    *record = record.relative_to(new, self.horizon);
                }
                cell
            };
            let before = relative(*cell);
            match latest {
                Some([known, after]) if (0..DEPTH).all(|at| known[at] == before[at]) => {
                    *cell = relative(after)
                }
                _ if self.try_in(cell, new) => latest = Some([before, relative(*cell)]),
                _ => return done,
            }
        }
        accesses.len()
    }

    /// Adds `new`, which is for a whole word, to the records in `cell`. Returns false, and changes
    /// nothing, if the access needs the general way.
    #[inline(always)]
    pub fn try_record(&self, cell: &mut [Record], new: Record) -> bool {
        match cell.len() {
            1 => self.try_in(&mut cell[..1], new),
            2 => self.try_in(&mut cell[..2], new),
            3 => self.try_in(&mut cell[..3], new),
            5 => self.try_in(&mut cell[..5], new),
            _ => false,
        }
    }

    /// Inlined for each depth of cell, so that its loops are unrolled.
    #[inline(always)]
    fn try_in(&self, cell: &mut [Record], new: Record) -> bool {
        // A bit for each record that stays, and for those of them that are of the access's own kind.
        let (mut kept, mut peers, mut is_needless) = (0_u32, 0_u32, false);
        for (index, &old) in cell.iter().enumerate() {
            let time = old.time();
            if old.bytes() == 0 {
                break;
            } else if time < self.horizon {
                continue;
            } else if old.bytes() != WHOLE_WORD || (self.start..self.turn).contains(&time) {
                return false;
            }
            let (distance, kind) = (old.thread() ^ new.thread(), old.kind_bit());
            let is_ordered = time >= self.turn
                && (time < self.floor
                    || distance == 0
                    || distance < LANES && time < self.warp_floor);
            if !is_ordered && self.conflicting & kind != 0 {
                return false;
            }
            if self.replaced[usize::from(is_ordered)] & kind == 0 {
                kept |= 1 << index;
                peers |= u32::from(kind == new.kind_bit()) << index;
                is_needless |=
                    kind == 1 << Kind::Write as u8 && time == new.time() && distance == 0;
            }
        }
        let mut is_added = !(is_needless && self.kind == Kind::Read);
        if is_added && peers & peers.wrapping_sub(1) != 0 {
            let (first, second) = (cell[peers.trailing_zeros() as usize], peers.ilog2());
            let nearness = |other: Record| (first.thread() ^ other.thread()).leading_zeros();
            let is_own = |record: Record| record.time() >= self.turn;
            let other = cell[second as usize];
            is_added = !(is_own(first) && (!is_own(other) || nearness(new) > nearness(other)));
            kept &= !(u32::from(is_added) << second);
        }
        if is_added && kept == (1 << cell.len()) - 1 {
            return false;
        }
        let mut count = 0;
        for index in 0..cell.len() {
            let old = std::mem::take(&mut cell[index]);
            if kept >> index & 1 == 1 {
                cell[count] = old;
                count += 1;
            }
        }
        if is_added {
            cell[count] = new;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::clocks::Clocks;
    use super::super::timeline::Timeline;
    use super::*;
    use coincide_engine::lanes::Lanes;
    use coincide_engine::machine::Threads;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        /// Two groups take turns at eight words, with barriers and warp barriers in between. In each
        /// access eight lanes take part, and find their words in one of several patterns.
        #[test]
        fn the_quick_way_gives_the_records_of_the_general_one_and_hides_no_race(
            is_shared: bool,
            kinds in prop::collection::vec(0..8_usize, 1..4),
            steps in prop::collection::vec((0..16_u8, 0..2_usize, 0..6_usize, 0..3_usize), 1..30),
        ) {
            let (mut timeline, mut spare, mut group) = (Timeline::default(), usize::MAX, 0);
            let (mut quick, mut general) = (Cells::default(), Cells::default());
            let starts = [timeline.tick(), timeline.tick()];
            let mut clocks = [0, 1].map(|group| Clocks::new(group, starts[group as usize]));
            for (action, warp, pattern, kind) in steps {
                let threads = Threads { group: [0; 3], group_slot: 0, warp, lanes: Lanes::ALL };
                match action {
                    0 | 1 => clocks[group].pass_barrier(timeline.tick()),
                    2 => clocks[group].synchronise(&[threads], true, timeline.tick()),
                    3 if !is_shared => group = 1 - group,
                    _ => {}
                }
                let (turn, kind) = (timeline.turn_of(group as u32), Kind::ALL[kinds[kind % kinds.len()]]);
                let context = OrderingContext {
                    clocks: &clocks[group],
                    timeline: &timeline,
                    group: group as u32,
                    start: starts[group],
                    turn,
                    horizon: if is_shared { clocks[group].floor } else { 0 },
                    is_observing: kind.is_atomic_write() && action % 2 == 0,
                };
                let bytes = if action == 4 { 3 } else { WHOLE_WORD };
                // The words lie on both sides of a line's end.
                let offset = |word: usize| 240 + 4 * word;
                let accesses = Vec::from_iter((0..8).map(|lane| {
                    let word = [lane, lane ^ 1, (lane + 1) % 8, lane / 2, 7 - lane, 5][pattern];
                    (offset(word), Record::new(timeline.now, 1, threads.index(lane), kind, bytes))
                }));
                let plain = PlainAccess::new(&context, warp, kind).unwrap();
                let done = if bytes == WHOLE_WORD { plain.try_all(&mut quick, &accesses, true) } else { 0 };
                for (position, &(offset, new)) in accesses.iter().enumerate() {
                    let mut races = 0;
                    context.access((&mut general, &mut spare), offset, (new, None), |_, _| races += 1);
                    if position < done || bytes == WHOLE_WORD && plain.try_record(quick.word(offset), new) {
                        prop_assert_eq!(races, 0);
                    } else {
                        context.access((&mut quick, &mut spare), offset, (new, None), |_, _| {});
                    }
                }
                prop_assert!((0..8).all(|word| quick.word(offset(word)) == general.word(offset(word))));
            }
        }
    }
}
