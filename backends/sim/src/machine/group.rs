//! One group: its warps in turn, and its shared memory.

use super::barriers::Barriers;
use super::warp::Warp;
use super::{Cause, Event, LaunchFailure, Machine, Observer, Threads, sub_groups};
use crate::program::Site;
use crate::registers::{JUNK, LANES, Lanes};

/// How a turn of a warp or a group ended, from the least to the most pressing reason to let
/// another group in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    /// It has nothing to run: a warp waits or has exited, and a group has finished.
    Over,
    Interrupted,
    /// It was interrupted while it seemed to wait for memory to change.
    Polled,
}

pub struct Group<'p> {
    pub group_slot: usize,
    warps: Vec<Warp<'p>>,
    shared: Vec<u8>,
    barriers: Barriers,
}

impl<'p> Group<'p> {
    pub fn start(
        machine: &mut Machine<'p, impl Observer>,
        id: [u32; 3],
        group_slot: usize,
    ) -> Result<Self, Box<LaunchFailure>> {
        let (grid, size) = (machine.grid, machine.grid.shape.threads());
        let threads = |warp| {
            let lanes = Lanes::of_row::<u32>(|lane| warp * LANES + lane < size);
            Threads { group: id, group_slot, warp, lanes }
        };
        machine.observer.see(&Site::default(), &threads(0), Event::Started);
        machine.progress.memory_changes();
        let warps = (0..size.div_ceil(LANES)).map(|warp| Warp::start(machine, threads(warp)));
        let (warps, shared) = (warps.collect::<Result<_, _>>()?, vec![JUNK; grid.shared_bytes()]);
        Ok(Self { group_slot, warps, shared, barriers: Barriers::default() })
    }

    /// Runs until the group has finished, or a warp has used up its turn.
    pub fn run(
        &mut self,
        machine: &mut Machine<'p, impl Observer>,
    ) -> Result<Turn, Box<LaunchFailure>> {
        let mut order: Vec<usize> = (0..self.warps.len()).collect();
        loop {
            let (mut turn, mut has_run) = (Turn::Over, false);
            order.sort_unstable();
            machine.scheduler.arrange(&mut order);
            for &index in &order {
                if self.warps[index].can_run() {
                    turn = turn.max(self.warps[index].run(machine, &mut self.shared)?);
                    self.barriers.update(machine, &mut self.warps, index);
                    has_run = true;
                }
            }
            let is_forced = !has_run || machine.progress.is_suspected();
            has_run |= sub_groups::settle(machine, &mut self.warps, is_forced);
            if turn != Turn::Over {
                return Ok(turn);
            }
            if !has_run {
                return self.deadlock().map_or(Ok(Turn::Over), Err);
            }
        }
    }

    /// The end of a loop that some of its threads have been set aside in.
    pub fn spinning(&self) -> Option<(Site, Threads)> {
        self.warps.iter().find_map(Warp::spinning)
    }

    /// What its threads wait for, when none can run.
    fn deadlock(&self) -> Option<Box<LaunchFailure>> {
        let in_exchanges = self.warps.iter().filter_map(Warp::unmet_exchange);
        let mut waits = in_exchanges.chain(self.warps.iter().flat_map(Warp::unmet_barriers));
        let (site, threads, problem) = waits.next()?;
        let others = waits.find(|other| (other.0, &other.2) != (site, &problem));
        let others = others.map(|(site, threads, _)| (site, threads));
        Some(Box::new(LaunchFailure { site, threads, cause: Cause::Deadlock { problem, others } }))
    }
}
