//! Finds the plain loads that only give a compare-and-swap its first guess, as in the programming guide's
//! `atomicAdd` for doubles. A stale guess does no harm there, because the swap then fails and is tried again.
//! That no longer holds if any thread acts on its guess without a swap.

use std::collections::VecDeque;

use coincide_engine::lanes::{LANES, Lanes, row_of};
use coincide_engine::machine::{Accessed, Threads};
use rustc_hash::{FxHashMap, FxHashSet};

/// A warp may use so many other loads between a guess and its swap.
const MAX_OPEN_LOADS: usize = 8;

struct Load {
    site: usize,
    addresses: [u64; LANES],
    /// The lanes that have not made their swap.
    open: Lanes,
}

/// Sites are given by their numbers.
#[derive(Default)]
pub struct Guesses {
    /// By group slot and warp, the latest plain loads.
    loads: FxHashMap<(usize, usize), VecDeque<Load>>,
    /// The sites at which some load was followed by a swap, and those at which some load was not.
    swapped: FxHashSet<usize>,
    unswapped: FxHashSet<usize>,
}

impl Guesses {
    pub fn load(&mut self, site: usize, threads: Threads, Accessed { hits, .. }: &Accessed<'_>) {
        if self.unswapped.contains(&site) {
            return;
        }
        let loads = self.loads.entry((threads.group_slot, threads.warp)).or_default();
        let Some(load) = loads.iter_mut().find(|load| load.site == site) else {
            let oldest = if loads.len() == MAX_OPEN_LOADS { loads.pop_front() } else { None };
            self.unswapped
                .extend(oldest.filter(|load| !load.open.is_empty()).map(|load| load.site));
            return loads.push_back(Load { site, addresses: *hits.addresses, open: threads.lanes });
        };
        self.unswapped.extend((!(load.open & threads.lanes).is_empty()).then_some(site));
        load.addresses = row_of(|lane| {
            if threads.lanes.contains(lane) { hits.addresses[lane] } else { load.addresses[lane] }
        });
        load.open |= threads.lanes;
    }

    pub fn swap(&mut self, threads: Threads, Accessed { hits, .. }: &Accessed<'_>) {
        for load in self.loads.get_mut(&(threads.group_slot, threads.warp)).into_iter().flatten() {
            let is_in_word = |lane: usize| {
                load.addresses[lane].wrapping_sub(hits.addresses[lane]) < hits.size as u64
            };
            let swapped = (load.open & threads.lanes).such_that(is_in_word);
            load.open = load.open.without(swapped);
            self.swapped.extend((!swapped.is_empty()).then_some(load.site));
        }
    }

    pub fn exit(&mut self, threads: Threads) {
        for load in self.loads.get_mut(&(threads.group_slot, threads.warp)).into_iter().flatten() {
            self.unswapped.extend((!(load.open & threads.lanes).is_empty()).then_some(load.site));
            load.open = load.open.without(threads.lanes);
        }
    }

    /// Whether every load at `site` so far has been such a guess.
    pub fn has(&self, site: usize) -> bool {
        self.swapped.contains(&site) && !self.unswapped.contains(&site)
    }
}
