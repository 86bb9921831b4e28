//! The device's memory, which is the host's heap up to a capacity.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use coincide_core::backend::DeviceError;
use coincide_core::device::View;

pub const CAPACITY: usize = 4 << 30;
pub const ALIGNMENT: usize = 64;

/// Counts the bytes in use.
#[derive(Clone, Default)]
pub struct Memory(Arc<AtomicUsize>);

pub struct Block {
    start: NonNull<u8>,
    layout: Layout,
    used: Arc<AtomicUsize>,
}

// SAFETY: it is plain memory, which is only reached under the device's lock.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Memory {
    pub fn used(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn allocate(&self, bytes: usize) -> Result<Block, DeviceError> {
        let full = DeviceError::OutOfMemory(bytes);
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).map_err(|_| full.clone())?;
        let take = |used: usize| Some(used + layout.size()).filter(|&total| total <= CAPACITY);
        self.0.fetch_update(Relaxed, Relaxed, take).map_err(|_| full.clone())?;
        // SAFETY: the size is not zero. Rust may only read initialised bytes, so they are zeroed.
        let Some(start) = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }) else {
            self.0.fetch_sub(layout.size(), Relaxed);
            return Err(full);
        };
        Ok(Block { start, layout, used: self.0.clone() })
    }
}

impl Block {
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and no work outlasts the call that gave it.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
        self.used.fetch_sub(self.layout.size(), Relaxed);
    }
}

/// The first byte of `view`, which lies within its block.
pub fn start_of(view: &View) -> Result<*mut u8, DeviceError> {
    Ok(view.allocation().get::<Block>()?.start().wrapping_add(view.range().start))
}
