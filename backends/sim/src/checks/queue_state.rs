//! Queues and their events. Work runs as soon as it is enqueued, so a queue only records the order
//! of its work and what the checks have found in it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use coincide_core::backend::{DeviceError, Event, Finding, Handle, Schedule};

use super::queue_order::Point;
use super::slices::SlicedLaunch;

#[derive(Default)]
pub struct Queue {
    pub point: Point,
    pub schedule: Schedule,
    /// The place of the latest atomic whose effect depends on its order.
    pub arrival: Option<u32>,
    /// What has been found and not yet taken.
    pub findings: Vec<Finding>,
    /// The launch that the latest one was a slice of, while it has more groups to come.
    pub sliced_launch: Option<SlicedLaunch>,
}

impl Queue {
    pub fn create() -> Handle {
        Handle::new(Mutex::new(Self::default()))
    }

    pub fn of(handle: &Handle) -> Result<MutexGuard<'_, Self>, DeviceError> {
        Ok(handle.get::<Mutex<Self>>()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The queue, with one more piece of work in it.
    pub fn advanced(handle: &Handle) -> Result<MutexGuard<'_, Self>, DeviceError> {
        let mut queue = Self::of(handle)?;
        queue.point.advance();
        Ok(queue)
    }

    /// Keeps those that are not repeats. A line may take part in faults with several others.
    pub fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            let is_same = |known: &Finding| {
                let [theirs, ours] = [known, &finding].map(|one| {
                    let mut lines: Vec<_> = one.marks.iter().map(|mark| mark.line).collect();
                    lines.sort_unstable();
                    lines
                });
                known.is_like(&finding) && theirs == ours
            };
            if !self.findings.iter().any(is_same) {
                self.findings.push(finding);
            }
        }
    }

    pub fn record(&self) -> Arc<dyn Event> {
        Arc::new(Recorded { point: self.point.clone(), time: Instant::now() })
    }

    pub fn wait(&mut self, event: &dyn Event) -> Result<(), DeviceError> {
        self.point.join(&event.get::<Recorded>()?.point);
        Ok(())
    }
}

struct Recorded {
    point: Point,
    time: Instant,
}

impl Event for Recorded {
    fn wait(&self) -> Result<(), DeviceError> {
        self.point.mark_awaited();
        Ok(())
    }

    fn has_fired(&self) -> Result<bool, DeviceError> {
        self.wait().map(|()| true)
    }

    fn since(&self, earlier: &dyn Event) -> Result<Duration, DeviceError> {
        Ok(self.time.saturating_duration_since(earlier.get::<Self>()?.time))
    }
}
