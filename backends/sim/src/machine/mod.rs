//! Running one launch.
//!
//! One host thread runs everything, a warp at a time, so a launch always does the same. Groups run
//! one after another. Only when one of them waits in a loop does another start beside it,
//! which lets groups wait for each other as they can on a GPU.
//!
//! The machine executes and emits [`Event`]s. What is a fault is for an [`Observer`] to say.

mod access;
mod barriers;
mod builtins;
mod exchange;
mod frames;
mod group;
mod observer;
mod printf;
mod spin;
mod steps;
mod warp;

use std::ops::Range;

use coincide_core::backend::{Finding, FindingKind, Slice};

pub use observer::{Direction, Event, Miss, Observer, Threads};

use crate::limits::MAX_RESIDENT_GROUPS;
use crate::memory::Memory;
use crate::program::{Kernel, Program, Site};
use frames::FramePool;
use group::{Group, Turn};

/// What stays the same throughout a launch.
pub struct Grid<'p> {
    /// The kernel's name as its caller wrote it.
    pub name: &'p str,
    pub program: &'p Program,
    pub kernel: &'p Kernel,
    /// The address of each of the program's variables.
    pub variables: &'p [u64],
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub slice: Slice,
    pub dimensions: u32,
    pub global_offset: [usize; 3],
    /// For each slot of shared memory, its name and its place in a group's block.
    pub shared: Vec<(String, Range<usize>)>,
}

impl Grid<'_> {
    /// The ids, in the whole grid, of the groups to run.
    fn group_ids(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let (first, groups) = (self.slice.first_group, self.groups);
        let along = move |axis: usize| first[axis]..first[axis] + groups[axis];
        along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
    }

    /// A finding that says where it is and whose it is, and then `problem`.
    pub fn finding(
        &self,
        kind: FindingKind,
        site: Site,
        threads: Threads,
        problem: &str,
    ) -> Finding {
        let (paths, who) = (&self.program.paths, threads.describe(self));
        let message = format!("{}: in `{}`, {who}: {problem}", paths.show(site), self.name);
        let mut finding = Finding::new(kind, message);
        (finding.file, finding.line) =
            paths.place(site).map(|(file, line)| (file.into(), line)).unzip();
        finding
    }

    /// The id in its group of the thread with this index.
    pub fn thread_id(&self, index: usize) -> [u32; 3] {
        let (index, [width, height, _]) = (index as u32, self.group_size);
        [index % width, index / width % height, index / width / height]
    }
}

/// Why a launch ended early.
#[derive(Debug)]
pub struct Halt {
    pub site: Site,
    pub threads: Threads,
    pub problem: String,
    /// Whether threads wait for something that can never happen.
    pub is_deadlock: bool,
}

/// What changes during a launch, apart from the groups.
pub struct Machine<'p, O> {
    pub grid: &'p Grid<'p>,
    memory: &'p mut Memory,
    parameters: Vec<u8>,
    pool: FramePool,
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
        let (pool, printed) = (FramePool::default(), Vec::new());
        Self { grid, memory, parameters, pool, observer, printed, clock: 0, bad_accesses: 0 }
    }

    pub fn run(&mut self) -> Result<(), Box<Halt>> {
        let mut waiting = self.grid.group_ids();
        let (mut resident, mut has_polled) = (Vec::new(), false);
        loop {
            if resident.is_empty()
                || has_polled && resident.len() < MAX_RESIDENT_GROUPS && self.pool.has_room()
            {
                resident.extend(waiting.next().map(|id| Group::start(self, id)).transpose()?);
            }
            if resident.is_empty() {
                return Ok(());
            }
            has_polled = false;
            for mut group in std::mem::take(&mut resident) {
                let turn = group.run(self)?;
                has_polled |= turn == Turn::Polled;
                resident.extend((turn != Turn::Over).then_some(group));
            }
        }
    }
}
