//! Device memory: allocations, and the windows through which kernels see them.
//!
//! Each view that a kernel is given has a window of its own, so it is bounded on its own even
//! where it shares an allocation. A window's number is never used again.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use coincide_core::backend::DeviceError;
use rustc_hash::FxHashMap;

use crate::address::{GLOBAL_WINDOWS, Region};
use crate::limits::MAX_HEAP_BYTES;
use crate::registers::JUNK;

struct Allocation {
    bytes: Vec<u8>,
    is_writable: bool,
    windows: FxHashMap<Range<usize>, u64>,
}

struct Window {
    allocation: u64,
    range: Range<usize>,
    name: String,
}

#[derive(Default)]
pub struct Memory {
    allocations: FxHashMap<u64, Allocation>,
    windows: FxHashMap<u64, Window>,
    allocations_made: u64,
    windows_made: u64,
    /// What kernels have allocated, by address: the allocation and its size.
    heap: FxHashMap<u64, (u64, usize)>,
    heap_bytes: usize,
}

/// The bytes that some addresses lead to.
pub struct Extent<'a> {
    pub name: &'a str,
    /// The address of the first byte.
    pub start: u64,
    pub len: usize,
    /// A lane's bytes start at the lane times `stride`, which is zero if all see the same.
    pub bytes: &'a mut [u8],
    pub stride: usize,
    pub is_writable: bool,
}

impl Memory {
    pub fn bytes(&mut self, buffer: &Buffer) -> &mut [u8] {
        &mut self.allocation(buffer.id).bytes
    }

    fn allocation(&mut self, id: u64) -> &mut Allocation {
        self.allocations.get_mut(&id).expect("an allocation lives as long as its buffer")
    }

    fn add(&mut self, bytes: Vec<u8>, is_writable: bool) -> u64 {
        self.allocations_made += 1;
        let windows = FxHashMap::default();
        self.allocations.insert(self.allocations_made, Allocation { bytes, is_writable, windows });
        self.allocations_made
    }

    fn remove(&mut self, id: u64) {
        let freed = self.allocations.remove(&id);
        for window in freed.iter().flat_map(|allocation| allocation.windows.values()) {
            self.windows.remove(window);
        }
    }

    /// A kernel's `malloc`: the address, unless the heap is full.
    pub fn allocate_on_heap(&mut self, len: usize) -> Option<u64> {
        let size = len.max(1).checked_next_multiple_of(16)?;
        self.heap_bytes = self.heap_bytes.checked_add(size).filter(|&all| all <= MAX_HEAP_BYTES)?;
        let id = self.add(vec![JUNK; len], true);
        let address = self.window(id, 0..len, "a block from `malloc`".into()).ok()?;
        self.heap.insert(address, (id, size));
        Some(address)
    }

    /// A kernel's `free`. Fails if `malloc` did not give the address.
    pub fn free_on_heap(&mut self, address: u64) -> Option<()> {
        let (id, size) = self.heap.remove(&address)?;
        self.remove(id);
        self.heap_bytes -= size;
        Some(())
    }

    /// The address of `range` of `buffer`, which messages will call `name`.
    pub fn address(
        &mut self,
        buffer: &Buffer,
        range: Range<usize>,
        name: &str,
    ) -> Result<u64, DeviceError> {
        self.window(buffer.id, range, format!("`{name}`"))
    }

    fn window(
        &mut self,
        allocation: u64,
        range: Range<usize>,
        name: String,
    ) -> Result<u64, DeviceError> {
        let is_constant = !self.allocation(allocation).is_writable;
        let unused = GLOBAL_WINDOWS.start + 2 * self.windows_made + u64::from(is_constant);
        if !GLOBAL_WINDOWS.contains(&unused) {
            return Err(DeviceError::Driver("the simulator has used up its addresses".into()));
        }
        let id = *self.allocation(allocation).windows.entry(range.clone()).or_insert(unused);
        self.windows_made += u64::from(id == unused);
        // The offset stays in the address, so that it is aligned as it would be on a GPU.
        let address = Region::Global(id).start() + range.start as u64;
        self.windows.insert(id, Window { allocation, range, name });
        Ok(address)
    }

    pub fn extent(&mut self, window: u64) -> Option<Extent<'_>> {
        let Window { allocation, range, name } = self.windows.get(&window)?;
        let Allocation { bytes, is_writable, .. } = self.allocations.get_mut(allocation)?;
        Some(Extent {
            name,
            start: Region::Global(window).start() + range.start as u64,
            len: range.len(),
            bytes: &mut bytes[range.clone()],
            stride: 0,
            is_writable: *is_writable,
        })
    }
}

/// A device's memory. Holding its lock is what it means to be the work that runs now.
#[derive(Clone, Default)]
pub struct SharedMemory(Arc<Mutex<Memory>>);

impl SharedMemory {
    pub fn lock(&self) -> MutexGuard<'_, Memory> {
        // Any bytes are valid contents, whatever a panic interrupted.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allocate(&self, len: usize, is_writable: bool) -> Result<Buffer, DeviceError> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).map_err(|_| DeviceError::OutOfMemory(len))?;
        bytes.resize(len, JUNK);
        let id = self.lock().add(bytes, is_writable);
        Ok(Buffer { id, memory: self.clone() })
    }
}

/// The owner of an allocation. It must not be dropped while the memory is locked.
pub struct Buffer {
    id: u64,
    memory: SharedMemory,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.memory.lock().remove(self.id);
    }
}
