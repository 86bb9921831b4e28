//! The worker's view of one mailbox. The program can write it at any time, so its bytes are only ever
//! copied, and never borrowed.

#![allow(unsafe_code)]

use std::sync::Arc;

use memmap2::MmapRaw;

use crate::protocol::{HEADER_BYTES, MAILBOX_BYTES, Turn};

/// The most bytes of one message.
pub const MESSAGE_BYTES: usize = MAILBOX_BYTES - HEADER_BYTES;

pub struct Mailbox {
    all: Arc<MmapRaw>,
    start: usize,
}

impl Mailbox {
    /// The one with this `number`, if there is one.
    pub fn new(all: Arc<MmapRaw>, number: usize) -> Option<Self> {
        (number < all.len() / MAILBOX_BYTES).then_some(Self { all, start: number * MAILBOX_BYTES })
    }

    pub fn turn(&self) -> &Turn {
        // SAFETY: the start of a mailbox is mapped and aligned, and any bits are a valid atomic.
        unsafe { &*self.all.as_ptr().add(self.start).cast() }
    }

    fn message(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset + len <= MESSAGE_BYTES);
        self.all.as_mut_ptr().wrapping_add(self.start + HEADER_BYTES + offset)
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: `message` has checked that the bytes lie in the mailbox.
        unsafe {
            self.message(offset, into.len()).copy_to_nonoverlapping(into.as_mut_ptr(), into.len())
        };
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: as for `read`.
        unsafe {
            self.message(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }

    pub fn words<const N: usize>(&self, offset: usize) -> [u64; N] {
        let mut words = [0; N];
        self.read(offset, bytemuck::cast_slice_mut(&mut words));
        words
    }
}
