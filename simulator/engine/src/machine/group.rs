//! One group: its warps in turn, and its shared memory.

use std::mem;

use super::barriers::Barriers;
use super::frames::Frame;
use super::storage::Storage;
use super::warp::Warp;
use super::{Cause, Event, Grid, LaunchFailure, Machine, Observer, Threads, sub_groups};
use crate::executable::{PlainBarrier, Shortcut};
use crate::lanes::{LANES, Lanes};
use crate::registers::JUNK;
use crate::vector::vectorised;
use coincide_ptx::program::{BlockId, End, Site};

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

/// Warps that have arrived whole at the plain barrier that ends one block of the kernel.
#[derive(Default, Clone, Copy)]
struct InStep {
    block: BlockId,
    /// A bit for each.
    warps: u32,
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
        // Where all warps go on after a barrier that they have passed in step.
        let mut start = None;
        while self.barriers.live_warps() != 0 {
            let (mut turn, mut has_run, live) = (Turn::Over, false, self.barriers.live_warps());
            if self.order.is_empty() || machine.scheduler.is_seeded() {
                self.order.splice(.., 0..self.warps.len());
                machine.scheduler.arrange(&mut self.order);
            }
            // While each warp ends its turn whole at the same barrier, the barrier need not count them.
            let (mut in_step, mut is_in_step) =
                (InStep::default(), start.is_some() || self.barriers.are_idle());
            for place in 0..self.order.len() {
                let index = self.order[place];
                let warp = &mut self.warps[index];
                if if start.is_some() { live >> index & 1 == 0 } else { !warp.can_run() } {
                    continue;
                }
                (turn, has_run) = (turn.max(warp.run(machine, &mut self.shared, start)?), true);
                match warp.gathered_in.take() {
                    Some(block) if is_in_step && (in_step.warps == 0 || in_step.block == block) => {
                        in_step = InStep { block, warps: in_step.warps | 1 << index };
                    }
                    gathered_in => {
                        gathered_in.inspect(|&block| warp.wait_in(block));
                        is_in_step = false;
                        self.count(machine, mem::take(&mut in_step));
                        self.barriers.update(machine, &mut self.warps, index);
                    }
                }
                if machine.storage.is_abandoned() || machine.observer.gives_up() {
                    return Err(LaunchFailure::abandoned(self.warps[index].threads));
                }
            }
            let is_forced = !has_run || machine.progress.is_suspected();
            start = (in_step.warps == live && turn == Turn::Over)
                .then(|| self.pass(machine, in_step))
                .flatten();
            if start.is_some() {
                continue;
            }
            self.count(machine, in_step);
            has_run |= sub_groups::settle(machine, &mut self.warps, is_forced);
            if turn != Turn::Over {
                return Ok(turn);
            }
            if !has_run {
                return self.deadlock().map_or(Ok(Turn::Over), Err);
            }
        }
        Ok(Turn::Over)
    }

    /// Lists the warps that were `in_step` as waiting at their barrier, which then counts them.
    fn count(&mut self, machine: &mut Machine<'p, impl Storage, impl Observer>, in_step: InStep) {
        for index in Lanes(in_step.warps).iter() {
            self.warps[index].wait_in(in_step.block);
            self.barriers.update(machine, &mut self.warps, index);
        }
    }

    /// Releases warps that are in step and are all that the group has left. Returns where they go on.
    #[inline(always)]
    fn pass(
        &self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        InStep { block, warps }: InStep,
    ) -> Option<BlockId> {
        let first = &self.warps[warps.trailing_zeros() as usize];
        let Frame { blocks, code, .. } = first.stack.frames[0];
        let (&End::Barrier(_, next), &Shortcut::Barrier(PlainBarrier { id, .. })) =
            (&blocks[block].end, &code[block].shortcut)
        else {
            return None;
        };
        machine.observer.see(
            &blocks[block].end_site,
            &first.threads,
            Event::Released { id, warps },
        );
        Some(next)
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
