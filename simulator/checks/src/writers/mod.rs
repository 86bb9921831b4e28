//! Remembers which thread last wrote each word of device memory. This finds no fault itself. It gives a
//! source line to findings about a value, such as a wrong, varying or undefined result.

mod line;

use std::ops::Range;
use std::sync::Arc;

use coincide_core::backend::{Mark, Schedule};
use coincide_engine::lanes::LANES;
use coincide_engine::lines::{LINE_WORDS, Lines, WORD_BYTES, word_in_line};
use coincide_engine::machine::{Accessed, Direction, Event, Grid, Threads};
use coincide_engine::memory::{AllocationId, Home};
use coincide_ptx::program::{Op, Operation, Site, Special};
use coincide_ptx::types::Class;
use rustc_hash::FxHashMap;

pub use line::{Run, Stamp, WrittenLine};

use crate::places::{KernelSite, KernelSites, Store};
use crate::report::Report;
use crate::slots::grown;

const THREAD_BITS: u32 = 10;
const GROUP_SHIFT: u32 = 32;
const MAX_STORES: usize = 1 << (GROUP_SHIFT - THREAD_BITS);

#[derive(Default)]
pub struct Writers(FxHashMap<AllocationId, Lines<WrittenLine>>);

pub struct Write {
    pub place: Arc<KernelSite>,
    pub arrival: Option<Arc<KernelSite>>,
    pub who: String,
}

impl Write {
    pub fn mark(&self) -> Option<Mark> {
        self.place.mark(format!("written by {} in `{}`", self.who, self.place.kernel))
    }
}

impl Writers {
    #[inline]
    pub fn of(&mut self, allocation: AllocationId) -> &mut Lines<WrittenLine> {
        self.0.entry(allocation).or_default()
    }

    /// Notes an access to global memory by a warp whose lane 0 has the `stamp`.
    #[inline(never)]
    pub fn write(&mut self, accessed: &Accessed<'_>, stamp: Stamp) {
        if let Home::Device { allocation, .. } = accessed.object.home {
            let lines = self.of(allocation);
            Run::for_each_of(&accessed.hits, accessed.order, stamp, |line, run| {
                lines.touch(line).write(run)
            });
        }
    }

    pub fn last(
        &self,
        allocation: AllocationId,
        offset: usize,
        places: &KernelSites,
    ) -> Option<Write> {
        let stamp = self.0.get(&allocation)?.get(offset)?.stamp(word_in_line(offset));
        let Store { place, arrival, .. } = places.store(store_of(stamp)?);
        let (place, arrival) = (places.get(place), arrival.map(|number| places.get(number)));
        let who = place.shape.describe(stamp >> GROUP_SHIFT, stamp as usize % (1 << THREAD_BITS));
        Some(Write { place, arrival, who })
    }

    /// For each word of the line at `offset`, the number of the store that has written it last.
    pub fn stores_in_line(
        &self,
        allocation: AllocationId,
        offset: usize,
    ) -> [Option<usize>; LINE_WORDS] {
        let line = self.0.get(&allocation).and_then(|lines| lines.get(offset));
        std::array::from_fn(|word| store_of(line?.stamp(word)))
    }

    /// The last write of the first word in `range` that has one.
    pub fn first_within(
        &self,
        allocation: AllocationId,
        range: Range<usize>,
        places: &KernelSites,
    ) -> Option<Write> {
        let mut offsets =
            self.0.get(&allocation)?.within(range).flat_map(|(part, _)| part.step_by(WORD_BYTES));
        offsets.find_map(|offset| self.last(allocation, offset, places))
    }

    pub fn clear(&mut self, allocation: AllocationId, range: Range<usize>) {
        if let Some(lines) = self.0.get_mut(&allocation) {
            lines.change_within(range, |part, line| {
                line.clear(word_in_line(part.start)..=word_in_line(part.end - 1))
            });
        }
    }

    pub fn forget(&mut self, allocation: AllocationId) {
        self.0.remove(&allocation);
    }
}

