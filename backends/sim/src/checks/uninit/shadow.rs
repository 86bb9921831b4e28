//! Which bits of memory and of registers are undefined, and where each came from.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::checks::lines::{LINE_BYTES, LINE_WORDS, Lines, WORD_BYTES, by_line};
use crate::program::Function;
use crate::registers::{LANES, Lanes, Reg};

/// The undefined bits of a value.
#[derive(Debug, Clone, Copy, Default)]
pub struct Taint {
    pub bits: u64,
    /// The number of its origin, or 0 if it still lies where nothing was ever put.
    pub origin: u32,
}

impl Taint {
    pub const FRESH: Self = Self { bits: u64::MAX, origin: 0 };
}

/// The shadow of some memory, in which all starts undefined.
#[derive(Default)]
pub struct Shadow {
    /// A bit for each defined one, and padding so that any value can be read as eight bytes.
    defined: Lines<[u8; LINE_BYTES + 8]>,
    origins: Lines<[u32; LINE_WORDS]>,
    /// A bit for each line that is known to be wholly defined, whatever `defined` has for it.
    whole_lines: Vec<u64>,
}

#[inline]
fn mask(bytes: usize) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

#[inline]
fn are_all_set(bits: &[u8]) -> bool {
    bits.iter().fold(0xff, |all, byte| all & byte) == 0xff
}

impl Shadow {
    pub fn reset(&mut self, bytes: usize) {
        self.defined.reset(bytes);
        self.origins.reset(bytes);
        self.whole_lines.clear();
        self.whole_lines.resize(bytes.div_ceil(64 * LINE_BYTES), 0);
    }

    /// Whether the line with the byte at `offset` is known to be wholly defined.
    #[inline]
    pub fn is_whole_line(&self, offset: usize) -> bool {
        self.whole_lines[offset / LINE_BYTES / 64] >> (offset / LINE_BYTES % 64) & 1 == 1
    }

    #[inline]
    fn mark_whole_line(&mut self, offset: usize, is_whole: bool) {
        let (word, bit) =
            (&mut self.whole_lines[offset / LINE_BYTES / 64], offset / LINE_BYTES % 64);
        *word = *word & !(1 << bit) | u64::from(is_whole) << bit;
    }

    /// The bits of the line with the byte at `offset`, for making some of them undefined.
    #[inline]
    fn open_line(&mut self, offset: usize) -> &mut [u8; LINE_BYTES + 8] {
        if self.is_whole_line(offset) {
            self.mark_whole_line(offset, false);
            self.defined.touch(offset).fill(0xff);
        }
        self.defined.touch(offset)
    }

    /// Whether every bit of `range` is defined.
    #[inline]
    pub fn is_defined(&self, range: Range<usize>) -> bool {
        by_line(range).all(|part| {
            let bits =
                || Some(&self.defined.get(part.start)?[part.start % LINE_BYTES..][..part.len()]);
            self.is_whole_line(part.start) || bits().is_some_and(are_all_set)
        })
    }

    /// Makes every bit of `range` defined.
    #[inline]
    pub fn define(&mut self, range: Range<usize>) {
        for part in by_line(range) {
            if !self.is_whole_line(part.start) {
                let is_whole = part.len() == LINE_BYTES || {
                    let line = self.defined.touch(part.start);
                    line[part.start % LINE_BYTES..][..part.len()].fill(0xff);
                    are_all_set(&line[..LINE_BYTES])
                };
                self.mark_whole_line(part.start, is_whole);
            }
        }
    }

    /// Of at most eight bytes in one line.
    #[inline]
    pub fn get(&self, offset: usize, bytes: usize) -> Taint {
        if self.is_whole_line(offset) {
            return Taint::default();
        }
        let defined =
            self.defined.get(offset).and_then(|line| line[offset % LINE_BYTES..].first_chunk());
        let bits = !defined.map_or(0, |chunk| u64::from_le_bytes(*chunk)) & mask(bytes);
        if bits == 0 {
            return Taint::default();
        }
        Taint { bits, origin: self.origins.word(offset + bits.trailing_zeros() as usize / 8) }
    }

