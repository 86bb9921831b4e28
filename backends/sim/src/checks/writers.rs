//! Remembers which thread last wrote each word of device memory. This finds no fault itself. It gives a
//! source line to findings about a value, such as a wrong, varying or undefined result.

use std::ops::Range;

use coincide_core::backend::Mark;
use rustc_hash::FxHashMap;

use super::lines::{LINE_WORDS, Lines, WORD_BYTES, by_line, word_in_line};
use super::report::{KernelSite, KernelSites, Report};
use crate::machine::{Accessed, Direction, Event, Threads};
use crate::memory::Home;
use crate::program::{Op, Operation, Site};
use crate::registers::LANES;

const THREAD_BITS: u32 = 10;
const GROUP_SHIFT: u32 = 32;
const MAX_STORES: usize = 1 << (GROUP_SHIFT - THREAD_BITS);

/// The place of a store, and that of the queue's latest atomic whose effect depends on its order.
type Store = (u32, Option<u32>);

#[derive(Default)]
pub struct Writers {
    /// A word has its group, 1 more than the number of its store, and its thread; or 0.
    allocations: FxHashMap<u64, Lines<[u64; LINE_WORDS]>>,
    stores: Vec<Store>,
    numbers: FxHashMap<Store, u64>,
}

pub struct Write<'a> {
    pub place: &'a KernelSite,
    pub arrival: Option<&'a KernelSite>,
    pub who: String,
}

impl Write<'_> {
    pub fn mark(&self) -> Option<Mark> {
        self.place.mark(format!("written by {} in `{}`", self.who, self.place.kernel))
    }
}

impl Writers {
    #[inline(always)]
    pub fn see(
        &mut self,
        report: &mut Report<'_>,
        arrival: &mut Option<u32>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        match *event {
            Event::Access(accessed) if accessed.direction != Direction::Read => {
                if let Some(Op::Atomic(access, atomic)) = accessed.op
                    && (atomic.is_observed
                        || access.element.is_float()
                        || matches!(
                            atomic.operation,
                            Operation::Exchange | Operation::CompareAndSwap
                        ))
                {
                    *arrival = Some(report.place(*site));
                }
                if let Home::Device { allocation, bytes } = accessed.object.home {
                    let place = report.place(*site);
                    let store = (place, arrival.filter(|arrival| *arrival != place));
                    let group = report.grid.shape.group_index(threads.group);
                    self.write((allocation, bytes), store, (group, *threads), accessed);
                }
            }
            Event::Freed(Some(allocation)) => self.forget(allocation),
            _ => {}
        }
    }

    fn write(
        &mut self,
        (allocation, bytes): (u64, usize),
        store: Store,
        (group, threads): (u64, Threads),
        accessed: &Accessed<'_>,
    ) {
        let number = *self.numbers.entry(store).or_insert_with(|| {
            self.stores.push(store);
            if self.stores.len() < MAX_STORES { self.stores.len() as u64 } else { 0 }
        });
        let common = group << GROUP_SHIFT | number << THREAD_BITS | (threads.warp * LANES) as u64;
        let words = self.allocations.entry(allocation).or_insert_with(|| Lines::new(bytes));
        match (accessed.access.bytes(), accessed.as_range(threads.lanes)) {
            (WORD_BYTES, Some(range)) => {
                let mut lanes = threads.first_lane() as u64..;
                for part in by_line(range) {
                    let line = &mut words.touch(part.start)[word_in_line(part.start)..];
                    let written = line[..part.len() / WORD_BYTES].iter_mut().zip(&mut lanes);
                    written.for_each(|(word, lane)| *word = common | lane);
                }
            }
            (..=WORD_BYTES, _) => {
                for lane in accessed.order.of(threads.lanes) {
                    words.set_words(accessed.offset(lane), WORD_BYTES, common | lane as u64);
                }
            }
            (bytes, _) => {
                for lane in accessed.order.of(threads.lanes) {
                    words.set_words(accessed.offset(lane), bytes, common | lane as u64);
                }
            }
        }
    }

    pub fn last<'a>(
        &self,
        allocation: u64,
        offset: usize,
        places: &'a KernelSites,
    ) -> Option<Write<'a>> {
        let word = self.allocations.get(&allocation)?.word(offset);
        let number = (word as u32 >> THREAD_BITS).checked_sub(1)?;
        let (place, arrival) = self.stores[number as usize];
        let (place, arrival) = (places.get(place), arrival.map(|id| places.get(id)));
        let who = place.shape.describe(word >> GROUP_SHIFT, word as usize % (1 << THREAD_BITS));
        Some(Write { place, arrival, who })
    }

    pub fn clear(&mut self, allocation: u64, range: Range<usize>) {
        if let Some(words) = self.allocations.get_mut(&allocation) {
            words.clear_words(range);
        }
    }

    pub fn forget(&mut self, allocation: u64) {
        self.allocations.remove(&allocation);
    }
}
