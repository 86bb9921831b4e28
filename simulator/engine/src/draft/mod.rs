//! What the groups of one host thread have done to global memory, kept apart from the memory itself.
//!
//! A draft has its own copy of each line that its groups use, and knows which bytes they have read,
//! written and updated. Reads of an object that the launch does not write need neither, and go
//! straight to the device's memory.

mod commit;
mod copies;
mod drafting;

pub(crate) use drafting::{Attempt, Drafting};

use std::ops::Range;

use coincide_ptx::program::Operation;
use coincide_ptx::types::Type;

use crate::lines::{ByteSet, LINE_BYTES, LineBits, LineIndex, line_bits};
use crate::memory::AllocationId;

/// One host thread's copies of lines.
#[derive(Default)]
pub struct Draft {
    /// The lines, as they are stored, in the order in which they were first used.
    bytes: copies::Copies,
    origins: Vec<LineOrigin>,
    /// The bytes that have been used in each way, in the order of [`Direction`](crate::machine::Direction).
    uses: [ByteSet; 3],
    /// For each line, the kinds of atomic that it has seen: a bit for each of `commuting`, and the top
    /// bit for any other. It is kept only once there is more than one kind.
    updates: Vec<u8>,
    /// The bits of all kinds that any line has seen.
    kinds: u8,
    commuting: Vec<Commuting>,
    /// For each allocation, the numbers that its lines have here.
    indices: Vec<(AllocationId, LineIndex)>,
    /// By the number that the machine has given each object.
    objects: Vec<ObjectUse>,
}

/// Where a line of a draft comes from.
struct LineOrigin {
    /// The place of its allocation in [`Draft::indices`].
    table: usize,
    offset: usize,
}

/// A kind of atomic that does not look at its result, and whose order does not matter.
type Commuting = (Operation, Type);

#[derive(Clone, Default)]
struct ObjectUse {
    allocation: AllocationId,
    range: Range<usize>,
    table: usize,
    /// Whether its reads go to the draft, once that has been decided.
    records_reads: Option<bool>,
    is_written: bool,
    /// How many of its first bytes lie in the draft as one run, once that has been decided.
    head: Option<usize>,
}

impl ObjectUse {
    fn overlaps(&self, allocation: AllocationId, range: &Range<usize>) -> bool {
        self.allocation == allocation
            && self.range.start < range.end
            && range.start < self.range.end
    }
}

/// One line that a draft has used.
#[derive(Clone, Copy)]
pub struct DraftedLine {
    /// Its number in the draft.
    pub number: usize,
    /// The allocation that it is part of.
    pub allocation: AllocationId,
    /// Where it starts in that allocation.
    pub offset: usize,
    /// The bytes that have been used in each way, in the order of [`Direction`](crate::machine::Direction).
    pub uses: [LineBits; 3],
}

impl DraftedLine {
    /// The bytes that stores and atomics have used.
    #[inline]
    pub fn changed(&self) -> LineBits {
        self.uses[1] | self.uses[2]
    }
}

impl Draft {
    /// The lines that it has used.
    pub fn lines(&self) -> impl ExactSizeIterator<Item = DraftedLine> {
        (0..self.origins.len()).map(|number| self.line(number))
    }

    /// The allocations that they are part of.
    pub fn allocations(&self) -> impl Iterator<Item = AllocationId> {
        self.indices.iter().map(|&(allocation, _)| allocation)
    }

    /// How many of its lines of an allocation it has changed.
    pub(crate) fn changed_lines(&self, allocation: AllocationId) -> usize {
        self.lines().filter(|line| line.allocation == allocation && line.changed() != 0).count()
    }

    /// Whether it has changed any byte in a `range` of an allocation.
    pub fn has_changed(&self, allocation: AllocationId, range: &Range<usize>) -> bool {
        let is_within = |line: DraftedLine| {
            let part = range.start.max(line.offset)..range.end.min(line.offset + LINE_BYTES);
            line.allocation == allocation
                && !part.is_empty()
                && line.changed() & line_bits(&part) != 0
        };
        self.objects.iter().any(|object| object.is_written && object.overlaps(allocation, range))
            && self.lines().any(is_within)
    }

    /// The one with this `number`.
    #[inline]
    pub fn line(&self, number: usize) -> DraftedLine {
        let LineOrigin { table, offset, .. } = self.origins[number];
        let uses = [0, 1, 2].map(|way| self.uses[way].0[number]);
        DraftedLine { number, allocation: self.indices[table].0, offset, uses }
    }

    #[inline]
    fn bit_of(&mut self, kind: Option<Commuting>) -> u8 {
        let place = kind.map_or(usize::MAX, |kind| {
            self.commuting.iter().position(|known| *known == kind).unwrap_or_else(|| {
                self.commuting.push(kind);
                self.commuting.len() - 1
            })
        });
        1 << place.min(u8::BITS as usize - 1)
    }

    /// The kind of all atomics that the line with this `number` has seen, if they commute.
    fn commuting_kind(&self, number: usize) -> Option<Commuting> {
        let bits = if self.kinds.is_power_of_two() { self.kinds } else { self.updates[number] };
        (bits.is_power_of_two() && bits.leading_zeros() > 0)
            .then(|| self.commuting[bits.ilog2() as usize])
    }

    /// The number that it has for the same memory as another draft's `line`.
    #[inline]
    pub fn number_of(&self, line: &DraftedLine) -> Option<usize> {
        self.indices
            .iter()
            .find(|(allocation, _)| *allocation == line.allocation)?
            .1
            .get(line.offset)
    }

    /// The ranges that it has read without a record, although one of `drafts` has written there.
    pub(crate) fn stale_reads<'a>(
        &'a self,
        drafts: impl Iterator<Item = &'a Self> + Clone,
    ) -> impl Iterator<Item = (AllocationId, Range<usize>)> {
        let written = drafts.flat_map(|draft| &draft.objects).filter(|object| object.is_written);
        let unrecorded = self.objects.iter().filter(|object| object.records_reads == Some(false));
        unrecorded
            .filter(move |read| {
                written.clone().any(|other| other.overlaps(read.allocation, &read.range))
            })
            .map(|read| (read.allocation, read.range.clone()))
    }
}
