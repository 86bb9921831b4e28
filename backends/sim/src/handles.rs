//! The objects that the backend hands out: buffers, host memory, queues and events.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use coincide_checks::QueueState;
use coincide_core::backend::{DeviceError, Event, HostMemory, Schedule};
use coincide_core::device::View;
use coincide_engine::memory::{AllocationId, HostMapping, Kind, Span};
use coincide_engine::queues::{Point, QueueId};

use crate::device::{Device, Goal};
use crate::tasks::Task;

/// The owner of an allocation.
pub struct Buffer {
    id: AllocationId,
    /// The bytes of its allocation that lie before it.
    lead: usize,
    len: usize,
    device: Weak<Device>,
}

impl Buffer {
    pub fn allocate(
        device: &Arc<Device>,
        len: usize,
        kind: Kind,
        lead: usize,
    ) -> Result<Self, DeviceError> {
        let id = device.allocate(|memory| memory.allocate(lead + len, kind))?;
        Ok(Self { id, lead, len, device: Arc::downgrade(device) })
    }

    /// All of it, under a `name`.
    pub fn span(&self, name: &str) -> Span {
        let name = name.to_owned().into();
        Span {
            allocation: self.id,
            allocation_bytes: self.lead + self.len,
            range: self.lead..self.lead + self.len,
            origin: self.lead,
            name,
            element_size: None,
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.upgrade().inspect(|device| device.release(self.id, self.len));
    }
}

/// The bytes of `view`, as the engine knows them.
pub fn span_of(view: &View) -> Result<Span, DeviceError> {
    let whole = view.allocation().get::<Buffer>()?.span(view.name());
    let start = whole.origin + view.range().start;
    Ok(Span {
        range: start..start + view.len(),
        origin: start,
        element_size: view.element_size(),
        ..whole
    })
}

/// Pinned memory.
pub struct HostBuffer {
    mapping: HostMapping,
    _owner: Buffer,
}

impl HostBuffer {
    pub fn allocate(device: &Arc<Device>, len: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        let (id, mapping) = device.allocate(|memory| memory.allocate_pinned(len))?;
        Ok(Box::new(Self {
            mapping,
            _owner: Buffer { id, lead: 0, len, device: Arc::downgrade(device) },
        }))
    }
}

impl HostMemory for HostBuffer {
    fn bytes(&self) -> &[u8] {
        self.mapping.bytes()
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self.mapping.bytes_mut()
    }
}

pub struct Queue {
    pub id: QueueId,
    schedule: Mutex<Schedule>,
    device: Arc<Device>,
}

impl Queue {
    pub fn create(device: &Arc<Device>) -> Self {
        let id = device.plan().queues.create();
        device.state().queues.insert(id, QueueState::default());
        Self { id, schedule: Mutex::default(), device: device.clone() }
    }

    /// The schedule of the launches that are enqueued from now on.
    pub fn schedule(&self) -> MutexGuard<'_, Schedule> {
        self.schedule.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn enqueue(&self, task: Task) {
        self.device.enqueue(self.id, task);
    }

    pub fn record(&self) -> Arc<dyn Event> {
        let time = Arc::<OnceLock<Instant>>::default();
        let point = self.device.enqueue(self.id, Task::Record(time.clone()));
        Arc::new(Recorded { point, time, device: self.device.clone() })
    }

    pub fn flush(&self) {
        let end = self.device.enqueue(self.id, Task::Record(Arc::default()));
        self.device.advance(Goal::Flush(&end));
    }

    pub fn wait(&self, event: &dyn Event) -> Result<(), DeviceError> {
        self.device.plan().queues.wait(self.id, &event.get::<Recorded>()?.point);
        Ok(())
    }
}

impl Drop for Queue {
    /// As on a GPU, its work still runs.
    fn drop(&mut self) {
        let last = self.device.plan().queues.close(self.id);
        last.inspect(|last| self.device.advance(Goal::Finish(Some(last))));
        self.device.state().queues.remove(&self.id);
    }
}

struct Recorded {
    point: Point,
    time: Arc<OnceLock<Instant>>,
    device: Arc<Device>,
}

impl Recorded {
    /// Whether `goal` has led to this point, or the error that has stopped its queue before it.
    fn reach(&self, goal: Goal<'_>) -> Result<bool, DeviceError> {
        self.device.advance(goal);
        let mut plan = self.device.plan();
        if !self.point.latest.is_done() {
            return Ok(false);
        }
        plan.queues.mark_awaited(&self.point);
        self.point.latest.failure().cloned().map_or(Ok(true), Err)
    }

    fn time(&self) -> Result<Instant, DeviceError> {
        self.time
            .get()
            .copied()
            .ok_or_else(|| DeviceError::Driver("the event has not fired".into()))
    }
}

impl Event for Recorded {
    fn wait(&self) -> Result<(), DeviceError> {
        let lost = || DeviceError::Driver("the simulator has failed in earlier work".into());
        self.reach(Goal::Wait(&self.point))?.then_some(()).ok_or_else(lost)
    }

    fn has_fired(&self) -> Result<bool, DeviceError> {
        self.reach(Goal::Poll(&self.point))
    }

    fn since(&self, earlier: &dyn Event) -> Result<Duration, DeviceError> {
        Ok(self.time()?.saturating_duration_since(earlier.get::<Self>()?.time()?))
    }
}