fn store_of(stamp: Stamp) -> Option<usize> {
    (stamp as u32 >> THREAD_BITS).checked_sub(1).map(|number| number as usize)
}

/// Of the stamps of two different groups, that of the one which runs later under `schedule`.
pub fn later_stamp(schedule: Schedule, first: Stamp, second: Stamp) -> Stamp {
    match schedule {
        Schedule::Reverse if first != 0 && second != 0 => first.min(second),
        _ => first.max(second),
    }
}

/// Gives each store of a launch its stamp.
pub struct StoreNumbers {
    /// The queue's latest atomic whose effect depends on its order, from before the launch.
    earlier_arrival: Option<u32>,
    /// The launch's own latest, after the index of its group.
    pub arrival: Option<(u64, u32)>,
    /// By slot, each group's index and its own latest.
    groups: Vec<(u64, Option<u32>)>,
    /// For each access of the program, what has been looked up for it last.
    known: Vec<Option<KnownStore>>,
}

#[derive(Clone, Copy)]
struct KnownStore {
    site: Site,
    place: u32,
    /// An arrival, and the number that the store has after it.
    number: Option<(Option<u32>, u64)>,
}

impl StoreNumbers {
    pub fn new(grid: &Grid, earlier_arrival: Option<u32>) -> Self {
        Self {
            earlier_arrival,
            arrival: None,
            groups: Vec::new(),
            known: vec![None; grid.program().accesses],
        }
    }

    pub fn latest_arrival(&self) -> Option<u32> {
        self.arrival.map(|(_, place)| place).or(self.earlier_arrival)
    }

    /// If the event writes global memory, returns the access and the stamp of its warp's lane 0.
    #[inline(always)]
    pub fn see<'a>(
        &mut self,
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'a>,
    ) -> Option<(&'a Accessed<'a>, Stamp)> {
        match *event {
            Event::Started => {
                let index = report.grid.shape.group_index(threads.group);
                *grown(&mut self.groups, threads.group_slot) = (index, self.earlier_arrival);
                None
            }
            // Which lanes are active together depends on the order too.
            Event::Step(Op::Special(_, Special::ActiveLanes), _) => {
                let ((group, arrival), place) =
                    (&mut self.groups[threads.group_slot], report.place(*site));
                (*arrival, self.arrival) = (Some(place), Some((*group, place)));
                None
            }
            Event::Access(accessed) if accessed.direction != Direction::Read => {
                let is_global = matches!(accessed.object.home, Home::Device { .. });
                let matters = is_global || accessed.direction == Direction::Update;
                let stamp = matters.then(|| self.stamp(report, site, threads, accessed));
                stamp.filter(|_| is_global).map(|stamp| (accessed, stamp))
            }
            _ => None,
        }
    }

    #[inline]
    fn stamp(
        &mut self,
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        accessed: &Accessed<'_>,
    ) -> Stamp {
        let known = &mut self.known[accessed.access.number];
        known.take_if(|known| known.site != *site);
        let known = known.get_or_insert_with(|| KnownStore {
            site: *site,
            place: report.place(*site),
            number: None,
        });
        let (group, arrival) = &mut self.groups[threads.group_slot];
        let is_arrival = matches!(accessed.op, Some(Op::Atomic(access, atomic))
            if atomic.is_observed
                || access.element.is_float()
                || matches!(atomic.operation, Operation::Exchange | Operation::CompareAndSwap));
        if is_arrival {
            (*arrival, self.arrival) = (Some(known.place), Some((*group, known.place)));
        }
        known.number.take_if(|(after, _)| after != arrival);
        let (_, number) = *known.number.get_or_insert_with(|| {
            let element = accessed.access.element;
            let number = 1 + report.places.store_number(Store {
                place: known.place,
                arrival: arrival.filter(|at| *at != known.place),
                is_arrival,
                element_bytes: element.bytes(),
                is_float: element.class == Class::Float,
            });
            (*arrival, if number < MAX_STORES { number as u64 } else { 0 })
        });
        *group << GROUP_SHIFT | number << THREAD_BITS | (threads.warp * LANES) as u64
    }
}
