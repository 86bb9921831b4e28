//! Keeps so little work enqueued that a turn can end within its budget, and enough to keep the device busy.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use coincide_core::backend::{DeviceError, Event};

use super::sizing::{Costs, Key};

/// The share of the budget that one slice should take, so that one runs while the next is enqueued.
const SLICE_SHARE: f64 = 0.2;
/// The share that may be in flight. The rest is left for the messages, and for the GPU's change of context.
const WINDOW_SHARE: f64 = 0.45;

/// A slice that has been enqueued and not yet measured.
pub struct Running {
    pub key: Key,
    pub groups: u64,
    pub wave: u64,
    pub load: Load,
    pub events: [Arc<dyn Event>; 2],
    /// When it was enqueued.
    pub since: Instant,
}

/// What a slice is expected to ask of the device.
#[derive(Clone, Copy)]
pub struct Load {
    /// The id of its queue.
    pub queue: usize,
    pub time: Duration,
    /// The share of the device that it fills. Other queues can use the rest meanwhile.
    pub fill: f64,
}

/// The slices in flight, the oldest first.
#[derive(Default)]
pub struct Window {
    slices: Vec<Running>,
    /// The device time of the slices that have left it.
    pub measured: Duration,
}

pub fn slice_time(budget: Duration) -> Duration {
    budget.mul_f64(SLICE_SHARE)
}

impl Window {
    pub fn push(&mut self, slice: Running) {
        self.slices.push(slice);
    }

    /// Measures the slices that have ended, or with `waits` all of them.
    pub fn retire(&mut self, costs: &mut Costs, waits: bool) -> Result<(), DeviceError> {
        let has_ended = |slice: &mut Running| waits || slice.events[1].has_fired() != Ok(false);
        for Running { key, groups, wave, events: [start, end], .. } in
            self.slices.extract_if(.., has_ended)
        {
            let time = end.wait().and_then(|()| end.since(&*start))?;
            costs.learn(key, groups, wave, time);
            self.measured = self.measured.saturating_add(time);
        }
        Ok(())
    }

    /// How long the device will be busy if `next` is enqueued.
    pub fn time_with(&self, next: Load, budget: Duration) -> Duration {
        let loads = || self.competing(next.queue, budget).map(|slice| slice.load).chain([next]);
        let in_its_queue =
            loads().filter(|load| load.queue == next.queue).map(|load| load.time.as_secs_f64());
        let shared = loads().map(|load| load.time.as_secs_f64() * load.fill);
        Duration::try_from_secs_f64(f64::max(in_its_queue.sum(), shared.sum()))
            .unwrap_or(Duration::MAX)
    }

    /// The end of a slice to wait for before `next` fits, unless it fits now.
    pub fn in_the_way(&self, next: Load, budget: Duration) -> Option<Arc<dyn Event>> {
        if self.time_with(next, budget) <= budget.mul_f64(WINDOW_SHARE) {
            return None;
        }
        let competing = Vec::from_iter(self.competing(next.queue, budget));
        let own = competing.iter().find(|slice| slice.load.queue == next.queue);
        // A slice that is too long by itself gains nothing from waiting while the device has room.
        let is_full = competing.iter().map(|slice| slice.load.fill).sum::<f64>() > 0.5;
        own.or(competing.first().filter(|_| is_full)).map(|slice| slice.events[1].clone())
    }

    pub fn is_busy(&self) -> bool {
        self.slices.iter().rev().any(|slice| slice.events[1].has_fired() == Ok(false))
    }

    /// The slices of `queue`, and of each other queue that is at work. One whose oldest slice has not
    /// started within a `budget` is waiting for a copy, which can take many milliseconds.
    fn competing(&self, queue: usize, budget: Duration) -> impl Iterator<Item = &Running> {
        let mut is_at_work = HashMap::from([(queue, true)]);
        self.slices.iter().filter(move |slice| {
            *is_at_work.entry(slice.load.queue).or_insert_with(|| {
                slice.since.elapsed() < budget || slice.events[0].has_fired() != Ok(false)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    struct Fired(bool);

    impl Event for Fired {
        fn wait(&self) -> Result<(), DeviceError> {
            Ok(())
        }

        fn has_fired(&self) -> Result<bool, DeviceError> {
            Ok(self.0)
        }

        fn since(&self, _: &dyn Event) -> Result<Duration, DeviceError> {
            Ok(MS)
        }
    }

    /// Whether a full slice of 0.6 ms on queue 0 must wait, beside slices of that time with these queues,
    /// fills, and whether they have started.
    fn must_wait(slices: &[(usize, f64, bool)]) -> bool {
        let (mut window, load) =
            (Window::default(), |queue, fill| Load { queue, time: MS * 6 / 10, fill });
        for &(queue, fill, has_started) in slices {
            let events = [has_started, false].map(|fired| Arc::new(Fired(fired)) as Arc<dyn Event>);
            window.push(Running {
                key: Key::default(),
                groups: 1,
                wave: 1,
                load: load(queue, fill),
                events,
                since: Instant::now().checked_sub(2 * MS).unwrap(),
            });
        }
        window.in_the_way(load(0, 1.0), MS).is_some()
    }

    #[test]
    fn a_slice_waits_for_its_own_queue_and_for_a_full_device_but_not_for_a_stalled_queue() {
        assert!(!must_wait(&[]) && !must_wait(&[(1, 0.1, true)]));
        assert!(must_wait(&[(0, 0.01, true)]) && must_wait(&[(1, 1.0, true)]));
        assert!(must_wait(&[(1, 0.3, true), (2, 0.3, true)]));
        assert!(!must_wait(&[(1, 0.1, true), (2, 1.0, false)]));
    }
}
