//! A group's sixteen barriers. As on a GPU, they count whole warps, and threads that have exited
//! are not waited for.

use super::paths::Path;
use super::storage::Storage;
use super::warp::Warp;
use super::{Event, LaunchFailure, Machine, Observer, Threads};
use crate::executable::PlainBarrier;
use crate::lanes::{LANES, Lanes};
use crate::limits::BARRIERS;
use crate::registers::Registers;
use coincide_ptx::program::{Barrier, Fences, Operation, Site, Vote};

/// Lanes that wait at a barrier.
pub struct AtBarrier<'p> {
    /// Where they go on.
    pub path: Path,
    pub site: Site,
    pub barrier: &'p Barrier,
    pub id: usize,
    pub threads: Option<usize>,
}

/// The barrier's number, its count of threads and its fences, as one `lane` gives them.
#[inline(always)]
fn operands(
    barrier: &Barrier,
    registers: &Registers,
    lane: usize,
) -> (usize, Option<usize>, Option<usize>) {
    let value = |reg| registers.get(reg, lane) as usize;
    (value(barrier.id), barrier.threads.map(value), barrier.fences.map(value))
}

impl<'p> Warp<'p> {
    /// `path` is where the lanes go on.
    #[inline(never)]
    pub(super) fn arrive(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        site: &Site,
        path: Path,
        barrier: &'p Barrier,
    ) -> Result<(), Box<LaunchFailure>> {
        let registers = &self.stack.registers[path.frame];
        let all = [Some(barrier.id), barrier.threads, barrier.fences];
        if all.into_iter().flatten().all(|reg| registers.is_uniform(reg, path.lanes)) {
            return self.arrive_together(machine, site, path, barrier);
        }
        let parts = Vec::from_iter(path.lanes.by_key(|lane| operands(barrier, registers, lane)));
        for (_, lanes) in parts {
            self.arrive_together(machine, site, Path { lanes, ..path }, barrier)?;
        }
        Ok(())
    }

    /// Lists all its lanes as waiting at a barrier of the kernel itself.
    pub fn wait_at(&mut self, &PlainBarrier { id, ref barrier, site, next, .. }: &'p PlainBarrier) {
        let path = self.whole_at(next);
        self.at_barrier.push(AtBarrier { path, site, barrier, id, threads: None });
    }

    #[inline(always)]
    fn arrive_together(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        site: &Site,
        path: Path,
        barrier: &'p Barrier,
    ) -> Result<(), Box<LaunchFailure>> {
        let (id, threads, fences) =
            operands(barrier, &self.stack.registers[path.frame], path.lanes.ends()[0]);
        let warps = machine.grid.shape.warps();
        if id >= BARRIERS {
            return Err(self.halt(*site, path.lanes, format!("there is no barrier {id}")));
        }
        if let Some(count) =
            threads.filter(|count| !count.is_multiple_of(LANES) || *count > warps * LANES)
        {
            let problem = match count.is_multiple_of(LANES) {
                true => format!(
                    "barrier {id} waits for {count} threads, and the group has only {warps} warps"
                ),
                false => format!("barrier {id} counts {count} threads, which are not whole warps"),
            };
            return Err(self.halt(*site, path.lanes, problem));
        }
        // A count of 0 stands for the whole group.
        let threads = threads.filter(|&count| count > 0);
        let fences = fences.map_or(Fences::ALL, |flags| Fences(flags as u32));
        machine.observer.see(site, &self.with(path.lanes), Event::Arrived { id, barrier, fences });
        self.at_barrier.push(AtBarrier { path, site: *site, barrier, id, threads });
        Ok(())
    }