    #[inline]
    pub fn set(&mut self, offset: usize, bytes: usize, taint: Taint) {
        if taint.bits & mask(bytes) == 0 && self.is_whole_line(offset) {
            return;
        }
        if let Some(chunk) = self.open_line(offset)[offset % LINE_BYTES..].first_chunk_mut() {
            let others = u64::from_le_bytes(*chunk) & !mask(bytes);
            *chunk = (others | !taint.bits & mask(bytes)).to_le_bytes();
        }
        if taint.bits & mask(bytes) != 0 {
            self.origins.set_words(offset, bytes, taint.origin);
        }
    }

    pub fn fill(&mut self, range: Range<usize>, is_defined: bool) {
        self.origins.clear_words(range.clone());
        if is_defined {
            return self.define(range);
        }
        for part in by_line(range) {
            if part.len() == LINE_BYTES {
                self.mark_whole_line(part.start, false);
            }
            if self.is_whole_line(part.start) || self.defined.get(part.start).is_some() {
                self.open_line(part.start)[part.start % LINE_BYTES..][..part.len()].fill(0);
            }
        }
    }

    /// The offsets in `range` of the bytes that are not wholly defined.
    pub fn undefined(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let parts = by_line(range).filter(|part| !self.is_defined(part.clone()));
        parts.flatten().filter(|&offset| self.get(offset, 1).bits != 0)
    }

    /// Makes `len` bytes at `to` like those of `source` at `from`.
    pub fn copy(&mut self, to: usize, source: &Self, from: usize, len: usize) {
        let step = if (to | from | len).is_multiple_of(WORD_BYTES) { WORD_BYTES } else { 1 };
        for skip in (0..len).step_by(step) {
            self.set(to + skip, step, source.get(from + skip, step));
        }
    }
}

/// The shadow of a frame's registers.
#[derive(Default)]
pub struct Taints {
    /// By row, the lanes that have any undefined bit.
    lanes: Vec<Lanes>,
    /// By row, the taints of those lanes. A row with no entry has never been written.
    details: FxHashMap<u32, Box<[Taint; LANES]>>,
}

impl Taints {
    pub fn reset(&mut self, function: &Function) {
        self.lanes.clear();
        self.lanes.resize(function.rows, Lanes::ALL);
        function.constants.iter().for_each(|(reg, _)| self.lanes[reg.row as usize] = Lanes(0));
        self.details.clear();
    }

    #[inline]
    pub fn lanes(&self, reg: Reg) -> Lanes {
        self.lanes[reg.row as usize]
    }

    #[inline]
    pub fn define(&mut self, reg: Reg, lanes: Lanes) {
        self.lanes[reg.row as usize].0 &= !lanes.0;
    }

    #[inline]
    pub fn get(&self, reg: Reg, lane: usize) -> Taint {
        if !self.lanes(reg).contains(lane) {
            return Taint::default();
        }
        self.details.get(&reg.row).map_or(Taint::FRESH, |details| details[lane])
    }

    pub fn set(&mut self, reg: Reg, lane: usize, mut taint: Taint) {
        taint.bits &= if reg.is_wide { u64::MAX } else { u32::MAX.into() };
        if taint.bits == 0 {
            return self.define(reg, Lanes::one(lane));
        }
        self.lanes[reg.row as usize] |= Lanes::one(lane);
        self.details.entry(reg.row).or_insert_with(|| [Taint::FRESH; LANES].into())[lane] = taint;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn ranges_and_whole_lines_agree_with_a_flag_for_each_byte(
            steps in prop::collection::vec((0..1024_usize, 0..600_usize, any::<bool>(), any::<bool>()), 1..20),
        ) {
            let (mut shadow, mut flags) = (Shadow::default(), [false; 1024]);
            shadow.reset(flags.len());
            for (start, len, is_defined, is_one_byte) in steps {
                let range = start..flags.len().min(start + if is_one_byte { 1 } else { len });
                prop_assert_eq!(shadow.is_defined(range.clone()), !flags[range.clone()].contains(&false));
                flags[range.clone()].fill(is_defined);
                match is_one_byte {
                    true => shadow.set(start, 1, if is_defined { Taint::default() } else { Taint::FRESH }),
                    false => shadow.fill(range, is_defined),
                }
                prop_assert!(shadow.undefined(0..1024).eq((0..1024).filter(|&byte| !flags[byte])));
            }
        }
    }
}
