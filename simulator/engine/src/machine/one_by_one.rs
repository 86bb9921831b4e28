//! Runs chosen groups of a launch, each to its end before the next starts.

use super::group::{Group, Turn};
use super::progress::Progress;
use super::storage::Storage;
use super::{Grid, Machine, Observer};

pub(crate) struct OneByOne<'p, S, O> {
    machine: Machine<'p, S, O>,
    group: Group<'p>,
}

impl<'p, S: Storage, O: Observer> OneByOne<'p, S, O> {
    pub fn new(grid: &'p Grid, storage: S, observer: O) -> Self {
        Self { machine: Machine::new(grid, storage, observer), group: Group::new(grid, 0) }
    }

    /// Returns whether the group with `index` has finished. It does not if it fails, is abandoned, or
    /// seems to wait for memory to change. If it `is_alone`, it may do the last while it is not stuck.
    pub fn run(&mut self, index: u64, is_alone: bool) -> bool {
        let Self { machine, group } = self;
        machine.progress = Progress::new();
        if group.start(machine, machine.grid.group_id(index)).is_err() {
            return false;
        }
        loop {
            match group.run(machine) {
                Ok(Turn::Over) => return true,
                Ok(Turn::Interrupted) => {}
                Ok(Turn::Polled) if is_alone && !machine.progress.is_stuck() => {}
                _ => return false,
            }
        }
    }

    /// Its storage, its observer, and how many instructions it has run.
    pub fn finish(self) -> (S, O, u64) {
        (self.machine.storage, self.machine.observer, self.machine.clock)
    }
}
