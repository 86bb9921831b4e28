//! Running the steps of one block.

use coincide_core::backend::Schedule;
use coincide_ptx::address::{self, Region};
use coincide_ptx::program::{Block, Object, Op, Order, Reg, Site, Special, Step};
use coincide_ptx::types::Space;

use super::access::MemoryAccessor;
use super::frames::Frames;
use super::memory_steps::Pending;
use super::progress::ACCESS_EFFORT;
use super::storage::Storage;
use super::transfers::read;
use super::{Event, LaunchFailure, Machine, Observer, Threads};
use crate::executable::{Fork, Item, Run};
use crate::lanes::{Lanes, row_of};
use crate::registers::Registers;

/// Some threads in one frame, with all that they can reach.
pub(super) struct BlockRunner<'a, 'p, S, O> {
    pub registers: &'a mut Registers,
    pub accessor: MemoryAccessor<'a, 'p, S, O>,
}

/// What a block has done that matters to the threads around it.
#[derive(Default, Clone, Copy)]
pub struct BlockEffects {
    /// Whether it looks like a wait for memory to change.
    pub has_polled: bool,
    pub has_atomics: bool,
}

impl<'a, 'p, S: Storage, O: Observer> BlockRunner<'a, 'p, S, O> {
    #[inline(always)]
    pub fn new(
        machine: &'a mut Machine<'p, S, O>,
        shared: &'a mut [u8],
        stack: &'a mut Frames<'p>,
        frame: usize,
        threads: Threads,
    ) -> Self {
        let accessor =
            MemoryAccessor { machine, shared, frames: &mut stack.frames, frame, threads };
        Self { registers: &mut stack.registers[frame], accessor }
    }

    /// Runs the steps of `block`, in a function that was reached from `call_site`.
    #[inline(always)]
    pub fn run(
        &mut self,
        block: &'p Block,
        code: &[Item],
        call_site: &Site,
    ) -> Result<BlockEffects, Box<LaunchFailure>> {
        let MemoryAccessor { machine, threads, .. } = &mut self.accessor;
        machine.clock += block.instructions;
        machine.progress.effort += 1 + block.instructions;
        machine.observer.see(&block.end_site, threads, Event::Block(block.instructions));
        let mut effects = BlockEffects::default();
        for item in code {
            let MemoryAccessor { machine, threads, .. } = &mut self.accessor;
            match *item {
                Item::Run(ref run)
                    if machine.observer.watches(run.row_bits) || machine.progress.is_watching() =>
                {
                    self.run_watched(run, &block.steps[run.steps.clone()], call_site);
                }
                Item::Run(ref run) => run.run(self.registers, threads.lanes),
                Item::Step(index) => {
                    let Step { op, site } = &block.steps[index];
                    let site = site.or(call_site);
                    machine.observer.see(site, threads, Event::Step(op, self.registers));
                    self.step(site, op, &mut effects)?;
                }
            }
        }
        Ok(effects)
    }

    /// Runs each arm of `fork` in the lanes that take it. Returns how many arms some lane has taken.
    #[inline(always)]
    pub fn run_fork(&mut self, fork: &Fork, blocks: &[Block], call_site: &Site) -> u64 {
        let MemoryAccessor { machine, threads, .. } = &mut self.accessor;
        let (true_lanes, mut taken) = (self.registers.true_lanes(fork.predicate), 0);
        for arm in &fork.arms {
            let (block, lanes) =
                (&blocks[arm.block], Lanes(true_lanes.0 ^ arm.flip) & threads.lanes);
            let times = u64::from(!lanes.is_empty());
            taken += times;
            machine.clock += times * block.instructions;
            machine.progress.effort += times * (1 + block.instructions);
            if arm.is_short || !lanes.is_empty() {
                arm.run.run(self.registers, lanes);
            }
            if !lanes.is_empty() {
                let threads = &Threads { lanes, ..*threads };
                machine.observer.see(&block.end_site, threads, Event::Block(block.instructions));
                machine.observer.see(block.end_site.or(call_site), threads, Event::End(&block.end));
            }
        }
        taken
    }

    /// Runs computations, and stops before each that the observer or the search for hangs must see.
    #[inline(never)]
    fn run_watched(&mut self, run: &Run, steps: &[Step], call_site: &Site) {
        let MemoryAccessor { machine, threads, frames, frame, .. } = &mut self.accessor;
        let mut done = 0;
        for (index, (calculation, Step { site, .. })) in
            run.calculations.iter().zip(steps).enumerate()
        {
            let (is_observed, is_compared) = (
                machine.observer.watches(calculation.row_bits),
                calculation.flow.compares && machine.progress.is_watching(),
            );
            if is_observed || is_compared {
                run.run_part(
                    std::mem::replace(&mut done, index)..index,
                    self.registers,
                    threads.lanes,
                );
            }
            if is_observed {
                machine.observer.see(
                    site.or(call_site),
                    threads,
                    Event::Compute(calculation, self.registers),
                );
            }
            if is_compared {
                machine.progress.compares(
                    (*site, frames[*frame].id),
                    *threads,
                    calculation.inputs(),
                    self.registers,
                );
            }
            if is_observed && machine.observer.watches_result(calculation.row_bits) {
                done = index + 1;
                run.run_part(index..done, self.registers, threads.lanes);
                machine.observer.see(
                    site.or(call_site),
                    threads,
                    Event::Computed(calculation, self.registers),
                );
            }
        }
        run.run_part(done..steps.len(), self.registers, threads.lanes);
    }

