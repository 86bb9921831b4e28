//! Host memory, and the asynchronous copies that own it while they run.

use std::sync::Arc;

use super::{DeviceError, Event};

/// Host memory that a copy can use. Its bytes do not move while it lives. A whole block, such
/// as a backend allocates, is aligned to 8.
pub trait HostMemory: Send + Sync {
    /// The contents.
    fn bytes(&self) -> &[u8];

    /// The contents, for writing.
    fn bytes_mut(&mut self) -> &mut [u8];
}

/// [`HostMemory`] from the ordinary heap.
#[derive(Debug)]
pub struct HeapMemory {
    words: Box<[u64]>,
    len: usize,
}

impl HeapMemory {
    /// Allocates `len` zero bytes.
    pub fn zeroed(len: usize) -> Result<Self, DeviceError> {
        let words = bytemuck::try_zeroed_slice_box(len.div_ceil(8))
            .map_err(|()| DeviceError::OutOfMemory(len))?;
        Ok(Self { words, len })
    }
}

impl HostMemory for HeapMemory {
    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }
}

/// A copy to a device. Others may read the memory meanwhile, but none can change or free it.
pub type Upload = Transfer<Arc<dyn HostMemory>>;

/// A copy from a device. The memory cannot be accessed until the copy is over.
pub type Download = Transfer<Box<dyn HostMemory>>;

/// A copy in flight, which owns the host memory that it uses. Dropping it waits for the copy.
#[must_use = "dropping a transfer waits for it"]
pub struct Transfer<Memory> {
    event: Arc<dyn Event>,
    memory: Option<Memory>,
}

impl<Memory> Transfer<Memory> {
    /// Keeps `memory` until `event` has fired.
    pub fn new(event: Arc<dyn Event>, memory: Memory) -> Self {
        let memory = Some(memory);
        Self { event, memory }
    }

    /// The event that fires when the copy is over.
    pub fn event(&self) -> &Arc<dyn Event> {
        &self.event
    }

    /// Waits for the copy and gives the memory back.
    pub fn finish(mut self) -> Result<Memory, DeviceError> {
        let memory = self.reclaim()?;
        Ok(memory.expect("only `finish` and `drop` take the memory"))
    }

    fn reclaim(&mut self) -> Result<Option<Memory>, DeviceError> {
        let Some(memory) = self.memory.take() else {
            return Ok(None);
        };
        if let Err(error) = self.event.wait() {
            // The device may still be using the memory, so it is leaked.
            std::mem::forget(memory);
            return Err(error);
        }
        Ok(Some(memory))
    }
}

impl<Memory> Drop for Transfer<Memory> {
    fn drop(&mut self) {
        // A lost device also fails the queue's next call, which can report it.
        let _ = self.reclaim();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::time::Duration;

    use super::*;

    struct Probe {
        waits: AtomicUsize,
        outcome: Result<(), DeviceError>,
    }

    impl Event for Probe {
        fn wait(&self) -> Result<(), DeviceError> {
            self.waits.fetch_add(1, SeqCst);
            self.outcome.clone()
        }
        fn has_fired(&self) -> Result<bool, DeviceError> {
            Ok(false)
        }
        fn since(&self, _: &dyn Event) -> Result<Duration, DeviceError> {
            Ok(Duration::ZERO)
        }
    }

    /// Drops a transfer; returns how often it waited and whether it let go of the memory.
    fn drop_transfer(outcome: Result<(), DeviceError>) -> (usize, bool) {
        let waits = AtomicUsize::new(0);
        let event = Arc::new(Probe { waits, outcome });
        let memory = Arc::new(());
        drop(Transfer::new(event.clone(), memory.clone()));
        (event.waits.load(SeqCst), Arc::strong_count(&memory) == 1)
    }

    #[test]
    fn a_dropped_transfer_waits_for_its_copy() {
        assert_eq!(drop_transfer(Ok(())), (1, true));
    }

    #[test]
    fn memory_of_a_lost_device_is_never_freed() {
        let lost = DeviceError::Driver("lost".into());
        assert_eq!(drop_transfer(Err(lost)), (1, false));
    }
}
