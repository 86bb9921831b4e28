//! Queues and their events. Work runs as it is enqueued, so these only record what is ordered.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use coincide_core::backend::{DeviceError, Event, Finding, Handle, Schedule};

use crate::checks::SlicedLaunch;

/// One piece of a queue's work.
#[derive(Clone, Default)]
pub struct Work {
    /// The number of the queue's latest work that the host has waited for. It identifies the queue.
    awaited: Arc<AtomicU64>,
    number: u64,
}

impl Work {
    pub fn shares_queue_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.awaited, &other.awaited)
    }

    pub fn comes_right_after(&self, other: &Self) -> bool {
        self.shares_queue_with(other) && self.number == other.number + 1
    }

    /// Whether the host knows that it is done, which orders it before all that is enqueued now.
    pub fn is_awaited(&self) -> bool {
        self.awaited.load(Ordering::Relaxed) >= self.number
    }
}

/// A point in a queue: its latest work, and that of other queues which is known to be done by then.
#[derive(Clone, Default)]
pub struct Point {
    pub latest: Work,
    others: Vec<Work>,
}

impl Point {
    fn all(&self) -> impl Iterator<Item = &Work> {
        self.others.iter().chain([&self.latest])
    }

    pub fn follows(&self, work: &Work) -> bool {
        let covers = |known: &Work| known.shares_queue_with(work) && known.number >= work.number;
        work.is_awaited() || self.all().any(covers)
    }

    fn join(&mut self, other: &Self) {
        for work in other.all() {
            if !self.follows(work) {
                self.others.retain(|known| !known.is_awaited() && !known.shares_queue_with(work));
                self.others.push(work.clone());
            }
        }
    }
}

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
        queue.point.latest.number += 1;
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
        for work in self.point.all() {
            work.awaited.fetch_max(work.number, Ordering::Relaxed);
        }
        Ok(())
    }

    fn has_fired(&self) -> Result<bool, DeviceError> {
        self.wait().map(|()| true)
    }

    fn since(&self, earlier: &dyn Event) -> Result<Duration, DeviceError> {
        Ok(self.time.saturating_duration_since(earlier.get::<Self>()?.time))
    }
}
