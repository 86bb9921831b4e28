//! Exact counts of what a launch does, as an observer of the machine's events.
//!
//! The unit of issue is the machine's own warp of 32 lanes, whatever the profile's sub-group width.

mod streams;

use std::ptr;

use coincide_core::backend::{Metric, MetricGroup, MetricKind, MetricValue};

pub use streams::Streams;

use coincide_engine::machine::{Accessed, Direction, Event, Threads};
use coincide_engine::memory::Home;
use coincide_ptx::address;
use coincide_ptx::program::Op;
use coincide_ptx::types::Space;

/// The name of the metric group.
pub const GROUP: &str = "counters";

const SECTOR_BYTES: usize = 32;
const BANKS: usize = 32;
const BANK_BYTES: usize = 4;

/// In the order of [`METRICS`].
#[derive(Clone, Copy)]
enum Counter {
    Instructions,
    ActiveLanes,
    LoadTransactions,
    StoreTransactions,
    BankConflicts,
    Atomics,
    Barriers,
}

const METRICS: [&str; 7] = [
    "instructions",
    "active_lanes",
    "load_transactions",
    "store_transactions",
    "bank_conflicts",
    "atomics",
    "barriers",
];

/// The description of that group.
pub fn group() -> MetricGroup {
    let metrics = METRICS.map(|name| Metric::new(name, "", MetricKind::Count, false));
    let description = "exact counts for each launch, from the simulator";
    let mut group = MetricGroup::new(GROUP, description, metrics.into());
    group.simulated = true;
    group
}

/// The counts of one launch.
#[derive(Default)]
pub(crate) struct Counters {
    counts: [u64; METRICS.len()],
    request: Request,
}

/// What one load or store of a warp has touched. The machine tells of each object on its own.
#[derive(Default)]
struct Request {
    /// Tells the instruction from the others of its block.
    op: usize,
    is_store: bool,
    /// Of global memory, each with its allocation.
    sectors: Vec<(u64, usize)>,
    /// Of the group's local memory.
    words: Vec<usize>,
}

impl Counters {
    fn values(mut self) -> Vec<Option<MetricValue>> {
        self.end_request();
        self.counts.map(|count| Some(MetricValue::Integer(count))).into()
    }

    fn add(&mut self, counter: Counter, count: u64) {
        self.counts[counter as usize] += count;
    }

    #[inline(never)]
    fn block(&mut self, threads: Threads, instructions: u64) {
        self.end_request();
        self.add(Counter::Instructions, instructions);
        self.add(Counter::ActiveLanes, instructions * u64::from(threads.lanes.0.count_ones()));
    }

    #[inline(never)]
    fn access(&mut self, threads: Threads, op: &Op, accessed: &Accessed<'_>) {
        if accessed.direction == Direction::Update {
            return self.add(Counter::Atomics, threads.lanes.0.count_ones().into());
        }
        let op = ptr::from_ref(op).addr();
        if op != self.request.op {
            self.end_request();
        }
        let request = &mut self.request;
        (request.op, request.is_store) = (op, accessed.direction == Direction::Write);
        let offsets = threads.lanes.iter().map(|lane| accessed.offset(lane));
        let spaces = [accessed.access.space, address::space_of(accessed.object.start)];
        match accessed.object.home {
            // An access is aligned and no wider than a sector, so it lies in one.
            Home::Device { allocation, .. } if !spaces.contains(&Space::Const) => {
                request.sectors.extend(offsets.map(|offset| (allocation, offset / SECTOR_BYTES)));
            }
            Home::Shared => {
                let bytes = accessed.access.bytes();
                let words =
                    |offset: usize| offset / BANK_BYTES..(offset + bytes).div_ceil(BANK_BYTES);
                request.words.extend(offsets.flat_map(words));
            }
            _ => {}
        }
    }

    fn end_request(&mut self) {
        let Request { is_store, sectors, words, .. } = &mut self.request;
        if sectors.is_empty() && words.is_empty() {
            return;
        }
        let counter =
            if *is_store { Counter::StoreTransactions } else { Counter::LoadTransactions };
        let transactions = distinct(sectors).len();
        let mut in_bank = [0; BANKS];
        distinct(words).iter().for_each(|word| in_bank[word % BANKS] += 1);
        // Wide elements need several passes even when they are laid out perfectly.
        let conflicts = in_bank.into_iter().fold(0, usize::max) - words.len().div_ceil(BANKS);
        sectors.clear();
        words.clear();
        self.add(counter, transactions as u64);
        self.add(Counter::BankConflicts, conflicts as u64);
    }
}

fn distinct<T: Ord>(items: &mut Vec<T>) -> &[T] {
    items.sort_unstable();
    items.dedup();
    items
}

impl Counters {
    #[inline(always)]
    pub fn see(&mut self, threads: &Threads, event: &Event<'_>) {
        match *event {
            Event::Block(instructions) => self.block(*threads, instructions),
            Event::Access(accessed @ Accessed { op: Some(op), .. }) => {
                self.access(*threads, op, accessed);
            }
            Event::Released { .. } => self.add(Counter::Barriers, 1),
            _ => {}
        }
    }
}