    #[inline(always)]
    fn step(
        &mut self,
        site: &Site,
        op: &Op,
        effects: &mut BlockEffects,
    ) -> Result<(), Box<LaunchFailure>> {
        match op {
            Op::Load(access, targets) => {
                self.load_all(Pending::new(site, op, access, &self.accessor.threads), targets)?;
                if access.order != Order::Weak {
                    (effects.has_atomics, effects.has_polled) = (true, true);
                }
            }
            Op::Store(access, values) => {
                self.store_all(Pending::new(site, op, access, &self.accessor.threads), values)?;
                effects.has_atomics |= access.order != Order::Weak;
            }
            Op::Atomic(access, atomic) => {
                let has_changed = self
                    .update_all(Pending::new(site, op, access, &self.accessor.threads), atomic)?;
                effects.has_atomics = true;
                effects.has_polled |= atomic.is_observed && !has_changed;
            }
            Op::Fence(_) | Op::Sleep => {
                let lanes = self.accessor.threads.lanes.len() as u64;
                self.accessor.machine.progress.effort += ACCESS_EFFORT * lanes;
                effects.has_polled = true;
            }
            Op::Compound(compound) => self.compound(site, compound)?,
            _ => self.set_register(op),
        }
        Ok(())
    }

    /// Runs a step that needs no memory and no other register.
    #[inline(always)]
    fn set_register(&mut self, op: &Op) {
        let (grid, lanes) = (self.accessor.machine.grid, self.accessor.threads.lanes);
        let (output, value) = match *op {
            Op::Special(output, special) => match self.special(output, special) {
                Some(value) => (output, value),
                None => return,
            },
            Op::Parameter(output, ty, offset) => {
                (output, ty.extend(read(&grid.parameters[offset..][..ty.bytes()])))
            }
            Op::AddressOf(output, object, offset) => {
                let depth = self.accessor.frames[self.accessor.frame].depth;
                let start = match object {
                    Object::Variable(index) => grid.variables[index],
                    Object::Private => {
                        address::within(Space::Local, Region::Private(depth).start())
                    }
                    Object::CallParameters => Region::CallParameters(depth).start(),
                };
                (output, start.wrapping_add_signed(offset))
            }
            _ => return,
        };
        self.registers.fill(output, value, lanes);
    }

    /// The value of `special`, if all lanes have the same. Otherwise this sets `output` itself.
    #[inline(always)]
    fn special(&mut self, output: Reg, special: Special) -> Option<u64> {
        let MemoryAccessor { machine, threads, frames, .. } = &mut self.accessor;
        let (grid, threads) = (machine.grid, *threads);
        let row = match special {
            Special::Thread(axis) => machine.thread_ids[threads.warp][axis],
            Special::Lane => row_of(|lane| lane as u32),
            Special::LaneMask { below, own, above } => {
                let [below, own, above] = [below, own, above].map(u32::from);
                row_of(|lane| below * ((1 << lane) - 1) + own * (1 << lane) + above * (!1 << lane))
            }
            Special::GroupSize(axis) => return Some(grid.shape.group_size[axis].into()),
            Special::Group(axis) => return Some(grid.presented_id(threads.group, axis).into()),
            Special::Groups(axis) => return Some(grid.presented.all_groups[axis].into()),
            Special::Warp => return Some(threads.warp as u64),
            // Lanes that have taken a branch together need not stay together, so here they form two halves.
            Special::ActiveLanes
                if grid.schedule != Schedule::Forward && threads.lanes != frames[0].lanes =>
            {
                let lower = threads
                    .lanes
                    .iter()
                    .take(threads.lanes.len() / 2)
                    .fold(0, |bits, lane| bits | 1 << lane);
                row_of(|lane| if lower >> lane & 1 == 1 { lower } else { threads.lanes.0 & !lower })
            }
            Special::ActiveLanes => return Some(threads.lanes.0.into()),
            Special::Clock(shift) => {
                // The clock counts the instructions of all groups.
                machine.storage.whole_device();
                return Some(machine.clock >> shift);
            }
            Special::DynamicSharedBytes => return Some(grid.shared[0].len as u64),
            Special::GridBarrier(shift) => return Some(grid.grid_barrier >> shift),
            Special::Constant(value) => return Some(value),
            Special::GlobalOffset(axis) => return Some(grid.global_offset[axis] as u64),
            Special::Dimensions => return Some(grid.dimensions.into()),
            Special::SubGroupWidth => return Some(grid.sub_group_width as u64),
        };
        match output.is_wide {
            true => {
                self.registers.write(output, &row_of(|lane| u64::from(row[lane])), threads.lanes)
            }
            _ if output.is_predicate => self.registers.set_row::<bool>(output, threads.lanes, &row),
            false => self.registers.write(output, &row, threads.lanes),
        }
        None
    }
}
