//! Which work on one queue is known to come before work on another.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use coincide_core::backend::DeviceError;

/// Names a queue. No two of a device have the same.
pub type QueueId = u64;

/// How far a queue has come. The numbers are those of its work.
#[derive(Default)]
struct Marks {
    id: QueueId,
    done: AtomicU64,
    /// All work that has not run yet, or will ever be enqueued, comes after this.
    settled: AtomicU64,
    /// The first work that has failed. The queue runs nothing after it.
    failure: OnceLock<(u64, DeviceError)>,
}

/// One piece of a queue's work.
#[derive(Clone, Default)]
pub struct Work {
    queue: Arc<Marks>,
    /// Counts the work of all the device's queues, in the order in which it was enqueued.
    pub number: u64,
    /// A number that whoever enqueued it has given it.
    pub tag: u64,
}

impl Work {
    /// The queue that it is on.
    pub fn queue(&self) -> QueueId {
        self.queue.id
    }

    /// Whether it has run, or has been left out after a failure.
    pub fn is_done(&self) -> bool {
        self.queue.done.load(Relaxed) >= self.number
    }

    /// Whether nothing can race with it any more.
    pub fn is_settled(&self) -> bool {
        self.queue.settled.load(Relaxed) >= self.number
    }

    /// The error with which it, or work that it has waited for, has failed.
    pub fn failure(&self) -> Option<&DeviceError> {
        self.queue
            .failure
            .get()
            .filter(|(number, _)| *number <= self.number)
            .map(|(_, error)| error)
    }

    pub(super) fn end(&self, failure: Option<DeviceError>) {
        if let Some(error) = failure {
            self.queue.failure.get_or_init(|| (self.number, error));
        }
        self.queue.done.store(self.number, Relaxed);
    }

    pub(super) fn settle(&self) {
        self.queue.settled.fetch_max(self.number, Relaxed);
    }
}

/// A point in a queue: its latest work, and that of other queues which is known to be done by then.
#[derive(Clone, Default)]
pub struct Point {
    /// The queue's own work at this point.
    pub latest: Work,
    pub(super) others: Vec<Work>,
}

impl Point {
    pub(super) fn start_of(id: QueueId) -> Self {
        let queue = Arc::new(Marks { id, ..Marks::default() });
        Self { latest: Work { queue, number: 0, tag: 0 }, others: Vec::new() }
    }

    fn all(&self) -> impl Iterator<Item = &Work> {
        self.others.iter().chain([&self.latest])
    }

    /// Whether `work` is known to be done by then.
    pub fn follows(&self, work: &Work) -> bool {
        let covers = |known: &Work| known.queue() == work.queue() && known.number >= work.number;
        work.is_settled() || self.all().any(covers)
    }

    /// Puts it after `other` too.
    pub(super) fn join(&mut self, other: &Self) {
        self.others.retain(|known| !known.is_settled());
        for work in other.all() {
            if !self.follows(work) {
                self.others.retain(|known| known.queue() != work.queue());
                self.others.push(work.clone());
            }
        }
    }
}
