//! Call frames. One serves all lanes that made a call together.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use super::FrameId;
use crate::executable::BlockCode;
use crate::lanes::{LANES, Lanes};
use crate::limits::{MAX_CALL_DEPTH, MAX_STACK_BYTES};
use crate::memory::WIDEST_ACCESS;
use crate::registers::{JUNK, JUNK_WORD, Registers};
use coincide_ptx::program::{Block, BlockId, Call, Function, Site};

/// What a frame needs apart from its registers.
pub struct Frame<'p> {
    pub id: FrameId,
    pub function: usize,
    pub blocks: &'p [Block],
    pub code: &'p [BlockCode],
    /// The function's second order of blocks.
    pub mirrored: &'p [usize],
    pub lasting_rows: usize,
    pub depth: u32,
    /// The innermost call outside system headers that led here.
    pub call_site: Site,
    /// Where the kernel goes on after the outermost call.
    pub kernel_block: Option<BlockId>,
    /// The lanes that have not left it.
    pub lanes: Lanes,
    /// The caller's frame, its call, and the block after that. A kernel has none.
    pub caller: Option<(usize, &'p Call, BlockId)>,
    /// Each lane's `.local` variables, one lane after the other.
    pub private: Vec<u8>,
    /// Likewise its `.param` variables.
    pub parameters: Vec<u8>,
}

/// How far apart the lanes' copies of so many `bytes` lie, so that each is aligned.
#[inline]
pub fn lane_stride(bytes: usize) -> usize {
    bytes.next_multiple_of(WIDEST_ACCESS)
}

impl Frame<'_> {
    pub fn parameter(&mut self, lane: usize, range: &Range<usize>) -> &mut [u8] {
        let start = lane * (self.parameters.len() / LANES);
        &mut self.parameters[start..][range.clone()]
    }
}

/// A number, and a frame's registers, private memory and parameters.
type Storage = (usize, Registers, [Vec<u8>; 2]);

/// Frames that have been left, for the next call of their function.
#[derive(Default)]
pub struct FramePool {
    /// By function.
    unused: Vec<Vec<Storage>>,
    made: usize,
    bytes: usize,
}

/// One warp's frames. A frame's index is free again once its lanes are gone.
#[derive(Default)]
pub struct Frames<'p> {
    pub frames: Vec<Frame<'p>>,
    pub registers: Vec<Registers>,
    free: Vec<usize>,
}

/// The limit that a call would go beyond.
#[derive(Debug, thiserror::Error)]
pub enum StackOverflow {
    #[error("calls nest more than {MAX_CALL_DEPTH} deep")]
    Depth,
    #[error("the threads' stacks need more than {MAX_STACK_BYTES} bytes")]
    Bytes,
}

impl<'p> Frames<'p> {
    /// For when all its frames have been left. Their indices decide which runs first.
    pub fn reset(&mut self) {
        self.frames.clear();
        self.registers.clear();
        self.free.clear();
    }

    /// Opens a frame for `lanes` to run the function with `index` in.
    pub fn push(
        &mut self,
        pool: &mut FramePool,
        (index, function, code): (usize, &'p Function, &'p [BlockCode]),
        lanes: Lanes,
        caller: Option<(usize, &'p Call, BlockId)>,
        site: Site,
    ) -> Result<usize, StackOverflow> {
        let depth = caller.map_or(0, |(frame, ..)| self.frames[frame].depth + 1);
        if depth > MAX_CALL_DEPTH {
            return Err(StackOverflow::Depth);
        }
        let (storage, registers, [private, parameters]) = pool.take(index, function)?;
        let outer = caller.map(|(frame, _, next)| (&self.frames[frame], next));
        let calls =
            outer.map_or(0, |(outer, next)| FxBuildHasher.hash_one((outer.id.calls, next, index)));
        let frame = Frame {
            id: FrameId { storage, calls },
            function: index,
            blocks: &function.blocks,
            code,
            lasting_rows: function.lasting_rows,
            mirrored: &function.mirrored,
            depth,
            call_site: if caller.is_some() { site } else { Site::default() },
            kernel_block: outer.map(|(outer, next)| outer.kernel_block.unwrap_or(next)),
            lanes,
            caller,
            private,
            parameters,
        };
        let Some(place) = self.free.pop() else {
            self.frames.push(frame);
            self.registers.push(registers);
            return Ok(self.frames.len() - 1);
        };
        (self.frames[place], self.registers[place]) = (frame, registers);
        Ok(place)
    }

    /// Takes `lanes` out of a frame, and returns the caller's.
    pub fn leave(&mut self, pool: &mut FramePool, place: usize, lanes: Lanes) -> Option<usize> {
        let frame = &mut self.frames[place];
        let caller = frame.caller.map(|(caller, ..)| caller);
        frame.lanes = frame.lanes.without(lanes);
        if frame.lanes.is_empty() {
            let memory = [&mut frame.private, &mut frame.parameters].map(std::mem::take);
            let registers = std::mem::take(&mut self.registers[place]);
            pool.unused[frame.function].push((frame.id.storage, registers, memory));
            self.free.push(place);
        }
        caller
    }
}

impl FramePool {
    /// Whether one more group is sure to fit, if it is like the others.
    pub fn has_room(&self) -> bool {
        self.bytes <= MAX_STACK_BYTES / 2
    }

    /// Nothing of an earlier call shows in the storage, since that would depend on which groups the
    /// host thread has run before.
    fn take(&mut self, index: usize, function: &Function) -> Result<Storage, StackOverflow> {
        if self.unused.len() <= index {
            self.unused.resize_with(index + 1, Vec::new);
        }
        let mut storage = self.unused[index].pop().map_or_else(|| self.make(function), Ok)?;
        for &reg in &function.unset_at_entry {
            storage.1.fill(reg, JUNK_WORD, Lanes::ALL);
        }
        storage.2.iter_mut().filter(|bytes| !bytes.is_empty()).for_each(|bytes| bytes.fill(JUNK));
        Ok(storage)
    }

    fn make(&mut self, function: &Function) -> Result<Storage, StackOverflow> {
        let sizes = [function.private_bytes, function.parameter_bytes]
            .map(|bytes| lane_stride(bytes) * LANES);
        self.bytes += function.rows * Registers::ROW_BYTES + sizes[0] + sizes[1];
        if self.bytes > MAX_STACK_BYTES {
            return Err(StackOverflow::Bytes);
        }
        let mut registers = Registers::new(function.rows);
        for &(reg, value) in &function.constants {
            registers.fill(reg, value, Lanes::ALL);
        }
        self.made += 1;
        Ok((self.made - 1, registers, sizes.map(|bytes| vec![0; bytes])))
    }
}
