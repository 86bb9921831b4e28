//! A device's memory: its allocations, and the addresses at which kernels find them.

mod contents;
mod mapping;
mod object;
mod span;
mod trial;
pub(crate) mod unwritten;
mod windows;

use std::borrow::Cow;
use std::ops::Range;

use coincide_core::backend::{DeviceError, Permission};
use rustc_hash::{FxHashMap, FxHashSet};

pub use coincide_ptx::limits::WIDEST_ACCESS;
pub(crate) use contents::copy_with_key;
pub use mapping::HostMapping;
pub use object::{Home, Object};
pub use span::Span;
pub use trial::Writes;
pub use unwritten::UNIT_BYTES;
pub(crate) use windows::Nearest;

use crate::limits::{DEFAULT_HEAP_BYTES, MAX_ALLOCATION};
use contents::Contents;
use windows::Windows;

/// A copy between two allocations goes through a buffer of this size.
const COPIED_AT_ONCE: usize = 1 << 16;

/// Names an allocation. No two of a device ever have the same, and none has 0.
pub type AllocationId = u64;

/// Where an allocation lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// In the device's global memory.
    Device,
    /// In its constant memory, which kernels cannot write.
    Constant,
    /// In the host's memory, where kernels can reach it too: it is pinned or managed.
    Host,
}

struct Allocation {
    id: AllocationId,
    kind: Kind,
    contents: Contents,
    /// The address of each range that has a window.
    windows: FxHashMap<Range<usize>, u64>,
    /// The further windows, of which a range can have several.
    blocks: FxHashSet<u64>,
    /// The bytes that it takes from the device's room.
    charge: usize,
}

/// All memory of one device.
#[derive(Default)]
pub struct Memory {
    /// By the low half of their ids.
    allocations: Vec<Option<Allocation>>,
    /// The id that each free place has had last.
    vacancies: Vec<AllocationId>,
    windows: Windows,
    /// The bytes that allocations can still take.
    room: usize,
    /// What kernels have allocated, by address: the allocation and the bytes that it takes.
    heap: FxHashMap<u64, (AllocationId, usize)>,
    heap_bytes: usize,
    trial: Option<Box<trial::Trial>>,
    /// The most that kernels may allocate.
    pub heap_limit: usize,
}

