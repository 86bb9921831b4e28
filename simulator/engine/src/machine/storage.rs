//! Where a machine's accesses to global memory go: to the device's memory, or to a draft of it.

use coincide_ptx::program::Op;

use super::observer::Direction;
use super::pattern::Hits;
use crate::lanes::LANES;
use crate::lines::ByteSet;
use crate::memory::{AllocationId, Memory, Object};

/// An access to global memory that is about to happen.
pub(crate) struct Request<'a> {
    /// A small number that the machine has given the object.
    pub window: usize,
    pub object: &'a Object,
    pub allocation: AllocationId,
    pub op: Option<&'a Op>,
    /// As [`Direction::way`] gives it.
    pub way: Direction,
}

pub(crate) trait Storage {
    /// The memory as it was before any draft.
    fn memory(&self) -> &Memory;

    /// The device's memory itself, for what only a launch that runs in turn can do. A draft gives
    /// `None`, and is abandoned.
    fn whole_device(&mut self) -> Option<&mut Memory>;

    /// Where the `hits` lie in the draft, if they go there. `room` is for their new addresses.
    fn redirect<'a>(
        &mut self,
        request: &Request<'_>,
        hits: &Hits<'a>,
        room: &'a mut [u64; LANES],
    ) -> Option<Hits<'a>>;

    /// The stored bytes that the access reads, and their key.
    fn stored(&self, allocation: AllocationId, is_redirected: bool) -> (&[u8], u8);

    /// Likewise for an access that writes.
    fn stored_mut(&mut self, allocation: AllocationId) -> (&mut [u8], u8);

    /// The bytes of the draft that plain stores have written.
    fn written(&self) -> Option<&ByteSet>;

    /// Whether the run is of no use any more.
    fn is_abandoned(&self) -> bool;
}

impl Storage for Memory {
    #[inline]
    fn memory(&self) -> &Memory {
        self
    }

    fn whole_device(&mut self) -> Option<&mut Memory> {
        Some(self)
    }

    #[inline]
    fn redirect<'a>(
        &mut self,
        _: &Request<'_>,
        _: &Hits<'a>,
        _: &'a mut [u64; LANES],
    ) -> Option<Hits<'a>> {
        None
    }

    #[inline]
    fn stored(&self, allocation: AllocationId, _: bool) -> (&[u8], u8) {
        self.stored(allocation)
    }

    #[inline]
    fn stored_mut(&mut self, allocation: AllocationId) -> (&mut [u8], u8) {
        self.stored_mut(allocation)
    }

    #[inline]
    fn written(&self) -> Option<&ByteSet> {
        None
    }

    #[inline]
    fn is_abandoned(&self) -> bool {
        false
    }
}
