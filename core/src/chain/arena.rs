//! The allocator of a pipeline's device memory.

use crate::Error;
use crate::device::{Queue, View};

const SMALLEST_CHUNK: usize = 1 << 20;

/// Device memory that is handed out from the bottom up and released all at once.
///
/// It grows by whole chunks, so views stay valid, and keeps them, so that a second batch of the
/// same size allocates nothing. One in-order queue uses it, which makes reuse safe without waiting.
pub(super) struct Arena {
    queue: Queue,
    poison: Option<u8>,
    chunks: Vec<Chunk>,
}

struct Chunk {
    memory: View,
    used: usize,
}

impl Arena {
    pub fn new(queue: Queue, poison: Option<u8>) -> Self {
        let chunks = Vec::new();
        Self { queue, poison, chunks }
    }

    /// Memory with undefined contents, aligned for a kernel argument.
    pub fn take(&mut self, name: &str, bytes: usize) -> Result<View, Error> {
        let alignment = self.queue.device().info().alignment;
        let start = |chunk: &Chunk| chunk.used.next_multiple_of(alignment);
        let has_room = |chunk: &Chunk| start(chunk).saturating_add(bytes) <= chunk.memory.len();
        let index = match self.chunks.iter().position(has_room) {
            Some(index) => index,
            None => self.grow(bytes)?,
        };
        let chunk = &mut self.chunks[index];
        let offset = start(chunk);
        let view = chunk.memory.part(name, offset, bytes)?;
        chunk.used = offset + bytes;
        if let Some(byte) = self.poison {
            self.queue.fill(&view, byte)?;
            self.queue.discard(&view)?;
        }
        Ok(view)
    }

    /// Adds a chunk at least as large as all the others together, and returns its index.
    fn grow(&mut self, bytes: usize) -> Result<usize, Error> {
        let device = self.queue.device();
        let held: usize = self.chunks.iter().map(|chunk| chunk.memory.len()).sum();
        let roomy = held.max(SMALLEST_CHUNK).max(bytes);
        let memory =
            (device.allocate("arena", roomy)).or_else(|_| device.allocate("arena", bytes))?;
        self.chunks.push(Chunk { memory, used: 0 });
        Ok(self.chunks.len() - 1)
    }

    /// Takes back everything, and tells the backend that its contents are now undefined.
    pub fn release(&mut self) -> Result<(), Error> {
        for chunk in &mut self.chunks {
            let used = std::mem::take(&mut chunk.used);
            self.queue.discard(&chunk.memory.part("arena", 0, used)?)?;
        }
        Ok(())
    }

    /// How much of each chunk is in use.
    pub fn levels(&self) -> Vec<usize> {
        self.chunks.iter().map(|chunk| chunk.used).collect()
    }

    /// Hands out again, after a release, all that was in use at those `levels`.
    pub fn restore(&mut self, levels: &[usize]) {
        self.chunks.iter_mut().zip(levels).for_each(|(chunk, level)| chunk.used = *level);
    }

    /// The bytes handed out and not yet released.
    pub fn used(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.used).sum()
    }
}