    /// Where the warp waits, if all of its lanes are at one barrier.
    #[inline(always)]
    fn arrival(&self) -> Option<&AtBarrier<'p>> {
        let first = self.at_barrier.first()?;
        if first.path.lanes == self.threads.lanes {
            return Some(first);
        }
        let there = self.at_barrier.iter().filter(|waiting| waiting.id == first.id);
        let absent =
            there.fold(self.threads.lanes, |rest, waiting| rest.without(waiting.path.lanes));
        absent.is_empty().then_some(first)
    }

    /// Its lanes that wait at barriers, with their place and what to say if they do so for ever.
    pub fn unmet_barriers(&self) -> impl Iterator<Item = (Site, Threads, String)> {
        self.at_barrier.iter().map(|AtBarrier { site, path, id, .. }| {
            let problem = format!("it waits at barrier {id} for threads that never come");
            (*site, self.with(path.lanes), problem)
        })
    }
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
pub struct Barriers {
    counts: [Count; BARRIERS],
    /// One more than the highest barrier that the group has used.
    used: usize,
    /// A bit for each warp that has threads left.
    live: u32,
}

impl Barriers {
    /// Makes them those of a group that starts with so many `warps`.
    pub fn reset(&mut self, warps: usize) {
        self.counts[..self.used].fill(Count::default());
        self.live = u32::MAX >> (LANES - warps);
    }

    /// A bit for each warp that has threads left.
    #[inline]
    pub fn live_warps(&self) -> u32 {
        self.live
    }

    /// Whether no warp has been counted at any of them.
    #[inline]
    pub fn are_idle(&self) -> bool {
        self.counts[..self.used].iter().all(|count| count.arrived_threads == 0)
    }

    /// Counts the warp that has just run if all of it has arrived, and releases what is complete.
    #[inline(never)]
    pub(super) fn update<'p>(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        warps: &mut [Warp<'p>],
        index: usize,
    ) {
        let warp = &mut warps[index];
        match warp.arrival() {
            Some(&AtBarrier { id, threads, barrier, .. }) => {
                self.used = self.used.max(id + 1);
                let count = &mut self.counts[id];
                count.arrived_threads += LANES;
                count.expected_threads = threads;
                count.count_votes(warp);
                if barrier.waits { count.waiting |= 1 << index } else { count.release(warp) }
            }
            None if warp.threads.lanes.is_empty() => self.live &= !(1 << index),
            None => return,
        }
        for (id, count) in self.counts[..self.used].iter_mut().enumerate() {
            let is_full = count.expected_threads.is_some_and(|all| count.arrived_threads >= all);
            if is_full || count.waiting != 0 && count.waiting == self.live {
                let first = warps.get(count.waiting.trailing_zeros() as usize).unwrap_or(&warps[0]);
                let site = first.at_barrier.first().map(|at| at.site).unwrap_or_default();
                let released = Event::Released { id, warps: count.waiting };
                machine.observer.see(&site, &first.threads, released);
                for warp in Lanes(count.waiting).iter() {
                    count.release(&mut warps[warp]);
                }
                *count = Count::default();
            }
        }
    }
}

impl Count {
    #[inline(always)]
    fn count_votes(&mut self, warp: &Warp<'_>) {
        for AtBarrier { path, barrier, .. } in &warp.at_barrier {
            if let Some(vote) = barrier.vote {
                let are_true = warp.stack.registers[path.frame].true_lanes(vote.predicate);
                self.votes += path.lanes.0.count_ones();
                self.true_votes += (are_true & path.lanes).0.count_ones();
            }
        }
    }

    #[inline(always)]
    fn release(&self, warp: &mut Warp<'_>) {
        while let Some(&AtBarrier { path, barrier, .. }) = warp.at_barrier.last() {
            warp.at_barrier.truncate(warp.at_barrier.len() - 1);
            if let Some(vote) = &barrier.vote {
                self.give_result(vote, &mut warp.stack.registers[path.frame], path.lanes);
            }
            warp.make_ready(path);
        }
    }

    #[inline(never)]
    fn give_result(&self, vote: &Vote, registers: &mut Registers, lanes: Lanes) {
        let result = match vote.operation {
            Operation::And => (self.true_votes == self.votes).into(),
            _ => self.true_votes,
        };
        registers.fill(vote.result, result.into(), lanes);
    }
}
