//! Runs groups of a launch on one host thread, a warp at a time.
//!
//! The machine executes and emits [`Event`]s. What is a fault is for an [`Observer`] to say.

mod access;
mod async_copies;
mod barriers;
mod builtins;
mod calls;
mod compounds;
mod exchange;
mod fetches;
mod frames;
mod grid;
mod group;
mod in_turn;
mod memory_steps;
mod observer;
mod one_by_one;
mod paths;
mod pattern;
mod printf;
mod progress;
mod schedule;
mod spin;
mod steps;
mod storage;
mod sub_groups;
mod transfers;
mod warp;

use coincide_ptx::program::Site;

pub use crate::limits::BARRIERS;
pub use async_copies::AsyncCopy;
pub use grid::{Grid, Shape, StackLimit};
pub use in_turn::{InTurn, Outcome};
pub use observer::{
    Accessed, Direction, Drafted, Event, FrameId, Member, Miss, Observer, Threads, Unobserved,
};
pub(crate) use one_by_one::{GroupState, OneByOne};
pub use pattern::{Hits, Pattern};
pub use schedule::LaneOrder;
pub(crate) use storage::{Request, Storage};
pub(crate) use transfers::{read, write};

use crate::lanes::{LANES, row_of};
use access::KnownObjects;
use async_copies::CopiesInFlight;
use frames::FramePool;
use progress::Progress;
use schedule::Scheduler;

/// Why and where a launch ended early.
#[derive(Debug)]
pub struct LaunchFailure {
    /// The instruction.
    pub site: Site,
    /// The threads that were there.
    pub threads: Threads,
    /// What happened.
    pub cause: Cause,
}

/// Why a launch ended early.
#[derive(Debug)]
pub enum Cause {
    /// The kernel stopped itself with a trap.
    Trapped,
    /// The assertion of this condition has failed.
    Asserted(String),
    /// Anything else that a GPU would abort on, or a limit of the simulator.
    Aborted(String),
    /// The threads wait for others, which wait elsewhere.
    Deadlock {
        /// What they wait for, as a sentence.
        problem: String,
        /// Whether they wait for lanes that their mask names, and not at a barrier.
        is_for_mask: bool,
        /// Some of the others, and where those are.
        others: Option<(Site, Threads)>,
    },
    /// The threads loop for ever.
    Spin {
        /// The groups that have had no room to start.
        unstarted_groups: u64,
    },
    /// The threads need `f64`, and the device has none.
    NoDoubles,
    /// The observer has given up, or a draft cannot hold what the launch does.
    Abandoned,
}

impl LaunchFailure {
    fn new(site: Site, threads: Threads, problem: String) -> Box<Self> {
        Box::new(Self { site, threads, cause: Cause::Aborted(problem) })
    }

    fn abandoned(threads: Threads) -> Box<Self> {
        Box::new(Self { site: Site::default(), threads, cause: Cause::Abandoned })
    }
}

/// What changes during a launch, apart from the groups.
struct Machine<'p, S, O> {
    grid: &'p Grid,
    storage: S,
    observer: O,
    known: KnownObjects,
    /// For the addresses that an access has in a draft.
    room: [u64; LANES],
    /// By warp and axis, each lane's id in its group.
    thread_ids: Vec<[[u32; LANES]; 3]>,
    pool: FramePool,
    copies: CopiesInFlight,
    scheduler: Scheduler,
    progress: Progress,
    printed: Vec<u8>,
    /// Instructions so far, each counted once for all lanes that ran it together.
    clock: u64,
    bad_accesses: u64,
}

impl<'p, S, O> Machine<'p, S, O> {
    fn new(grid: &'p Grid, storage: S, observer: O) -> Self {
        let ids = |warp: usize| match grid.shape.group_size {
            [_, 1, 1] => [row_of(|lane| (warp * LANES + lane) as u32), [0; LANES], [0; LANES]],
            _ => {
                [0, 1, 2].map(|axis| row_of(|lane| grid.shape.thread_id(warp * LANES + lane)[axis]))
            }
        };
        let mut known = KnownObjects::default();
        known.reset(grid.program().accesses);
        Self {
            grid,
            storage,
            observer,
            known,
            room: [0; LANES],
            thread_ids: (0..grid.shape.warps()).map(ids).collect(),
            pool: FramePool::default(),
            copies: CopiesInFlight::default(),
            scheduler: Scheduler::new(grid.schedule),
            progress: Progress::new(),
            printed: Vec::new(),
            clock: 0,
            bad_accesses: 0,
        }
    }
}
