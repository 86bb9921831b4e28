//! The queues that one launch's slices take in turn.
//!
//! In one queue, each slice would wait for the slowest group of the one before, and the device would idle
//! until the host had enqueued the next. So on a GPU every second slice goes to a queue on the side.

use std::sync::{Arc, OnceLock};

use coincide_core::backend::{Backend, DeviceError, DeviceKind, Event, Handle};

/// The two queues of one launch, and how much of the launch they have been given.
pub struct SliceQueues<'a> {
    /// The launch's own queue.
    pub main: &'a Arc<Handle>,
    side: &'a OnceLock<Handle>,
    /// The number of groups that have been enqueued.
    pub done: u64,
    slices: u64,
    /// The start of the first slice, until the side queue has been made to wait for it.
    start: Option<Arc<dyn Event>>,
    side_end: Option<Arc<dyn Event>>,
}

impl<'a> SliceQueues<'a> {
    /// `side` is made when it is first needed.
    pub fn new(main: &'a Arc<Handle>, side: &'a OnceLock<Handle>) -> Self {
        Self { main, side, done: 0, slices: 0, start: None, side_end: None }
    }

    /// The queue for the next slice.
    pub fn next(&mut self, device: &dyn Backend) -> Result<&'a Handle, DeviceError> {
        if self.slices.is_multiple_of(2) || device.info().kind != DeviceKind::Gpu {
            return Ok(self.main);
        }
        let side = match self.side.get() {
            Some(side) => side,
            None => device.create_queue().map(|side| self.side.get_or_init(|| side))?,
        };
        self.start.take().map_or(Ok(()), |start| device.wait(side, &*start)).and(Ok(side))
    }

    /// Notes that a slice with this number of `groups` is enqueued on `queue`, between these two events.
    pub fn add(&mut self, queue: &Handle, groups: u64, [start, end]: &[Arc<dyn Event>; 2]) {
        if self.slices == 0 {
            self.start = Some(start.clone());
        } else if queue.id() != self.main.id() {
            self.side_end = Some(end.clone());
        }
        (self.done, self.slices) = (self.done + groups, self.slices + 1);
    }

    /// Holds the launch's own queue back until all slices so far are done.
    pub fn join(&self, device: &dyn Backend) -> Result<(), DeviceError> {
        self.side_end.as_ref().map_or(Ok(()), |end| device.wait(self.main, &**end))
    }
}
