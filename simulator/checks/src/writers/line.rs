//! The last writer of each word of one line.

use coincide_engine::lines::{Blank, LINE_BYTES, LINE_WORDS, WORD_BYTES, by_line, word_in_line};
use coincide_engine::machine::{Hits, LaneOrder, Pattern};

/// A group, 1 more than the number of a store, and a thread; or 0 for none. The next thread of a warp
/// has the next stamp.
pub type Stamp = u64;

/// Words that were written by consecutive threads, as nearly all are.
#[derive(Clone, Copy, Default)]
pub struct Run {
    /// The stamp that the line's first word would have.
    first: Stamp,
    /// Each thread has written 2 to the power of this many words.
    shift: u8,
    /// A bit for each word that it covers.
    words: u32,
}

impl Run {
    #[inline]
    fn stamp(self, word: usize) -> Stamp {
        if self.words >> word & 1 == 1 {
            self.first.wrapping_add(word as u64 >> self.shift)
        } else {
            0
        }
    }

    /// Calls `action` with the offset of each line that `hits` write, and with a run in it. The warp's
    /// lane 0 has the `stamp`.
    #[inline(always)]
    pub fn for_each_of(
        hits: &Hits<'_>,
        order: &LaneOrder,
        stamp: Stamp,
        mut action: impl FnMut(usize, Self),
    ) {
        let shift = (hits.size / WORD_BYTES).max(1).trailing_zeros() as u8;
        let mut write = |offset: usize, len: usize, lane: usize| {
            let (word, count) = (word_in_line(offset), len.div_ceil(WORD_BYTES));
            let first = (stamp + lane as u64).wrapping_sub(word as u64 >> shift);
            action(
                offset - offset % LINE_BYTES,
                Self { first, shift, words: u32::MAX >> (LINE_WORDS - count) << word },
            );
        };
        match hits
            .as_range()
            .filter(|_| hits.pattern == Pattern::Contiguous && hits.size >= WORD_BYTES)
        {
            Some(range) => {
                for part in by_line(range.clone()) {
                    let lane =
                        hits.lanes.ends()[0] + (((part.start - range.start) / WORD_BYTES) >> shift);
                    write(part.start, part.len(), lane);
                }
            }
            None => {
                for lane in order.of(hits.lanes) {
                    write(hits.offset(lane), hits.size, lane);
                }
            }
        }
    }
}

pub enum WrittenLine {
    Run(Run),
    Each(Box<[Stamp; LINE_WORDS]>),
}

impl Default for WrittenLine {
    fn default() -> Self {
        Self::Run(Run::default())
    }
}

impl Blank for WrittenLine {
    fn blank() -> Self {
        Self::default()
    }
}

impl WrittenLine {
    #[inline]
    pub fn stamp(&self, word: usize) -> Stamp {
        match self {
            Self::Run(run) => run.stamp(word),
            Self::Each(stamps) => stamps[word],
        }
    }

    #[inline]
    pub fn write(&mut self, new: Run) {
        match self {
            Self::Each(stamps) if new.words != u32::MAX => {
                let mut words = new.words;
                while words != 0 {
                    let word = words.trailing_zeros() as usize % LINE_WORDS;
                    (stamps[word], words) = (new.stamp(word), words & (words - 1));
                }
            }
            Self::Run(old) if (old.first, old.shift) == (new.first, new.shift) => {
                old.words |= new.words
            }
            Self::Run(old) if old.words & !new.words != 0 => self.overlay(Self::Run(new)),
            _ => *self = Self::Run(new),
        }
    }

    /// Adds the writes of a `later` record of the same line.
    #[inline]
    pub fn append(&mut self, later: Self) {
        match (later, &*self) {
            (Self::Run(run), _) => self.write(run),
            (later, Self::Run(Run { words: 0, .. })) => *self = later,
            (later, _) => self.overlay(later),
        }
    }

    #[cold]
    fn overlay(&mut self, later: Self) {
        self.merge(&later, |old, new| if new == 0 { old } else { new });
    }

    /// Gives each word the stamp that `choose` picks from its own and that of `other`.
    pub fn merge(&mut self, other: &Self, choose: impl Fn(Stamp, Stamp) -> Stamp) {
        let merged = std::array::from_fn(|word| choose(self.stamp(word), other.stamp(word)));
        match self {
            Self::Each(stamps) => **stamps = merged,
            Self::Run(_) => *self = Self::Each(merged.into()),
        }
    }

    pub fn clear(&mut self, words: std::ops::RangeInclusive<usize>) {
        let bits = u32::MAX >> (LINE_WORDS - 1 - words.end()) & u32::MAX << words.start();
        match self {
            Self::Run(run) => run.words &= !bits,
            Self::Each(_) if bits == u32::MAX => *self = Self::default(),
            Self::Each(stamps) => stamps[words].fill(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use coincide_engine::lanes::Lanes;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn runs_agree_with_a_stamp_for_each_word(
            steps in prop::collection::vec((0..8_u64, 0..5_u32, 0..32_u32, 0..32_u32, 1..3_u64, any::<[bool; 2]>()), 1..8),
        ) {
            let (mut lines, mut words) = (Vec::from_iter((0..5).map(|_| WrittenLine::default())), [0; 5 * LINE_WORDS]);
            for (start, shift, above, below, warp, [is_contiguous, is_drafted]) in steps {
                let (size, stamp) = (1 << shift, warp << 32);
                let addresses = &std::array::from_fn(|lane| (start + lane as u64) * size as u64);
                let pattern = if is_contiguous { Pattern::Contiguous } else { Pattern::Scattered };
                let lanes = Lanes(u32::MAX >> above.max(below) << below);
                let hits = Hits { lanes, pattern, size, addresses, origin: 0 };
                let mut draft = Vec::from_iter((0..5).map(|_| WrittenLine::default()));
                let target = if is_drafted { &mut draft } else { &mut lines };
                Run::for_each_of(&hits, &LaneOrder::FORWARD, stamp, |offset, run| target[offset / LINE_BYTES].write(run));
                lines.iter_mut().zip(draft).for_each(|(line, later)| line.append(later));
                for lane in lanes.iter() {
                    words[hits.offset(lane) / WORD_BYTES..][..size.div_ceil(WORD_BYTES)].fill(stamp + lane as u64);
                }
            }
            prop_assert!((0..words.len()).all(|word| lines[word / LINE_WORDS].stamp(word % LINE_WORDS) == words[word]));
        }
    }
}
