//! The undefined bits of a value, and what every shadow of memory has in common.

use std::ops::Range;

use coincide_engine::lines::{LINE_BYTES, LINE_WORDS, Lines, WORD_BYTES, word_in_line};
use coincide_engine::machine::Accessed;
use coincide_engine::memory::Home;

/// The undefined bits of a value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Taint {
    pub bits: u64,
    /// The number of its origin, or 0 if it still lies where nothing was ever put.
    pub origin: u32,
}

impl Taint {
    pub const FRESH: Self = Self { bits: u64::MAX, origin: 0 };

    /// Whether any of the first `size` bytes has an undefined bit.
    pub fn is_within(self, size: usize) -> bool {
        self.bits & bits_of_bytes((1 << size) - 1) != 0
    }

    /// A bit for each of the first `size` bytes that has no undefined bit.
    pub fn defined_bytes(self, size: usize) -> u16 {
        (0..size).map(|byte| u16::from(self.bits >> (8 * byte) & 0xff == 0) << byte).sum()
    }
}

/// All eight bits of each byte that has its bit in `bytes`.
#[inline]
pub fn bits_of_bytes(bytes: u16) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|byte| if bytes >> byte & 1 == 1 { 0xff } else { 0 }))
}

/// The shadow of the memory that an access has used. An element is given by its lane, by the bytes that
/// are skipped in that lane's access, and by its size.
pub trait Shadowed {
    /// Notes that undefined bits have been stored in some bytes of memory that has no shadow.
    fn note_unshadowed(&mut self, _: Home, _: Range<usize>) {}

    /// Whether all bytes of the access are defined. It may say no where they are.
    fn is_defined(&mut self, accessed: &Accessed<'_>) -> bool;

    /// Makes them all defined.
    fn define(&mut self, accessed: &Accessed<'_>);

    fn get(&mut self, accessed: &Accessed<'_>, lane: usize, skip: usize, size: usize) -> Taint;

    fn set(&mut self, accessed: &Accessed<'_>, lane: usize, skip: usize, size: usize, taint: Taint);
}

/// What else is known about the bytes that are not wholly defined. Most memory needs none of it.
#[derive(Default)]
pub struct Details {
    defined_bits: Lines<[u8; LINE_BYTES]>,
    origins: Lines<[u32; LINE_WORDS]>,
}

impl Details {
    #[inline]
    pub fn reset(&mut self) {
        self.defined_bits.clear();
        self.origins.clear();
    }

    /// The taint of an element, which has a bit in `defined` for each wholly defined byte.
    pub fn get(&self, offset: usize, size: usize, defined: u16) -> Taint {
        let mut bits = bits_of_bytes(!defined & ((1 << size) - 1));
        if let Some(line) = self.defined_bits.get(offset).filter(|_| bits != 0) {
            let bytes = line[offset % LINE_BYTES..][..size].iter();
            bits &= !bytes.rfold(0, |word, &byte| word << 8 | u64::from(byte));
        }
        if bits == 0 {
            return Taint::default();
        }
        let first = offset + bits.trailing_zeros() as usize / 8;
        Taint { bits, origin: self.origins.get(first).map_or(0, |line| line[word_in_line(first)]) }
    }

    /// Notes the `taint` of an element that is not wholly defined.
    pub fn set(&mut self, offset: usize, size: usize, taint: Taint) {
        let defined = &(!taint.bits).to_le_bytes()[..size];
        if defined.iter().any(|byte| ![0, 0xff].contains(byte))
            || self.defined_bits.get(offset).is_some()
        {
            self.defined_bits.touch(offset)[offset % LINE_BYTES..][..size].copy_from_slice(defined);
        }
        self.origins.touch(offset)[word_in_line(offset)..][..size.div_ceil(WORD_BYTES)]
            .fill(taint.origin);
    }

    pub fn clear(&mut self, range: Range<usize>) {
        self.defined_bits.change_within(range.clone(), |part, line| {
            line[part.start % LINE_BYTES..][..part.len()].fill(0);
        });
        self.origins.change_within(range, |part, line| {
            line[word_in_line(part.start)..=word_in_line(part.end - 1)].fill(0);
        });
    }

    /// The parts of `range` about which anything may be known.
    pub fn known_parts(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.origins.within(range).map(|(part, _)| part)
    }
}
