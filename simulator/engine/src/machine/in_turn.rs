//! Runs a whole launch on one host thread, directly on the device's memory.
//!
//! When a group waits in a loop, another starts beside it, which lets groups wait for each other as
//! they can on a GPU. When no other can start, the launch is suspended, so that other queues can run.

use std::mem;

use super::group::{Group, Turn};
use super::progress::Progress;
use super::{Cause, Event, Grid, LaunchFailure, Machine, Observer};
use crate::memory::Memory;

/// A launch whose groups take turns.
pub struct InTurn<'p, O> {
    /// It holds the device's memory only while it runs.
    machine: Machine<'p, Memory, O>,
    unstarted: Box<dyn Iterator<Item = u64> + Send>,
    unstarted_groups: u64,
    resident: Vec<Group<'p>>,
    /// Groups that have finished, whose room the next ones take.
    finished: Vec<Group<'p>>,
    /// How many groups should be resident.
    wanted: usize,
}

/// How far a launch has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// All its threads have ended.
    Finished,
    /// Some of its threads seem to wait for memory to change.
    Suspended {
        /// Whether it has made no progress for so long that only other work can still help it.
        is_stuck: bool,
    },
}

impl<'p, O: Observer> InTurn<'p, O> {
    /// A launch of which nothing has run.
    pub fn new(grid: &'p Grid, observer: O) -> Self {
        let (mut machine, count) =
            (Machine::new(grid, Memory::default(), observer), grid.group_count());
        let (unstarted, resident, finished) =
            (machine.scheduler.groups(count), Vec::new(), Vec::new());
        Self { machine, unstarted, unstarted_groups: count, resident, finished, wanted: 0 }
    }

    /// The observer of its events.
    pub fn observer(&mut self) -> &mut O {
        &mut self.machine.observer
    }

    /// What its threads have printed.
    pub fn printed(&self) -> &[u8] {
        &self.machine.printed
    }

    /// Tells it that other work has ended, and may have written what it waits for.
    pub fn wake(&mut self) {
        self.machine.progress.thread_ends();
    }

    /// Runs until it has finished or waits. If it is stuck and `may_give_up`, it fails.
    pub fn resume(
        &mut self,
        memory: &mut Memory,
        may_give_up: bool,
    ) -> Result<Outcome, Box<LaunchFailure>> {
        self.machine.known.reset(self.machine.grid.program().accesses);
        mem::swap(&mut self.machine.storage, memory);
        let outcome = self.run(may_give_up);
        mem::swap(&mut self.machine.storage, memory);
        outcome
    }

    fn run(&mut self, may_give_up: bool) -> Result<Outcome, Box<LaunchFailure>> {
        loop {
            self.start_groups()?;
            let Self { machine, resident, finished, .. } = self;
            if resident.is_empty() {
                machine.grid.executable.note_effort(machine.clock, machine.grid.warp_count());
                return Ok(Outcome::Finished);
            }
            let is_full = resident.len() < self.wanted;
            let was_stuck = is_full && may_give_up && machine.progress.is_stuck();
            if let Some((site, threads)) = resident[0].spinning().filter(|_| was_stuck) {
                machine.observer.see(&site, &threads, Event::Stuck);
            }

            let (mut has_polled, mut next) = (false, 0);
            while next < resident.len() {
                let turn = resident[next].run(machine)?;
                has_polled |= turn == Turn::Polled;
                if turn == Turn::Over {
                    finished.push(resident.remove(next));
                } else {
                    next += 1;
                }
            }
            self.wanted = resident.len() + if has_polled { 1 + resident.len() / 2 } else { 0 };
            let is_stuck = machine.progress.is_stuck();
            if was_stuck
                && is_stuck
                && let Some((site, threads)) = resident.iter().find_map(Group::spinning)
            {
                let cause = Cause::Spin { unstarted_groups: self.unstarted_groups };
                return Err(Box::new(LaunchFailure { site, threads, cause }));
            }
            if is_full && has_polled {
                return Ok(Outcome::Suspended { is_stuck });
            }
        }
    }

    fn start_groups(&mut self) -> Result<(), Box<LaunchFailure>> {
        let (grid, machine) = (self.machine.grid, &mut self.machine);
        self.wanted = machine.scheduler.interleaved_groups().max(self.wanted);
        while self.resident.len() < self.wanted.min(grid.resident_groups)
            && (self.resident.is_empty() || machine.pool.has_room())
            && let Some(index) = self.unstarted.next()
        {
            if self.resident.is_empty() {
                // So a group runs just as it would on a thread of its own.
                machine.progress = Progress::new();
            }
            let mut group =
                self.finished.pop().unwrap_or_else(|| Group::new(grid, self.resident.len()));
            group.start(machine, grid.group_id(index))?;
            self.resident.push(group);
            self.unstarted_groups -= 1;
        }
        Ok(())
    }
}
