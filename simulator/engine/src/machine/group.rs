//! One group: its warps in turn, and its shared memory.

use std::{mem, ptr};

use super::barriers::Barriers;
use super::storage::Storage;
use super::warp::Warp;
use super::{Cause, Event, Grid, LaunchFailure, Machine, Observer, Threads, sub_groups};
use crate::executable::PlainBarrier;
use crate::lanes::{LANES, Lanes};
use crate::registers::JUNK;
use crate::vector::vectorised;
use coincide_ptx::program::{BlockId, Site};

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

/// Warps that have each arrived whole at one barrier, which has not counted them yet.
#[derive(Default, Clone, Copy)]
struct Gathering<'p> {
    at: Option<&'p PlainBarrier>,
    /// A bit for each.
    warps: u32,
}

/// What has come of giving each warp one turn.
struct Round<'p> {
    turn: Turn,
    has_run: bool,
    gathering: Gathering<'p>,
}

pub(super) struct Group<'p> {
    warps: Vec<Warp<'p>>,
    /// The indices of the warps, in the order in which they take their turns.
    order: Vec<usize>,
    shared: Vec<u8>,
    barriers: Barriers,
}

impl<'p> Group<'p> {
    /// The room for one group after another, which observers know as `group_slot`.
    pub fn new(grid: &Grid, group_slot: usize) -> Self {
        let idle = |warp| Warp::new(Threads { group: [0; 3], group_slot, warp, lanes: Lanes(0) });
        let (warps, shared) =
            ((0..grid.shape.warps()).map(idle).collect(), vec![0; grid.shared_bytes()]);
        Self { warps, order: Vec::new(), shared, barriers: Barriers::default() }
    }

    /// Starts the group with an `id`. Any earlier group here has finished.
    pub fn start(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        id: [u32; 3],
    ) -> Result<(), Box<LaunchFailure>> {
        let size = machine.grid.shape.threads();
        for Warp { threads, .. } in &mut self.warps {
            let absent = ((threads.warp + 1) * LANES).saturating_sub(size);
            (threads.group, threads.lanes) = (id, Lanes(u32::MAX >> absent));
        }
        machine.observer.see(&Site::default(), &self.warps[0].threads, Event::Started);
        machine.progress.memory_changes();
        machine.copies.forget(self.warps[0].threads.group_slot);
        self.shared.fill(JUNK);
        self.barriers.reset(self.warps.len());
        self.warps.iter_mut().try_for_each(|warp| warp.start(machine))
    }

    /// Runs until the group has finished, or a warp has used up its turn.
    pub fn run(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
    ) -> Result<Turn, Box<LaunchFailure>> {
        vectorised(
            #[inline(always)]
            || self.run_warps(machine),
        )
    }

    #[inline(always)]
    fn run_warps(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
    ) -> Result<Turn, Box<LaunchFailure>> {
        let mut start = None;
        while self.barriers.live_warps() != 0 {
            let live = self.barriers.live_warps();
            let Round { turn, has_run, gathering } = self.run_round(machine, start.take())?;
            // If all warps have gathered at one barrier, it need not count them.
            if let Some(barrier) =
                gathering.at.filter(|_| (gathering.warps, turn) == (live, Turn::Over))
            {
                let first = &self.warps[live.trailing_zeros() as usize].threads;
                machine.observer.see(
                    &barrier.site,
                    first,
                    Event::Released { id: barrier.id, warps: live },
                );
                start = Some(barrier.next);
                continue;
            }
            let is_forced = !has_run || machine.progress.is_suspected();
            self.count(machine, gathering);
            let has_settled = sub_groups::settle(machine, &mut self.warps, is_forced);
            if turn != Turn::Over {
                return Ok(turn);
            }
            if !(has_run || has_settled) {
                return self.deadlock().map_or(Ok(Turn::Over), Err);
            }
        }
        Ok(Turn::Over)
    }

    /// Gives a turn to each warp that can run. If there is a `start`, all warps are at that block.
    #[inline(always)]
    fn run_round(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        start: Option<BlockId>,
    ) -> Result<Round<'p>, Box<LaunchFailure>> {
        if self.order.is_empty() || machine.scheduler.is_seeded() {
            self.order.splice(.., 0..self.warps.len());
            machine.scheduler.arrange(&mut self.order);
        }
        let (mut turn, mut has_run, live) = (Turn::Over, false, self.barriers.live_warps());
        let (mut gathering, mut may_gather) =
            (Gathering::default(), start.is_some() || self.barriers.are_idle());
        let is_in_step = machine.observer.keeps_warps_in_step() && start.is_none();
        let least_lead =
            if is_in_step { self.warps.iter().filter_map(Warp::lead).min() } else { None };
        for place in 0..self.order.len() {
            let index = self.order[place];
            let warp = &mut self.warps[index];
            let can_run = if start.is_some() { live >> index & 1 == 1 } else { warp.can_run() };
            if !can_run || is_in_step && warp.lead() > least_lead {
                continue;
            }
            (turn, has_run) = (turn.max(warp.run(machine, &mut self.shared, start)?), true);
            match warp.gathered_at.take() {
                Some(at) if may_gather && gathering.at.is_none_or(|other| ptr::eq(other, at)) => {
                    gathering = Gathering { at: Some(at), warps: gathering.warps | 1 << index };
                }
                elsewhere => {
                    elsewhere.inspect(|&at| warp.wait_at(at));
                    may_gather = false;
                    self.count(machine, mem::take(&mut gathering));
                    self.barriers.update(machine, &mut self.warps, index);
                }
            }
            let is_spent = machine.clock > machine.grid.instruction_limit;
            if is_spent || machine.storage.is_abandoned() || machine.observer.gives_up() {
                return Err(LaunchFailure::abandoned(self.warps[index].threads));
            }
        }
        Ok(Round { turn, has_run, gathering })
    }

    /// Lists the warps of a `gathering` as waiting at their barrier, which then counts them.
    fn count(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        gathering: Gathering<'p>,
    ) {
        let Some(at) = gathering.at else { return };
        for index in Lanes(gathering.warps).iter() {
            self.warps[index].wait_at(at);
            self.barriers.update(machine, &mut self.warps, index);
        }
    }

    /// The end of a loop that some of its threads have been set aside in.
    pub fn spinning(&self) -> Option<(Site, Threads)> {
        self.warps.iter().find_map(Warp::spinning)
    }

    /// What its threads wait for, when none can run.
    fn deadlock(&self) -> Option<Box<LaunchFailure>> {
        let in_exchanges = self.warps.iter().filter_map(Warp::unmet_exchange);
        let is_for_mask = in_exchanges.clone().next().is_some();
        let mut waits = in_exchanges.chain(self.warps.iter().flat_map(Warp::unmet_barriers));
        let (site, threads, problem) = waits.next()?;
        let others = waits.find(|other| (other.0, &other.2) != (site, &problem));
        let others = others.map(|(site, threads, _)| (site, threads));
        Some(Box::new(LaunchFailure {
            site,
            threads,
            cause: Cause::Deadlock { problem, is_for_mask, others },
        }))
    }
}