impl Memory {
    /// That of a device with room for so many `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self { room: bytes, heap_limit: DEFAULT_HEAP_BYTES, ..Self::default() }
    }

    /// Allocates device or constant memory, whose contents are junk.
    pub fn allocate(&mut self, len: usize, kind: Kind) -> Result<AllocationId, DeviceError> {
        let fits = len <= self.room.min(MAX_ALLOCATION);
        let contents = fits.then(|| Contents::new(len)).flatten();
        Ok(self.add(kind, contents.ok_or(DeviceError::OutOfMemory(len))?, len))
    }

    /// Allocates pinned memory. Kernels find it at this process's own address for it.
    pub fn allocate_pinned(
        &mut self,
        len: usize,
    ) -> Result<(AllocationId, HostMapping), DeviceError> {
        let mapping = (len <= MAX_ALLOCATION).then(|| HostMapping::new(len).ok()).flatten();
        let mut mapping = mapping.ok_or(DeviceError::OutOfMemory(len))?;
        mapping.mark_unwritten();
        Ok((
            self.adopt(mapping.clone(), 0..len, mapping.address(), "pinned host memory".into()),
            mapping,
        ))
    }

    /// Lets kernels find a `range` of the host's memory at `address`. The address and the start of the
    /// range must lie at the same place in their lines.
    pub fn adopt(
        &mut self,
        mapping: HostMapping,
        range: Range<usize>,
        address: u64,
        name: Cow<'static, str>,
    ) -> AllocationId {
        let id = self.add(Kind::Host, Contents::shared_with_host(mapping), 0);
        self.open_window(id, range, address, name, None);
        id
    }

    fn add(&mut self, kind: Kind, contents: Contents, charge: usize) -> AllocationId {
        let id = (1 << 32)
            + self.vacancies.pop().unwrap_or_else(|| {
                self.allocations.push(None);
                self.allocations.len() as u64 - 1
            });
        self.room -= charge;
        let (windows, blocks) = Default::default();
        self.allocations[place(id)] =
            Some(Allocation { id, kind, contents, windows, blocks, charge });
        id
    }

    /// Frees an allocation, and closes its windows.
    pub fn free(&mut self, id: AllocationId) {
        let known = self.allocations.get_mut(place(id));
        if let Some(freed) = known.and_then(|known| known.take_if(|known| known.id == id)) {
            freed
                .windows
                .into_values()
                .chain(freed.blocks)
                .for_each(|address| self.windows.close(address));
            self.room += freed.charge;
            self.vacancies.push(id);
        }
    }

    #[inline]
    fn allocation(&self, id: AllocationId) -> &Allocation {
        self.allocations[place(id)].as_ref().expect("an allocation outlives the work that uses it")
    }

    #[inline]
    fn allocation_mut(&mut self, id: AllocationId) -> &mut Allocation {
        self.allocations[place(id)].as_mut().expect("an allocation outlives the work that uses it")
    }

    /// The size of an allocation.
    #[inline]
    pub fn size_of(&self, id: AllocationId) -> usize {
        self.stored(id).0.len()
    }

    /// The bytes of an allocation as they are stored, and the key that each is XORed with.
    #[inline(always)]
    pub(crate) fn stored(&self, id: AllocationId) -> (&[u8], u8) {
        let contents = &self.allocation(id).contents;
        (contents.stored(), contents.key)
    }

    /// Whether all stored bytes of an allocation are still zero. Reading them would cost page faults.
    #[inline]
    pub(crate) fn is_untouched(&self, id: AllocationId) -> bool {
        self.allocation(id).contents.is_untouched
    }

    /// Prepares for writes to so many `bytes` of an allocation, wherever they lie.
    pub(crate) fn expect_writes(&self, id: AllocationId, bytes: usize) {
        let contents = &self.allocation(id).contents;
        if contents.is_untouched && bytes >= contents.stored().len() {
            contents.take_pages(0..contents.stored().len());
        }
    }

    #[inline]
    pub(crate) fn stored_mut(&mut self, id: AllocationId) -> (&mut [u8], u8) {
        if self.trial.is_some() {
            self.preserve(id);
        }
        let contents = &mut self.allocation_mut(id).contents;
        let key = contents.key;
        (contents.stored_mut(), key)
    }

    /// Copies the bytes at `offset` of an allocation `into` the host's memory.
    pub fn read(&self, id: AllocationId, offset: usize, into: &mut [u8]) {
        self.allocation(id).contents.read(offset, into);
    }

    /// Copies `bytes` of the host to `offset` of an allocation.
    pub fn write(&mut self, id: AllocationId, offset: usize, bytes: &[u8]) {
        self.allocation_mut(id).contents.write(offset, bytes);
    }

    /// Sets each byte in a `range` of an allocation.
    pub fn fill(&mut self, id: AllocationId, range: Range<usize>, byte: u8) {
        self.allocation_mut(id).contents.fill(range, byte);
    }

    /// Copies between two spans that have one length and do not overlap.
    pub fn copy(&mut self, from: &Span, to: &Span) {
        let mut buffer = vec![0; from.range.len().min(COPIED_AT_ONCE)];
        for done in (0..from.range.len()).step_by(COPIED_AT_ONCE) {
            let part = &mut buffer[..(from.range.len() - done).min(COPIED_AT_ONCE)];
            self.read(from.allocation, from.range.start + done, part);
            self.write(to.allocation, to.range.start + done, part);
        }
    }

    /// The address of `span`. From now on, messages give what lies there the span's name.
    pub fn address(&mut self, span: &Span) -> Result<u64, DeviceError> {
        let Allocation { windows, kind, .. } = self.allocation(span.allocation);
        let (known, is_constant) = (windows.get(&span.range).copied(), *kind == Kind::Constant);
        let address = known.or_else(|| self.windows.unused_address(&span.range, is_constant));
        let address = address.ok_or(DeviceError::OutOfMemory(span.range.len()))?;
        let Span { allocation, range, name, element_size, .. } = span.clone();
        self.open_window(allocation, range, address, name, element_size);
        Ok(address)
    }

    /// Gives `span` a new address, whichever it has already.
    pub fn open_block(&mut self, Span { allocation, range, name, .. }: Span) -> Option<u64> {
        let start = self.windows.unused_address(&range, false)?;
        self.allocation_mut(allocation).blocks.insert(start);
        self.windows.open(self.window(allocation, range, start, name));
        Some(start)
    }

    /// Takes away an address that [`Self::open_block`] has given.
    pub fn close_block(&mut self, address: u64) {
        if let Some(Span { allocation, .. }) = self.span_at(address, 0)
            && self.allocation_mut(allocation).blocks.remove(&address)
        {
            self.windows.close(address);
        }
    }

    fn open_window(
        &mut self,
        id: AllocationId,
        range: Range<usize>,
        start: u64,
        name: Cow<'static, str>,
        element_size: Option<usize>,
    ) {
        self.allocation_mut(id).windows.insert(range.clone(), start);
        self.windows.open(Object { element_size, ..self.window(id, range, start, name) });
    }

    fn window(
        &self,
        id: AllocationId,
        range: Range<usize>,
        start: u64,
        name: Cow<'static, str>,
    ) -> Object {
        let Allocation { kind, contents, .. } = self.allocation(id);
        let home = Home::Device { allocation: id, bytes: contents.stored().len() };
        Object {
            is_writable: *kind != Kind::Constant,
            is_host_visible: *kind == Kind::Host,
            ..Object::new(home, name, start, range)
        }
    }

    /// The object of global memory that has the byte at `address`.
    pub fn object_at(&self, address: u64) -> Option<&Object> {
        self.windows.at(address)
    }

    /// The object that a pointer with this `address` was made from. It may lie a little outside device memory, and
    /// just beyond the end of the host's.
    pub fn pointee(&self, address: u64) -> Option<&Object> {
        self.windows.around(address)
    }

    /// The object that an allocation was made as, unless it has been freed. Any other is a part of that.
    pub fn whole_object(&self, id: AllocationId) -> Option<&Object> {
        let known = self.allocations.get(place(id))?.as_ref().filter(|known| known.id == id)?;
        self.windows.around(*known.windows.iter().max_by_key(|(range, _)| range.len())?.1)
    }

    /// Sets the [`Object::devices`] of the object that starts at `address`.
    pub fn expose(&mut self, address: u64, devices: u64) {
        self.windows.starting_at(address).into_iter().for_each(|object| object.devices = devices);
    }

    /// Sets the [`Object::permission`] of the object that starts at `address`.
    pub fn permit(&mut self, address: u64, permission: Permission) {
        self.windows
            .starting_at(address)
            .into_iter()
            .for_each(|object| object.permission = permission);
    }

    /// Sets the [`Object::is_lent`] of the object that starts at `address`.
    pub fn lend(&mut self, address: u64, is_lent: bool) {
        self.windows.starting_at(address).into_iter().for_each(|object| object.is_lent = is_lent);
    }

    /// Sets the [`Object::devices`] and the [`Object::tag`] of the object that starts at `address`.
    pub fn label(&mut self, address: u64, devices: u64, tag: u64) {
        if let Some(object) = self.windows.starting_at(address) {
            (object.devices, object.tag) = (devices, tag);
        }
    }

    pub(crate) fn nearest(&self, address: u64) -> Option<Nearest<'_>> {
        self.windows.nearest(address)
    }

    /// The parts of `span` that nothing has written, if it is pinned or managed memory.
    pub fn unwritten_by_host(&self, span: &Span) -> Option<Vec<Range<usize>>> {
        let Allocation { kind, contents, .. } = self.allocation(span.allocation);
        (*kind == Kind::Host).then(|| unwritten::runs(contents.stored(), span.range.clone()))
    }

    /// The `len` bytes at `address`, if they lie in one object.
    pub fn span_at(&self, address: u64, len: usize) -> Option<Span> {
        let object = self.object_at(address)?;
        let Home::Device { allocation, bytes } = object.home else { return None };
        let skipped = (address - object.start) as usize;
        (len <= object.len - skipped).then(|| Span {
            allocation,
            allocation_bytes: bytes,
            range: object.offset + skipped..object.offset + skipped + len,
            origin: object.offset,
            name: object.name.clone(),
            element_size: None,
        })
    }

    fn require_heap(&mut self) -> Option<()> {
        self.trial.iter_mut().for_each(|trial| trial.has_used_heap = true);
        self.trial.is_none().then_some(())
    }

    /// A kernel's `malloc`: the address, unless the heap is full.
    pub(crate) fn allocate_on_heap(&mut self, len: usize) -> Option<u64> {
        self.require_heap()?;
        let size = len.max(1).checked_next_multiple_of(WIDEST_ACCESS)?;
        let heap_bytes = self.heap_bytes.checked_add(size).filter(|&all| all <= self.heap_limit)?;
        let address = self.windows.unused_address(&(0..len), false)?;
        let id = self.add(Kind::Device, Contents::new(len)?, 0);
        self.open_window(id, 0..len, address, "a block from `malloc`".into(), None);
        self.heap.insert(address, (id, size));
        self.heap_bytes = heap_bytes;
        Some(address)
    }

    /// A kernel's `free`. Returns the allocation, or fails if `malloc` did not give the address.
    pub(crate) fn free_on_heap(&mut self, address: u64) -> Option<AllocationId> {
        self.require_heap()?;
        let (id, size) = self.heap.remove(&address)?;
        self.free(id);
        self.heap_bytes -= size;
        Some(id)
    }
}

#[inline]
fn place(id: AllocationId) -> usize {
    id as u32 as usize
}
