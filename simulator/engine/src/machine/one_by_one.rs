//! Runs chosen groups of a launch, each to its end before the next starts.

use super::group::{Group, Turn};
use super::progress::Progress;
use super::storage::Storage;
use super::{Grid, Machine, Observer};

/// How a group stands after a turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GroupState {
    Finished,
    Running,
    /// It has failed, has been abandoned, or seems to wait for memory to change.
    GivenUp,
}

pub(crate) struct OneByOne<'p, S, O> {
    machine: Machine<'p, S, O>,
    group: Group<'p>,
}

impl<'p, S: Storage, O: Observer> OneByOne<'p, S, O> {
    pub fn new(grid: &'p Grid, storage: S, observer: O) -> Self {
        Self { machine: Machine::new(grid, storage, observer), group: Group::new(grid, 0) }
    }

    /// Starts the group with `index`, and gives it its first turn. Any earlier one has finished.
    pub fn start(&mut self, index: u64, is_alone: bool) -> GroupState {
        self.machine.progress = Progress::new();
        let id = self.machine.grid.group_id(index);
        match self.group.start(&mut self.machine, id) {
            Ok(()) => self.resume(is_alone),
            Err(_) => GroupState::GivenUp,
        }
    }

    /// Gives the group another turn. If it `is_alone`, it may seem to wait for memory to change, for as
    /// long as it is not stuck.
    pub fn resume(&mut self, is_alone: bool) -> GroupState {
        match self.group.run(&mut self.machine) {
            Ok(Turn::Over) => GroupState::Finished,
            Ok(Turn::Interrupted) => GroupState::Running,
            Ok(Turn::Polled) if is_alone && !self.machine.progress.is_stuck() => {
                GroupState::Running
            }
            _ => GroupState::GivenUp,
        }
    }

    pub fn storage(&self) -> &S {
        &self.machine.storage
    }

    /// Its storage, its observer, and how many instructions it has run.
    pub fn finish(self) -> (S, O, u64) {
        (self.machine.storage, self.machine.observer, self.machine.clock)
    }
}
