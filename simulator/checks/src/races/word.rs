//! Checks one thread's access to one word against the earlier accesses that are recorded for it.

use super::clocks::Clocks;
use super::knowledge::Time;
use super::records::{Cells, Kind, Record};
use super::timeline::Timeline;

/// What orders accesses, as the running group sees it.
pub struct OrderingContext<'a> {
    pub clocks: &'a Clocks,
    pub timeline: &'a Timeline,
    pub group: u32,
    /// When the group began, and since when it has been running alone.
    pub start: Time,
    pub turn: Time,
    /// Records from before this time can race with nothing.
    pub horizon: Time,
    /// Whether the access is an atomic whose result is used, which comes after all earlier ones.
    pub is_observing: bool,
}

impl OrderingContext<'_> {
    #[inline]
    pub fn is_own(&self, old: Record) -> bool {
        let time = old.time();
        time >= self.turn || time >= self.start && self.timeline.group_at(time) == self.group
    }

    #[inline]
    fn is_ordered(&self, old: Record, new: Record) -> bool {
        self.is_below_floors(old, new) || !self.clocks.is_plain() && self.is_known(old, new)
    }

    #[inline]
    fn is_below_floors(&self, old: Record, new: Record) -> bool {
        self.is_own(old) && self.clocks.is_below_floors(new.thread(), old.thread(), old.time())
    }

    fn is_known(&self, old: Record, new: Record) -> bool {
        let other = (self.timeline.group_at(old.time()), old.thread());
        self.clocks.knows(new.thread(), other, old.time(), !new.kind().is_plain())
    }

    /// Remembers `new`, and calls `race` with each record that it races with. If its thread holds a lock, it
    /// also races with a record that `lacks_fence`, and `race` is then told that this is a prediction.
    #[inline]
    pub fn access(
        &self,
        (cells, spare_bytes): (&mut Cells, &mut usize),
        offset: usize,
        (new, lacks_fence): (Record, Option<&dyn Fn(Record) -> bool>),
        mut race: impl FnMut(Record, bool),
    ) {
        let (cell, kind) = (cells.word(offset), new.kind());
        let (mut kept, mut peers, mut is_needless) = (0, [None; 2], false);
        for index in 0..cell.len() {
            let mut old = cell[index];
            if old.bytes() == 0 {
                break;
            }
            if old.time() < self.horizon {
                old = Record::default();
            } else if old.bytes() & new.bytes() != 0 {
                let is_ordered = self.is_ordered(old, new);
                let conflicts = !is_ordered && kind.conflicts_with(old.kind(), self.is_own(old));
                if conflicts && !self.is_shielded(old, new, &cell[index + 1..]) {
                    race(old, false);
                } else if is_ordered
                    && lacks_fence.is_some_and(|lacks_fence| lacks_fence(old))
                    && kind.conflicts_with(old.kind(), self.is_own(old))
                    && !self.is_below_floors(old, new)
                {
                    race(old, true);
                }
                let is_seen = self.is_observing && old.kind() == kind && !conflicts;
                if is_seen || is_ordered && (kind == old.kind() || kind == Kind::Write) {
                    old = old.without(new.bytes());
                } else if (old.kind(), old.bytes()) == (kind, new.bytes()) {
                    peers[usize::from(peers[0].is_some())] = Some(kept);
                } else if kind == Kind::Read && old.kind() == Kind::Write {
                    // Whatever races with a read of its own fresh write races with that write.
                    is_needless |= (old.time(), old.thread()) == (new.time(), new.thread())
                        && new.bytes() & !old.bytes() == 0;
                }
            }
            cell[index] = Record::default();
            if old.bytes() != 0 {
                cell[kept] = old;
                kept += 1;
            }
        }
        let dropped = match peers {
            _ if is_needless => return,
            [Some(first), Some(second)] if self.is_nearer(cell[first], new, cell[second]) => return,
            [_, Some(second)] => second,
            _ if kept < cell.len() => return cell[kept] = new,
            _ => return self.crowd_in((cells, spare_bytes), offset, new),
        };
        for index in dropped + 1..kept {
            cell[index - 1] = cell[index];
        }
        cell[kept - 1] = new;
    }

    /// Whether `new` is nearer to `first` than `second` is, in the tree of groups, warps and lanes.
    #[inline]
    fn is_nearer(&self, first: Record, new: Record, second: Record) -> bool {
        let nearness = |other: Record| (first.thread() ^ other.thread()).leading_zeros();
        self.is_own(first) && (!self.is_own(second) || nearness(new) > nearness(second))
    }

    /// Whether `old` is an atomic write that one of the `later` reads has seen on behalf of `new`.
    fn is_shielded(&self, old: Record, new: Record, later: &[Record]) -> bool {
        let has_seen = |read: &Record| {
            matches!(read.kind(), Kind::AtomicRead | Kind::VolatileRead)
                && read.bytes() & old.bytes() != 0
                && self.is_ordered(*read, new)
        };
        let is_flag = matches!(old.kind(), Kind::AtomicWrite | Kind::VolatileWrite);
        is_flag && later.iter().any(has_seen)
    }

    /// For a word that has no room left.
    #[cold]
    fn crowd_in(&self, (cells, spare_bytes): (&mut Cells, &mut usize), offset: usize, new: Record) {
        let depth = cells.word(offset).len();
        if cells.deepen(offset, spare_bytes) {
            return cells.word(offset)[depth] = new;
        }
        // What is ordered before this access is the least likely to race with the next.
        let cell = cells.word(offset);
        let dropped = cell.iter().position(|&old| self.is_ordered(old, new)).unwrap_or(1);
        cell[dropped..].rotate_left(1);
        cell[depth - 1] = new;
    }
}
