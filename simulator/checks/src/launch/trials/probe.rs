//! Runs a launch with no checks, to learn what it writes.

use coincide_engine::machine::{Direction, Event, Grid, InTurn, Observer, Outcome, Threads};
use coincide_engine::memory::{Home, Memory, Writes};
use coincide_ptx::program::Site;

use crate::exact::is_interrupted;
use crate::{History, grid_barrier};

/// How the warps of a group take turns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// As the launch's schedule says.
    Usual,
    /// The one that is furthest behind goes next, which hides a barrier that is missing.
    InStep,
}

/// A launch that has run to its end, with no bad access.
pub struct Probed {
    pub writes: Writes,
    /// The instructions that its warps have run.
    pub effort: u64,
    /// How often a thread has written global memory.
    pub stores: usize,
}

struct Probe {
    order: Order,
    effort: u64,
    budget: u64,
    has_missed: bool,
    stores: usize,
}

impl Observer for Probe {
    #[inline(always)]
    fn see(&mut self, _: &Site, threads: &Threads, event: Event<'_>) {
        match event {
            Event::Block(instructions) => self.effort += 1 + instructions,
            Event::Access(accessed)
                if accessed.direction != Direction::Read
                    && matches!(accessed.object.home, Home::Device { .. }) =>
            {
                self.stores += threads.lanes.len()
            }
            Event::Missed { .. } | Event::MissedTexel(_) => self.has_missed = true,
            _ => {}
        }
    }

    #[inline(always)]
    fn watches(&self, _: u64) -> bool {
        false
    }

    fn gives_up(&self) -> bool {
        self.has_missed || self.effort > self.budget || is_interrupted()
    }

    fn ends_turn(&self) -> bool {
        self.keeps_warps_in_step() || self.gives_up()
    }

    fn keeps_warps_in_step(&self) -> bool {
        self.order == Order::InStep
    }
}

/// Returns `None` if the launch fails, makes a bad access, waits for ever or needs more effort than its `budget`.
pub fn run(mut grid: Grid, memory: &mut Memory, order: Order, budget: u64) -> Option<Probed> {
    let mut history = History::default();
    if grid.is_cooperative {
        grid.grid_barrier = grid_barrier::create(memory, &mut history).ok()?;
    }
    memory.begin_trial();
    let mut launch =
        InTurn::new(&grid, Probe { order, effort: 0, budget, has_missed: false, stores: 0 });
    let mut outcomes = std::iter::repeat_with(|| launch.resume(memory, false).ok());
    let last = outcomes.find(|outcome| *outcome != Some(Outcome::Suspended { is_stuck: false }));
    grid_barrier::destroy(memory, &mut history, grid.grid_barrier);
    let (writes, probe) = (memory.end_trial()?, launch.observer());
    (last == Some(Some(Outcome::Finished)) && !probe.gives_up()).then_some(Probed {
        writes,
        effort: probe.effort,
        stores: probe.stores,
    })
}
