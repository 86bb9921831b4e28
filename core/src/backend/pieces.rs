//! Divides one block of host memory among several downloads that run at once.

// The pieces are memory that a driver writes.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use super::HostMemory;

/// A block that lends out pieces, and can be had back once they are all dropped.
pub(crate) struct DividedMemory {
    block: Arc<Box<dyn HostMemory>>,
    whole: Bytes,
    lent: Vec<Range<usize>>,
}

struct Piece {
    bytes: Bytes,
    _block: Arc<Box<dyn HostMemory>>,
}

struct Bytes(NonNull<[u8]>);

// SAFETY: a piece is the only way to reach its bytes, like a `&mut [u8]`, and the whole is never read.
unsafe impl Send for Bytes {}
// SAFETY: through a shared reference the bytes are only read.
unsafe impl Sync for Bytes {}

impl DividedMemory {
    pub fn new(block: Box<dyn HostMemory>) -> Self {
        let mut block = Arc::new(block);
        let whole = Arc::get_mut(&mut block).expect("it is new").bytes_mut().into();
        Self { block, whole: Bytes(whole), lent: Vec::new() }
    }

    /// # Panics
    /// If some of `range` is outside the block, or has been lent before.
    pub fn lend(&mut self, range: Range<usize>) -> Box<dyn HostMemory> {
        let is_apart = |other: &Range<usize>| other.end <= range.start || range.end <= other.start;
        assert!(range.start <= range.end && range.end <= self.whole.0.len());
        assert!(self.lent.iter().all(is_apart), "the bytes {range:?} are lent twice");
        // SAFETY: the range lies in the block.
        let start = unsafe { self.whole.0.cast::<u8>().add(range.start) };
        let bytes = Bytes(NonNull::slice_from_raw_parts(start, range.len()));
        self.lent.push(range);
        Box::new(Piece { bytes, _block: self.block.clone() })
    }

    /// The block, unless a piece is still in use.
    pub fn reunite(self) -> Option<Box<dyn HostMemory>> {
        Arc::into_inner(self.block)
    }
}

impl HostMemory for Piece {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the block is alive and does not move, and nothing else reaches these bytes.
        unsafe { self.bytes.0.as_ref() }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `self` is borrowed exclusively.
        unsafe { self.bytes.0.as_mut() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::HeapMemory;

    fn divided() -> DividedMemory {
        DividedMemory::new(Box::new(HeapMemory::zeroed(6).unwrap()))
    }

    #[test]
    fn the_block_has_what_its_pieces_were_given() {
        let mut block = divided();
        let mut pieces = [block.lend(3..6), block.lend(1..3)];
        pieces.iter_mut().zip(1..).for_each(|(piece, byte)| piece.bytes_mut().fill(byte));
        drop(pieces);
        assert_eq!(block.reunite().unwrap().bytes(), [0, 2, 2, 1, 1, 1]);
    }

    #[test]
    fn the_block_is_out_of_reach_while_a_piece_lives() {
        let mut block = divided();
        let _piece = block.lend(0..1);
        assert!(block.reunite().is_none());
    }

    #[test]
    #[should_panic = "lent twice"]
    fn no_byte_is_lent_twice() {
        let mut block = divided();
        drop([block.lend(0..3), block.lend(2..4)]);
    }
}
