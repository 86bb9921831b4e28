//! Which work on one queue is known to come before work on another.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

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

    /// Moves on to the next piece of work in its queue.
    pub fn advance(&mut self) {
        self.latest.number += 1;
    }

    /// Notes that the host has waited for it.
    pub fn mark_awaited(&self) {
        for work in self.all() {
            work.awaited.fetch_max(work.number, Ordering::Relaxed);
        }
    }

    /// Puts it after `other` too.
    pub fn join(&mut self, other: &Self) {
        for work in other.all() {
            if !self.follows(work) {
                self.others.retain(|known| !known.is_awaited() && !known.shares_queue_with(work));
                self.others.push(work.clone());
            }
        }
    }
}
