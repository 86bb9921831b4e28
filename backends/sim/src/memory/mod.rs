//! Device memory: allocations, and the windows through which kernels see them.
//!
//! Each view that a kernel is given has a window of its own, so it is bounded on its own even
//! where it shares an allocation. A window's number is never used again.

mod object;
mod span;

use std::collections::VecDeque;
use std::ops::Range;

use coincide_core::backend::DeviceError;
use rustc_hash::FxHashMap;

pub use object::{Extent, Home, Object, WIDEST_ACCESS, lane_stride};
pub use span::Span;

use crate::address::{GLOBAL_WINDOWS, Region};
use crate::limits::MAX_HEAP_BYTES;
use crate::registers::JUNK;

/// So many of the latest windows to be closed keep their names, for messages.
const REMEMBERED_NAMES: usize = 256;

struct Allocation {
    bytes: Vec<u8>,
    is_writable: bool,
    windows: FxHashMap<Range<usize>, u64>,
}

struct Window {
    allocation: u64,
    range: Range<usize>,
    name: String,
    element_size: Option<usize>,
}

#[derive(Default)]
pub struct Memory {
    allocations: FxHashMap<u64, Allocation>,
    windows: FxHashMap<u64, Window>,
    closed: VecDeque<(u64, String)>,
    allocations_made: u64,
    windows_made: u64,
    /// What kernels have allocated, by address: the allocation and its size.
    heap: FxHashMap<u64, (u64, usize)>,
    heap_bytes: usize,
}

impl Memory {
    pub fn bytes(&mut self, allocation: u64) -> &mut [u8] {
        &mut self.allocation(allocation).bytes
    }

    fn allocation(&mut self, id: u64) -> &mut Allocation {
        self.allocations.get_mut(&id).expect("an allocation lives as long as its buffer")
    }

    pub fn add(&mut self, bytes: Vec<u8>, is_writable: bool) -> u64 {
        self.allocations_made += 1;
        let windows = FxHashMap::default();
        self.allocations.insert(self.allocations_made, Allocation { bytes, is_writable, windows });
        self.allocations_made
    }

    pub fn remove(&mut self, id: u64) {
        let freed = self.allocations.remove(&id);
        for &window in freed.iter().flat_map(|allocation| allocation.windows.values()) {
            self.closed.truncate(REMEMBERED_NAMES - 1);
            if let Some(Window { name, .. }) = self.windows.remove(&window) {
                self.closed.push_front((window, name));
            }
        }
    }

    /// A kernel's `malloc`: the address, unless the heap is full.
    pub fn allocate_on_heap(&mut self, len: usize) -> Option<u64> {
        let size = len.max(1).checked_next_multiple_of(16)?;
        self.heap_bytes = self.heap_bytes.checked_add(size).filter(|&all| all <= MAX_HEAP_BYTES)?;
        let id = self.add(vec![JUNK; len], true);
        let address = self.address(id, 0..len, "a block from `malloc`", None).ok()?;
        self.heap.insert(address, (id, size));
        Some(address)
    }

    /// A kernel's `free`. Returns the allocation, or fails if `malloc` did not give the address.
    pub fn free_on_heap(&mut self, address: u64) -> Option<u64> {
        let (id, size) = self.heap.remove(&address)?;
        self.remove(id);
        self.heap_bytes -= size;
        Some(id)
    }

    /// The address of `range` of an allocation, which messages will call `name`.
    pub fn address(
        &mut self,
        allocation: u64,
        range: Range<usize>,
        name: &str,
        element_size: Option<usize>,
    ) -> Result<u64, DeviceError> {
        let is_constant = !self.allocation(allocation).is_writable;
        let unused = self.unused_window() + u64::from(is_constant);
        if !GLOBAL_WINDOWS.contains(&unused) {
            return Err(DeviceError::Driver("the simulator has used up its addresses".into()));
        }
        let id = *self.allocation(allocation).windows.entry(range.clone()).or_insert(unused);
        self.windows_made += u64::from(id == unused);
        // The offset stays in the address, so that it is aligned as it would be on a GPU.
        let address = Region::Global(id).start() + range.start as u64;
        self.windows.insert(id, Window { allocation, range, name: name.to_owned(), element_size });
        Ok(address)
    }

    fn unused_window(&self) -> u64 {
        GLOBAL_WINDOWS.start + 2 * self.windows_made
    }

    #[inline]
    pub fn extent(&mut self, window: u64) -> Option<Extent<'_>> {
        let &Window { allocation, ref range, ref name, element_size } =
            self.windows.get(&window)?;
        let Allocation { bytes, is_writable, .. } = self.allocations.get_mut(&allocation)?;
        let object = Object {
            home: Home::Device { allocation, bytes: bytes.len() },
            name,
            start: Region::Global(window).start() + range.start as u64,
            offset: range.start,
            len: range.len(),
            element_size,
        };
        Some(Extent { object, bytes: &mut bytes[range.clone()], is_writable: *is_writable })
    }

    /// Whether a window has been closed, and then its name if that is still known.
    pub fn freed(&self, window: u64) -> Option<Option<&str>> {
        let was_made = (GLOBAL_WINDOWS.start..self.unused_window()).contains(&window);
        let remembered = self.closed.iter().find(|(closed, _)| *closed == window);
        let is_closed = was_made && !self.windows.contains_key(&window);
        is_closed.then(|| remembered.map(|(_, name)| name.as_str()))
    }
}
