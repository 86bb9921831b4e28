//! Running one launch.
//!
//! One host thread runs everything, a warp at a time, so a launch always does the same under one
//! schedule. When a group waits in a loop, another starts beside it, which lets groups wait for
//! each other as they can on a GPU.
//!
//! The machine executes and emits [`Event`]s. What is a fault is for an [`Observer`] to say.

mod access;
mod barriers;
mod builtins;
mod calls;
mod exchange;
mod frames;
mod grid;
mod group;
mod observer;
mod pattern;
mod printf;
mod progress;
mod schedule;
mod spin;
mod steps;
mod sub_groups;
mod warp;

pub use barriers::BARRIERS;
pub use grid::{Grid, Shape};
pub use observer::{Accessed, Direction, Event, FrameId, Member, Miss, Observer, Threads};
pub use pattern::Pattern;

use crate::memory::Memory;
use crate::program::Site;
use frames::FramePool;
use group::{Group, Turn};
use progress::Progress;
use schedule::Scheduler;

/// Why a launch ended early.
#[derive(Debug)]
pub struct LaunchFailure {
    pub site: Site,
    pub threads: Threads,
    pub cause: Cause,
}

#[derive(Debug)]
pub enum Cause {
    /// The kernel stopped itself, with a trap or a failed assertion.
    Trapped(String),
    /// Anything else that a GPU would abort on, or a limit of the simulator.
    Aborted(String),
    /// The threads wait for others, as described, which wait elsewhere.
    Deadlock {
        problem: String,
        others: Option<(Site, Threads)>,
    },
    /// The threads loop for ever, while this many groups have had no room to start.
    Spin {
        unstarted_groups: u64,
    },
    NoDoubles,
}

impl LaunchFailure {
    fn new(site: Site, threads: Threads, problem: String) -> Box<Self> {
        Box::new(Self { site, threads, cause: Cause::Aborted(problem) })
    }

    fn trapped(site: Site, threads: Threads, problem: String) -> Box<Self> {
        Box::new(Self { site, threads, cause: Cause::Trapped(problem) })
    }
}

/// What changes during a launch, apart from the groups.
pub struct Machine<'p, O> {
    pub grid: &'p Grid<'p>,
    memory: &'p mut Memory,
    parameters: Vec<u8>,
    pool: FramePool,
    scheduler: Scheduler,
    progress: Progress,
    pub observer: O,
    pub printed: Vec<u8>,
    /// Instructions so far, each counted once for all lanes that ran it together.
    clock: u64,
    bad_accesses: u64,
}

impl<'p, O: Observer> Machine<'p, O> {
    pub fn new(
        grid: &'p Grid<'p>,
        memory: &'p mut Memory,
        parameters: Vec<u8>,
        observer: O,
    ) -> Self {
        Self {
            grid,
            memory,
            parameters,
            pool: FramePool::default(),
            scheduler: Scheduler::new(grid.schedule),
            progress: Progress::new(),
            observer,
            printed: Vec::new(),
            clock: 0,
            bad_accesses: 0,
        }
    }

    pub fn run(&mut self) -> Result<(), Box<LaunchFailure>> {
        let mut unstarted_groups = self.grid.group_count();
        let mut waiting = self.scheduler.groups(unstarted_groups);
        let (mut resident, mut wanted, mut free_slots) = (Vec::new(), 0, Vec::new());
        loop {
            wanted = self.scheduler.interleaved_groups().max(wanted);
            while resident.len() < wanted.min(self.grid.resident_groups)
                && (resident.is_empty() || self.pool.has_room())
                && let Some(index) = waiting.next()
            {
                let group_slot = free_slots.pop().unwrap_or(resident.len());
                resident.push(Group::start(self, self.grid.group_id(index), group_slot)?);
                unstarted_groups -= 1;
            }
            if resident.is_empty() {
                return Ok(());
            }
            let was_stuck = resident.len() < wanted && self.progress.is_stuck();
            if let Some((site, threads)) = resident[0].spinning().filter(|_| was_stuck) {
                self.observer.see(&site, &threads, Event::Stuck);
            }

            let mut has_polled = false;
            for mut group in std::mem::take(&mut resident) {
                let turn = group.run(self)?;
                has_polled |= turn == Turn::Polled;
                if turn == Turn::Over {
                    free_slots.push(group.group_slot)
                } else {
                    resident.push(group)
                }
            }
            wanted = resident.len() + if has_polled { 1 + resident.len() / 2 } else { 0 };
            if was_stuck
                && self.progress.is_stuck()
                && let Some((site, threads)) = resident.iter().find_map(Group::spinning)
            {
                let cause = Cause::Spin { unstarted_groups };
                return Err(Box::new(LaunchFailure { site, threads, cause }));
            }
        }
    }
}
