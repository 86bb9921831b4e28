//! Device buffers, the sub-buffers that stand for their views, and pinned host memory.

use std::ops::Range;
use std::slice;
use std::sync::Mutex;

use coincide_core::backend::{DeviceError, HostMemory};
use coincide_core::device::View;
use indexmap::map::{Entry, IndexMap};
use ocl::core::{
    self, BufferRegion, CommandQueue, Context, MapFlags, Mem, MemFlags, MemMap, Status,
};
use ocl::ffi::cl_mem;

use crate::{During, lock};

/// Enough for the views of any chain, and a bound when batch sizes keep changing.
const MAX_CACHED_PARTS: usize = 512;

pub struct Buffer {
    /// Declared first, so that they are released before their parent.
    parts: Mutex<Parts>,
    whole: Mem,
}

impl Buffer {
    pub fn new(context: &Context, bytes: usize) -> Result<Self, DeviceError> {
        let whole = create(context, MemFlags::READ_WRITE, bytes)?;
        Ok(Self { parts: Mutex::default(), whole })
    }

    /// The allocation behind `view`, for copies, which take offsets themselves.
    pub fn whole(view: &View) -> Result<&Mem, DeviceError> {
        Ok(&view.allocation().get::<Self>()?.whole)
    }

    /// Releases the sub-buffers of the allocation behind `view`, if there are too many.
    pub fn trim(view: &View) -> Result<(), DeviceError> {
        let mut parts = lock(&view.allocation().get::<Self>()?.parts);
        if parts.by_range.len() > MAX_CACHED_PARTS {
            *parts = Parts::default();
        }
        Ok(())
    }

    /// A sub-buffer of exactly `view`, for a kernel on `queue`. It lives until [`Buffer::trim`].
    /// OpenCL has no empty sub-buffers, so an empty view is a null pointer.
    pub fn part(view: &View, queue: &CommandQueue) -> Result<cl_mem, DeviceError> {
        if view.is_empty() {
            return Ok(std::ptr::null_mut());
        }
        Self::with_part(view, view.range(), queue, |part| part.as_ptr())
    }

    /// Lends `action` a sub-buffer for an aligned `range` of the allocation behind `view`.
    pub fn with_part<T>(
        view: &View,
        range: Range<usize>,
        queue: &CommandQueue,
        action: impl FnOnce(&Mem) -> T,
    ) -> Result<T, DeviceError> {
        let buffer = view.allocation().get::<Self>()?;
        let mut parts = lock(&buffer.parts);
        if parts.queues.iter().all(|known| known.as_ptr() != queue.as_ptr()) {
            parts.queues.push(queue.clone());
        }
        let part = match parts.by_range.entry(range.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let region = BufferRegion::<u8>::new(range.start, range.len());
                let part = core::create_sub_buffer(&buffer.whole, MemFlags::READ_WRITE, &region);
                entry.insert(part.during("create a sub-buffer")?)
            }
        };
        Ok(action(part))
    }
}

/// The sub-buffers of one buffer, oldest first, and the queues that have used them.
#[derive(Default)]
struct Parts {
    by_range: IndexMap<Range<usize>, Mem>,
    queues: Vec<CommandQueue>,
}

impl Drop for Parts {
    /// NVIDIA's driver (580) crashes when sub-buffers that overlap are released in any order but
    /// newest first. Launches in flight hold references too, so they must end before.
    fn drop(&mut self) {
        for queue in &self.queues {
            // A lost device runs nothing any more.
            let _ = core::finish(queue);
        }
        while self.by_range.pop().is_some() {}
    }
}

fn create(context: &Context, flags: MemFlags, bytes: usize) -> Result<Mem, DeviceError> {
    // SAFETY: no host memory is handed to the driver.
    let buffer = unsafe { core::create_buffer::<_, u8>(context, flags, bytes, None) };
    match buffer.as_ref().err().and_then(core::Error::api_status) {
        Some(
            Status::CL_MEM_OBJECT_ALLOCATION_FAILURE
            | Status::CL_OUT_OF_HOST_MEMORY
            | Status::CL_INVALID_BUFFER_SIZE,
        ) => Err(DeviceError::OutOfMemory(bytes)),
        _ => buffer.during("create a buffer"),
    }
}

/// A buffer in host memory that stays mapped, which is how OpenCL offers pinned memory.
pub struct Pinned {
    queue: CommandQueue,
    buffer: Mem,
    mapping: MemMap<u8>,
    len: usize,
}

// SAFETY: through `&Pinned` the mapping is only read.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn new(context: &Context, queue: &CommandQueue, len: usize) -> Result<Self, DeviceError> {
        let buffer = create(context, MemFlags::READ_WRITE | MemFlags::ALLOC_HOST_PTR, len)?;
        let access = MapFlags::READ | MapFlags::WRITE;
        // SAFETY: the call blocks, the range is the buffer's, and nothing else uses the buffer.
        let mapping = unsafe {
            core::enqueue_map_buffer::<u8, _, (), ()>(
                queue, &buffer, true, access, 0, len, None, None,
            )
        };
        let mut mapping = mapping.during("map pinned memory")?;
        // SAFETY: `len` bytes are mapped for writing. Rust may only read initialised ones.
        unsafe { mapping.as_mut_ptr().write_bytes(0, len) };
        Ok(Self { queue: queue.clone(), buffer, mapping, len })
    }
}

impl HostMemory for Pinned {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes stay mapped until `drop`, and a copy into them owns `self`.
        unsafe { slice::from_raw_parts(self.mapping.as_ptr(), self.len) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.mapping.as_mut_ptr(), self.len) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let Self { queue, buffer, mapping, .. } = self;
        // These fail only on a lost device, which has nothing left to free.
        let _ =
            core::enqueue_unmap_mem_object::<u8, _, (), ()>(queue, &*buffer, mapping, None, None);
        let _ = core::finish(queue);
    }
}
