//! A pool of pinned host memory. Pinning memory takes far longer than copying it, so blocks are
//! reused.

use std::sync::{Arc, Mutex, Weak};

use super::lock;
use crate::backend::{Backend, DeviceError, HostMemory};

/// The idle pinned blocks of one device.
#[derive(Default)]
pub(super) struct PinnedPool {
    idle: Mutex<Vec<Box<dyn HostMemory>>>,
}

impl PinnedPool {
    pub(super) fn take(
        self: &Arc<Self>,
        backend: &dyn Backend,
        len: usize,
    ) -> Result<Box<dyn HostMemory>, DeviceError> {
        let size = block_size(len).ok_or(DeviceError::OutOfMemory(len))?;
        let reused = {
            let mut idle = lock(&self.idle);
            // A block up to twice the size will do, so batches of varying sizes share blocks.
            let sizes = idle.iter().map(|block| block.bytes().len()).zip(0..);
            let best =
                sizes.filter(|(room, _)| (size..=size.saturating_mul(2)).contains(room)).min();
            best.map(|(_, position)| idle.swap_remove(position))
        };
        let block = match reused {
            Some(block) => block,
            None => backend.allocate_pinned(size)?,
        };
        Ok(Box::new(Borrowed { block: Some(block), len, pool: Arc::downgrade(self) }))
    }
}

/// `len` rounded up to a page, and by at most a quarter beyond that.
fn block_size(len: usize) -> Option<usize> {
    let step = (len.checked_next_power_of_two()? / 8).max(4096);
    len.max(1).checked_next_multiple_of(step)
}

/// The start of a block, which returns to its pool when dropped.
struct Borrowed {
    block: Option<Box<dyn HostMemory>>,
    len: usize,
    pool: Weak<PinnedPool>,
}

impl HostMemory for Borrowed {
    fn bytes(&self) -> &[u8] {
        let block = self.block.as_ref();
        block.map_or(&[], |block| &block.bytes()[..self.len])
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        let block = self.block.as_mut();
        block.map_or(&mut [], |block| &mut block.bytes_mut()[..self.len])
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            lock(&pool.idle).extend(self.block.take());
        }
    }
}
