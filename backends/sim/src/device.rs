//! Runs a device's work when something needs it, on the thread of whoever needs it.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use coincide_checks::Circumstances;
use coincide_checks::counters::Streams;
use coincide_core::backend::DeviceError;
use coincide_engine::memory::{AllocationId, Memory};
use coincide_engine::queues::{Point, QueueId, Queues, Turn};

use crate::Profile;
use crate::tasks::{State, Task};

/// Beyond so many waiting tasks, the oldest run although nothing needs them yet.
const MAX_PENDING: usize = 1024;
/// So do those that keep more dropped memory alive than this.
const MAX_DROPPED_BYTES: usize = 64 << 20;
/// A poll returns once launches have been suspended this often.
const SUSPENSIONS_PER_POLL: usize = 8;

/// Whoever takes both locks takes `state` first. Enqueueing needs only `plan`, so it does not wait for
/// a launch that another thread is running.
pub struct Device {
    state: Mutex<State>,
    plan: Mutex<Plan>,
    pub streams: Streams,
    threads: usize,
}

#[derive(Default)]
pub struct Plan {
    pub queues: Queues<Task>,
    /// The allocations that earlier work may still use: when each was dropped, and its size.
    dropped: VecDeque<(u64, AllocationId, usize)>,
    dropped_bytes: usize,
}

/// Why work is run.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// The host waits for this point.
    Wait(&'a Point),
    /// The host asks whether it has been reached.
    Poll(&'a Point),
    /// The work up to this point, or all work, must be done. The program learns no order from that.
    Finish(Option<&'a Point>),
    /// Like a poll, but it waits for its turn if another thread is running work.
    Flush(&'a Point),
    /// Too much may have piled up.
    Relief,
}

impl Goal<'_> {
    fn point(&self) -> Option<&Point> {
        match *self {
            Self::Wait(point) | Self::Poll(point) | Self::Flush(point) => Some(point),
            Self::Finish(point) => point,
            Self::Relief => None,
        }
    }

    fn is_reached(self, plan: &Plan) -> bool {
        match (self, self.point()) {
            (_, Some(point)) => point.latest.is_done(),
            (Self::Relief, _) => {
                plan.queues.pending().max(plan.dropped.len()) <= MAX_PENDING
                    && plan.dropped_bytes <= MAX_DROPPED_BYTES
            }
            _ => plan.queues.pending() == 0,
        }
    }

    /// How often launches may be suspended before the host goes on, if it does not block.
    fn patience(self) -> Option<usize> {
        match self {
            Self::Wait(_) | Self::Finish(_) => None,
            Self::Poll(_) | Self::Flush(_) => Some(SUSPENSIONS_PER_POLL),
            Self::Relief => Some(1),
        }
    }
}

impl Device {
    pub fn new(profile: &Profile) -> Self {
        Self {
            state: Mutex::new(State::new(profile.global_memory, profile)),
            plan: Mutex::default(),
            streams: Streams::default(),
            threads: profile.host_threads(),
        }
    }

    /// Holding it is what it means to be the work that runs now.
    pub fn state(&self) -> MutexGuard<'_, State> {
        // Any bytes are valid contents, whatever a panic interrupted.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn plan(&self) -> MutexGuard<'_, Plan> {
        self.plan.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds `task` to a queue, and returns the point after it.
    pub fn enqueue(&self, queue: QueueId, task: Task) -> Point {
        let point = self.plan().queues.enqueue(queue, task, 0);
        self.advance(Goal::Relief);
        point
    }

    /// Calls `allocate`, and again if memory that is dropped may have stood in its way.
    pub fn allocate<T>(
        &self,
        allocate: impl Fn(&mut Memory) -> Result<T, DeviceError>,
    ) -> Result<T, DeviceError> {
        let first = allocate(&mut self.state().memory);
        if first.is_ok() || self.plan().dropped.is_empty() {
            return first;
        }
        self.advance(Goal::Finish(None));
        let mut state = self.state();
        self.free_dropped(&mut state);
        allocate(&mut state.memory)
    }

    /// Frees an allocation of so many `bytes`, once the work that is enqueued by now has run.
    pub fn release(&self, allocation: AllocationId, bytes: usize) {
        let mut plan = self.plan();
        let now = plan.queues.now();
        plan.dropped.push_back((now, allocation, bytes));
        plan.dropped_bytes += bytes;
        drop(plan);
        // Whoever holds the state, which may be this very thread, frees it after the running task.
        if let Some(mut state) = self.idle_state() {
            self.free_dropped(&mut state);
            while self.step(&mut state, Goal::Relief) == Step::Ran {}
        }
    }

    fn idle_state(&self) -> Option<MutexGuard<'_, State>> {
        match self.state.try_lock() {
            Ok(state) => Some(state),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    fn free_dropped(&self, state: &mut State) {
        let Plan { queues, dropped, dropped_bytes } = &mut *self.plan();
        while let Some((_, allocation, bytes)) =
            dropped.pop_front_if(|(time, ..)| queues.are_done_until(*time))
        {
            *dropped_bytes -= bytes;
            state.free(allocation);
        }
    }

    /// Runs work until `goal` is reached, or the host should go on without it.
    pub fn advance(&self, goal: Goal<'_>) {
        let mut suspensions = 0;
        while !goal.is_reached(&self.plan())
            && goal.patience().is_none_or(|most| suspensions < most)
        {
            let state =
                if matches!(goal, Goal::Poll(_)) { self.idle_state() } else { Some(self.state()) };
            match state.map_or(Step::Idle, |mut state| self.step(&mut state, goal)) {
                Step::Idle => return,
                Step::Ran => {}
                Step::Suspended => suspensions += 1,
            }
        }
    }

    /// Gives one task a turn.
    fn step(&self, state: &mut State, goal: Goal<'_>) -> Step {
        self.free_dropped(state);
        let mut plan = self.plan();
        let turn = (!goal.is_reached(&plan)).then(|| plan.queues.next(goal.point())).flatten();
        drop(plan);
        let Some(Turn { task, point, failure, precedes_all, are_others_stuck }) = turn else {
            return Step::Idle;
        };
        // Whatever the host enqueues after a wait comes after all that it has waited for.
        let is_awaited = matches!(goal, Goal::Wait(target) if target.follows(&point.latest));
        let circumstances = Circumstances {
            point: &point,
            may_be_raced: !(is_awaited && precedes_all),
            may_give_up: are_others_stuck && goal.patience().is_none(),
            threads: self.threads,
        };
        let outcome = match failure {
            Some(error) => {
                drop(task);
                Err(error)
            }
            None => state.run(task, circumstances, &self.streams),
        };
        if let Ok(Some((task, is_stuck))) = outcome {
            self.plan().queues.suspend(&point, task, is_stuck);
            return Step::Suspended;
        }
        self.plan().queues.end(&point, outcome.err(), |waiting| {
            if let Task::Resume(launch) = waiting {
                launch.wake();
            }
        });
        self.free_dropped(state);
        Step::Ran
    }
}

#[derive(PartialEq, Eq)]
enum Step {
    /// There was nothing to do.
    Idle,
    Ran,
    Suspended,
}
