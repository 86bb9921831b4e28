//! Keeps facts about memory line by line, at no cost for the lines that are never touched.

use std::ops::Range;

use crate::lanes::{LANES, Lanes};

/// A line is what a warp reads when each of its lanes reads one word.
pub const LINE_BYTES: usize = 128;
/// The size of a word.
pub const WORD_BYTES: usize = 4;
/// The words of a line.
pub const LINE_WORDS: usize = LINE_BYTES / WORD_BYTES;

const FANOUT: usize = 128;
const LEAF_BYTES: usize = FANOUT * LINE_BYTES;
const BRANCH_BYTES: usize = FANOUT * LEAF_BYTES;

/// A number for some of the lines of an allocation, in a tree of three levels.
#[derive(Default)]
pub struct LineIndex {
    roots: Vec<u32>,
    /// The first has only zeros, and stands for every node that is absent. A leaf holds 1 more than
    /// each line's number.
    nodes: Vec<[u32; FANOUT]>,
}

impl LineIndex {
    /// The number of the line with the byte at `offset`.
    #[inline(always)]
    pub fn get(&self, offset: usize) -> Option<usize> {
        let branch = *self.roots.get(offset / BRANCH_BYTES)?;
        let leaf = self.nodes[branch as usize][offset / LEAF_BYTES % FANOUT];
        (self.nodes[leaf as usize][offset / LINE_BYTES % FANOUT] as usize).checked_sub(1)
    }

    /// For each of `lanes`, finds where the byte at its `offset` would lie if the lines followed each
    /// other by their numbers. Returns the lanes whose lines have none.
    #[inline(always)]
    pub(crate) fn place_all(
        &self,
        lanes: Lanes,
        offset: impl Fn(usize) -> usize,
        places: &mut [u64; LANES],
    ) -> Lanes {
        let Some(absent_leaf) = self.nodes.first() else { return lanes };
        // Lanes mostly stay in one leaf.
        let (mut known, mut leaf, mut absent) = (usize::MAX, absent_leaf, Lanes(0));
        lanes.for_each(
            #[inline(always)]
            |lane| {
                let offset = offset(lane);
                if offset / LEAF_BYTES != known {
                    let branch =
                        self.roots.get(offset / BRANCH_BYTES).map_or(0, |&branch| branch as usize);
                    (known, leaf) = (
                        offset / LEAF_BYTES,
                        &self.nodes[self.nodes[branch][offset / LEAF_BYTES % FANOUT] as usize],
                    );
                }
                match leaf[offset / LINE_BYTES % FANOUT] as usize {
                    0 => absent |= Lanes::one(lane),
                    line => places[lane] = ((line - 1) * LINE_BYTES + offset % LINE_BYTES) as u64,
                }
            },
        );
        absent
    }

    /// Gives that line a `number`.
    pub fn set(&mut self, offset: usize, number: usize) {
        if self.roots.len() <= offset / BRANCH_BYTES {
            self.roots.resize(offset / BRANCH_BYTES + 1, 0);
        }
        let present = |node: u32, nodes: &mut Vec<[u32; FANOUT]>| {
            if node != 0 {
                return node;
            }
            nodes.resize(nodes.len().max(1) + 1, [0; FANOUT]);
            nodes.len() as u32 - 1
        };
        let branch = present(self.roots[offset / BRANCH_BYTES], &mut self.nodes);
        self.roots[offset / BRANCH_BYTES] = branch;
        let leaf =
            present(self.nodes[branch as usize][offset / LEAF_BYTES % FANOUT], &mut self.nodes);
        self.nodes[branch as usize][offset / LEAF_BYTES % FANOUT] = leaf;
        self.nodes[leaf as usize][offset / LINE_BYTES % FANOUT] = number as u32 + 1;
    }

    /// The parts of `range` that lie in numbered lines, in order, each with its line's number.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        let (mut at, end) = (range.start, range.end.min(self.roots.len() * BRANCH_BYTES));
        std::iter::from_fn(move || {
            while at < end {
                let (start, branch) = (at, self.roots[at / BRANCH_BYTES] as usize);
                let step = match self.nodes[branch][at / LEAF_BYTES % FANOUT] {
                    _ if branch == 0 => BRANCH_BYTES,
                    0 => LEAF_BYTES,
                    _ => LINE_BYTES,
                };
                at = (at + 1).next_multiple_of(step);
                if let Some(number) = self.get(start) {
                    return Some((start..at.min(end), number));
                }
            }
            None
        })
    }
}

/// What is known of a line before anything has touched it.
pub trait Blank {
    /// That state.
    fn blank() -> Self;
}

impl<T: Copy + Default, const N: usize> Blank for [T; N] {
    fn blank() -> Self {
        [T::default(); N]
    }
}

impl<T> Blank for Box<[T]> {
    fn blank() -> Self {
        Self::default()
    }
}

/// A `T` for each line of some memory.
pub struct Lines<T> {
    index: LineIndex,
    touched: Vec<T>,
}

impl<T> Default for Lines<T> {
    fn default() -> Self {
        Self { index: LineIndex::default(), touched: Vec::new() }
    }
}

impl<T: Blank> Lines<T> {
    /// Makes every line blank again.
    #[inline]
    pub fn clear(&mut self) {
        self.touched.clear();
        self.index.roots.clear();
        self.index.nodes.clear();
    }

