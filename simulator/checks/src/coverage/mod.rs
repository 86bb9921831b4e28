//! Counts the work-items that run each block of a kernel, and turns those counts into a source's coverage.

mod loops;
mod summary;

use std::ptr;
use std::sync::Arc;

use coincide_core::coverage::Coverage;
use coincide_engine::executable::Executable;
use coincide_engine::lanes::Lanes;
use coincide_engine::machine::{Event, Grid, Threads};
use coincide_ptx::program::{End, Program, ProgramId};
use rustc_hash::FxHashMap;

use loops::{Loops, Rounds};

/// Names a block by the address of its end, which is all that events tell of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BlockKey(usize);

impl BlockKey {
    fn of(end: &End) -> Self {
        Self(ptr::from_ref(end).addr())
    }
}

/// The counts of all launches on a device.
#[derive(Default)]
pub struct Tallies {
    /// Each kernel that was launched, and how often. Keeping it alive keeps its blocks' keys unique.
    kernels: FxHashMap<ProgramId, (Arc<Executable>, u64)>,
    blocks: FxHashMap<BlockKey, u64>,
    /// By a block that ends in a branch, and the block that came next.
    ways: FxHashMap<[BlockKey; 2], u64>,
    loops: Loops,
}

impl Tallies {
    /// The coverage of the kernels that were launched.
    pub fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        for (executable, launches) in self.kernels.values() {
            coverage.add(summary::of(&executable.program, *launches, self));
        }
        coverage
    }

    /// The coverage of a `program` that has not run.
    pub fn unreached(program: &Program) -> Coverage {
        summary::of(program, 0, &Self::default())
    }

    pub(crate) fn add_launch(&mut self, grid: &Grid) {
        let (_, launches) = self.kernels.entry(grid.program().id).or_insert_with(|| {
            summary::add_loops(grid.program(), &mut self.loops);
            (grid.executable.clone(), 0)
        });
        // The slices of a launch count once.
        *launches += u64::from(grid.first_group == [0; 3]);
    }
}

/// Where the warps of one launch have been, by their group's slot and their index.
#[derive(Default)]
pub(crate) struct Trails(FxHashMap<(usize, usize), Trail>);

#[derive(Default)]
struct Trail {
    /// The hash of the calls that have led to its frame.
    calls: u64,
    /// The lanes that have left a branch, and have not ended their next block.
    parted: Vec<(Lanes, BlockKey)>,
    rounds: Rounds,
}

impl Trails {
    #[inline(always)]
    pub fn see(&mut self, tallies: &mut Tallies, threads: &Threads, event: &Event<'_>) {
        match *event {
            Event::Started => self.start(threads.group_slot),
            Event::Entered(frame) => self.of(threads).calls = frame.calls,
            Event::End(end) => self.end(tallies, threads, end),
            _ => {}
        }
    }

    #[inline(never)]
    fn start(&mut self, group_slot: usize) {
        self.0.retain(|(slot, _), _| *slot != group_slot);
    }

    #[inline(never)]
    fn of(&mut self, threads: &Threads) -> &mut Trail {
        self.0.entry((threads.group_slot, threads.warp)).or_default()
    }

    #[inline(never)]
    fn end(&mut self, tallies: &mut Tallies, threads: &Threads, end: &End) {
        let (block, lanes, trail) = (BlockKey::of(end), threads.lanes, self.of(threads));
        *tallies.blocks.entry(block).or_default() += lanes.len() as u64;
        trail.parted.retain_mut(|(parted, branch)| {
            if !(*parted & lanes).is_empty() {
                *tallies.ways.entry([*branch, block]).or_default() +=
                    (*parted & lanes).len() as u64;
                *parted = parted.without(lanes);
            }
            !parted.is_empty()
        });
        if matches!(end, End::Branch { .. }) {
            trail.parted.push((lanes, block));
        }
        tallies.loops.pass(&mut trail.rounds, (block, trail.calls), lanes);
    }
}
