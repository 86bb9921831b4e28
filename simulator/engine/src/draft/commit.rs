//! Checks that drafts are independent of each other, and writes them to the device's memory.

use coincide_ptx::program::Operation;

use super::{Draft, DraftedLine};
use crate::arithmetic::combine;
use crate::lines::{LINE_BYTES, LineBits, line_bits};
use crate::machine::{read, write};
use crate::memory::Memory;

impl Draft {
    /// The numbers of its lines that one of the `others` has changed too. Returns `None` if one of them
    /// has used a byte that this draft has changed, in a way in which their order matters.
    pub(crate) fn contended_lines(&self, others: &[&Self]) -> Option<Vec<usize>> {
        let mut contended = Vec::new();
        for line in self.lines().filter(|line| line.changed() != 0) {
            let ([_, written, updated], kind) = (line.uses, self.commuting_kind(line.number));
            let mut is_contended = false;
            for other in others {
                let Some(theirs) = other.number_of(&line).map(|number| other.line(number)) else {
                    continue;
                };
                let commute = kind.is_some() && kind == other.commuting_kind(theirs.number);
                let conflicts = line.changed() & (theirs.uses[0] | theirs.uses[1])
                    | theirs.uses[2] & if commute { written } else { written | updated };
                if conflicts != 0 {
                    return None;
                }
                is_contended |= theirs.changed() != 0;
            }
            contended.extend(is_contended.then_some(line.number));
        }
        Some(contended)
    }

    /// Applies the commuting atomics of one of its lines to `merged`. That holds what other drafts have
    /// made of the line so far, and `memory` still holds what they all started from.
    pub(crate) fn merge_line(&self, line: &DraftedLine, memory: &Memory, merged: &mut [u8]) {
        let (stored, key) = memory.stored(line.allocation);
        let (own, mut plain) = (&self.bytes[line.number * LINE_BYTES..], line.changed());
        if let Some((operation, ty)) = self.commuting_kind(line.number) {
            let keys = u64::from_ne_bytes([key; 8]) & ty.mask();
            for start in (0..LINE_BYTES).step_by(ty.bytes()) {
                let element = start..start + ty.bytes();
                let bits = line_bits(&element);
                if line.uses[2] & bits == 0 || line.uses[1] & bits != 0 {
                    continue;
                }
                let value = |bytes: &[u8]| read(&bytes[element.clone()]) ^ keys;
                let (first, last) = (value(&stored[line.offset..]), value(own));
                let operand = match operation {
                    Operation::Add => last.wrapping_sub(first),
                    Operation::Xor => last ^ first,
                    _ => last,
                };
                let sum = combine(operation, ty, value(merged), [operand; 2]);
                write(&mut merged[element], sum ^ keys);
                plain &= !bits;
            }
        }
        blend(merged, own, plain);
    }

    /// Writes the bytes that it has changed to `memory`.
    pub(crate) fn commit(&self, memory: &mut Memory) {
        for line in self.lines().filter(|line| line.changed() != 0) {
            let target = &mut memory.stored_mut(line.allocation).0[line.offset..];
            blend(target, &self.bytes[line.number * LINE_BYTES..], line.changed());
        }
    }
}

/// Copies the bytes of a line that have their `bits` set.
#[inline]
fn blend(into: &mut [u8], from: &[u8], mut bits: LineBits) {
    if bits == LineBits::MAX {
        return into[..LINE_BYTES].copy_from_slice(&from[..LINE_BYTES]);
    }
    while bits != 0 {
        let start = bits.trailing_zeros() as usize;
        let run = start..start + (bits >> start).trailing_ones() as usize;
        bits &= !line_bits(&run);
        into[run.clone()].copy_from_slice(&from[run]);
    }
}
