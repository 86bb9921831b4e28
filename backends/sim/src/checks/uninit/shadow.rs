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
}

#[inline]
fn mask(bytes: usize) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

impl Shadow {
    pub fn reset(&mut self, bytes: usize) {
        self.defined.reset(bytes);
        self.origins.reset(bytes);
    }

    /// Of at most eight bytes in one line.
    #[inline]
    pub fn get(&self, offset: usize, bytes: usize) -> Taint {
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
        if let Some(chunk) = self.defined.touch(offset)[offset % LINE_BYTES..].first_chunk_mut() {
            let others = u64::from_le_bytes(*chunk) & !mask(bytes);
            *chunk = (others | !taint.bits & mask(bytes)).to_le_bytes();
        }
        if taint.bits & mask(bytes) != 0 {
            self.origins.set_words(offset, bytes, taint.origin);
        }
    }

    pub fn fill(&mut self, range: Range<usize>, is_defined: bool) {
        for part in by_line(range.clone()) {
            let line = match is_defined {
                true => Some(self.defined.touch(part.start)),
                false => self.defined.get_mut(part.start),
            };
            if let Some(line) = line {
                line[part.start % LINE_BYTES..][..part.len()].fill(if is_defined {
                    0xff
                } else {
                    0
                });
            }
        }
        self.origins.clear_words(range);
    }

    /// The offsets in `range` of the bytes that are not wholly defined.
    pub fn undefined(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let is_defined = |part: &Range<usize>| {
            let line = self.defined.get(part.start);
            line.is_some_and(|line| {
                line[part.start % LINE_BYTES..][..part.len()]
                    .iter()
                    .fold(0xff, |all, byte| all & byte)
                    == 0xff
            })
        };
        by_line(range)
            .filter(move |part| !is_defined(part))
            .flatten()
            .filter(|&offset| self.get(offset, 1).bits != 0)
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
