//! A group's sixteen barriers. As on a GPU, they count whole warps, and threads that have exited
//! are not waited for.

use super::warp::{Path, Warp};
use super::{Event, Machine, Observer};
use crate::program::{Barrier, Operation, Site};
use crate::registers::LANES;

pub const BARRIERS: usize = 16;

/// Lanes that wait at a barrier.
pub struct AtBarrier<'p> {
    /// Where they go on.
    pub path: Path,
    pub site: Site,
    pub barrier: &'p Barrier,
    pub id: usize,
    pub threads: Option<usize>,
}

#[derive(Default, Clone, Copy)]
struct Count {
    /// One bit for each warp that waits.
    waiting: u32,
    arrived_threads: usize,
    expected_threads: Option<usize>,
    votes: u32,
    true_votes: u32,
}

#[derive(Default)]
pub struct Barriers([Count; BARRIERS]);

impl Barriers {
    /// Counts the warp that has just run if all of it has arrived, and releases what is complete.
    pub fn update<'p>(
        &mut self,
        machine: &mut Machine<'p, impl Observer>,
        warps: &mut [Warp<'p>],
        index: usize,
    ) {
        let warp = &mut warps[index];
        match warp.arrival() {
            Some(&AtBarrier { id, threads, barrier, .. }) => {
                let count = &mut self.0[id];
                count.arrived_threads += LANES;
                count.expected_threads = threads;
                count.count_votes(warp);
                if barrier.waits { count.waiting |= 1 << index } else { count.release(warp) }
            }
            None if warp.threads.lanes.is_empty() => {}
            None => return,
        }
        let live = warps.iter().filter(|warp| !warp.threads.lanes.is_empty()).count();
        for (id, count) in self.0.iter_mut().enumerate() {
            let is_full = count.expected_threads.is_some_and(|all| count.arrived_threads >= all);
            if is_full || count.waiting != 0 && count.waiting.count_ones() as usize == live {
                let waiting =
                    warps.iter_mut().filter(|warp| count.waiting >> warp.threads.warp & 1 == 1);
                for warp in waiting {
                    machine.observer.see(
                        warp.at_barrier[0].site,
                        warp.threads,
                        Event::Released(id),
                    );
                    count.release(warp);
                }
                *count = Count::default();
            }
        }
    }
}

impl Count {
    fn count_votes(&mut self, warp: &Warp<'_>) {
        for AtBarrier { path, barrier, .. } in &warp.at_barrier {
            if let Some((_, slots)) = barrier.reduction {
                let are_true = warp.stack.registers[path.frame].true_lanes(slots.inputs()[0]);
                self.votes += path.lanes.0.count_ones();
                self.true_votes += (are_true & path.lanes).0.count_ones();
            }
        }
    }

    fn release(&self, warp: &mut Warp<'_>) {
        while let Some(AtBarrier { path, barrier, .. }) = warp.at_barrier.pop() {
            if let Some((operation, slots)) = barrier.reduction {
                let result = match operation {
                    Operation::And => (self.true_votes == self.votes).into(),
                    _ => self.true_votes,
                };
                warp.stack.registers[path.frame].fill(slots.output, result.into(), path.lanes);
            }
            warp.make_ready(path);
        }
    }
}
