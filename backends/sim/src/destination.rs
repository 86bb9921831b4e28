//! The host memory that a download will write, once its queue gets to it.

#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use coincide_core::backend::{Download, Event, HostMemory, Transfer};

pub struct Destination(NonNull<[u8]>);

// SAFETY: it is the only way to reach its bytes, like a `&mut [u8]`.
unsafe impl Send for Destination {}

impl Destination {
    /// Starts a download into a `range` of `memory`. The event that `enqueue` returns must not fire
    /// while the destination exists.
    pub fn lend(
        mut memory: Box<dyn HostMemory>,
        range: Range<usize>,
        enqueue: impl FnOnce(Self) -> Arc<dyn Event>,
    ) -> Download {
        let event = enqueue(Self(NonNull::from(&mut memory.bytes_mut()[range])));
        Transfer::new(event, memory)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the bytes of a `HostMemory` do not move, and the `Transfer` that owns them neither
        // hands them out nor frees them until its event has fired.
        unsafe { self.0.as_mut() }
    }
}