    /// That of the line with the byte at `offset`, if it has been touched.
    #[inline]
    pub fn get(&self, offset: usize) -> Option<&T> {
        Some(&self.touched[self.index.get(offset)?])
    }

    /// The same, for changing it.
    #[inline]
    pub fn get_mut(&mut self, offset: usize) -> Option<&mut T> {
        Some(&mut self.touched[self.index.get(offset)?])
    }

    /// That of the line with the byte at `offset`, which may be blank.
    #[inline(always)]
    pub fn touch(&mut self, offset: usize) -> &mut T {
        let number = self.index.get(offset).unwrap_or_else(|| self.add(offset));
        &mut self.touched[number]
    }

    #[cold]
    fn add(&mut self, offset: usize) -> usize {
        self.index.set(offset, self.touched.len());
        self.touched.push(T::blank());
        self.touched.len() - 1
    }

    /// The parts of `range` that lie in touched lines, in order, each with its line.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, &T)> {
        self.index.within(range).map(|(part, number)| (part, &self.touched[number]))
    }

    /// Calls `action` with each of those, for changing them.
    pub fn change_within(
        &mut self,
        range: Range<usize>,
        mut action: impl FnMut(Range<usize>, &mut T),
    ) {
        for (part, number) in self.index.within(range) {
            action(part, &mut self.touched[number]);
        }
    }
}

/// The place in its line of the word with the byte at `offset`.
#[inline]
pub fn word_in_line(offset: usize) -> usize {
    offset % LINE_BYTES / WORD_BYTES
}

/// The parts of `range` that lie in one line each.
#[inline]
pub fn by_line(mut range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let part = range.start..((range.start | (LINE_BYTES - 1)) + 1).min(range.end);
        range.start = part.end;
        (!part.is_empty()).then_some(part)
    })
}

/// A bit for each byte of a line.
pub type LineBits = u128;

/// The bits of `part`, which is not empty and lies in one line.
#[inline]
pub fn line_bits(part: &Range<usize>) -> LineBits {
    LineBits::MAX >> (LINE_BYTES - part.len()) << (part.start % LINE_BYTES)
}

/// A set of bytes, with the bits of one line after those of another.
#[derive(Default, Clone)]
pub struct ByteSet(pub Vec<LineBits>);

impl ByteSet {
    /// Adds the bytes of some lanes' accesses, each of which is aligned to its `size`.
    #[inline(always)]
    pub fn insert_accesses(&mut self, offsets: impl Iterator<Item = usize>, size: usize) {
        let parts = bytemuck::must_cast_slice_mut::<_, u16>(&mut self.0);
        for offset in offsets {
            // Lanes often share a part, and would wait for each other's stores.
            let (part, bits) = (&mut parts[offset / 16], access_bits(offset, size));
            if *part & bits != bits {
                *part |= bits;
            }
        }
    }

    /// Of the `size` bytes of such an access, a bit for each that it has.
    #[inline(always)]
    pub fn of_access(&self, offset: usize, size: usize) -> u16 {
        (bytemuck::must_cast_slice::<_, u16>(&self.0)[offset / 16] & access_bits(offset, size))
            >> (offset % 16)
    }

    /// Whether it has all bytes of such an access.
    #[inline(always)]
    pub fn has_access(&self, offset: usize, size: usize) -> bool {
        self.of_access(offset, size) == access_bits(0, size)
    }

    /// Adds the bytes of `range`.
    #[inline(always)]
    pub fn insert(&mut self, range: Range<usize>) {
        if range.len() == LINE_BYTES && range.start.is_multiple_of(LINE_BYTES) {
            return self.0[range.start / LINE_BYTES] = LineBits::MAX;
        }
        for part in by_line(range) {
            self.0[part.start / LINE_BYTES] |= line_bits(&part);
        }
    }

    /// Whether it has all bytes of `range`.
    #[inline(always)]
    pub fn has(&self, range: Range<usize>) -> bool {
        by_line(range).all(|part| match self.0[part.start / LINE_BYTES] {
            LineBits::MAX => true,
            line => line_bits(&part) & !line == 0,
        })
    }
}

#[inline(always)]
fn access_bits(offset: usize, size: usize) -> u16 {
    (((1_u32 << size) - 1) << (offset % 16)) as u16
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    fn offset() -> impl Strategy<Value = usize> {
        (0..600_usize, 0..28_u32).prop_map(|(bits, shift)| bits << shift)
    }

    proptest! {
        #[test]
        fn the_index_agrees_with_an_ordered_map(
            offsets in prop::collection::vec(offset(), 0..40),
            (start, end) in (offset(), offset()),
        ) {
            let (mut index, mut map) = (LineIndex::default(), BTreeMap::new());
            for (number, &offset) in offsets.iter().enumerate() {
                index.set(offset, number);
                map.insert(offset / LINE_BYTES * LINE_BYTES, number);
            }
            let clipped = map.iter().map(|(&line, &number)| (line.max(start)..end.min(line + LINE_BYTES), number));
            prop_assert!(index.within(start..end).eq(clipped.filter(|(part, _)| !part.is_empty())));
            prop_assert_eq!(index.get(start), map.get(&(start / LINE_BYTES * LINE_BYTES)).copied());
        }
    }
}
