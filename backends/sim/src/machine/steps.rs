//! Running the steps of one block.

use super::access::MemoryAccessor;
use super::frames::{Frame, Frames};
use super::progress::ACCESS_EFFORT;
use super::{Direction, Event, LaunchFailure, Machine, Observer, Pattern, Threads};
use crate::address::{self, Region};
use crate::arithmetic::atomic_sum;
use crate::limits::MAX_BAD_ACCESSES;
use crate::program::{Access, Atomic, Block, Object, Op, Operation, Order, Site, Special};
use crate::ptx::types::{Space, Type};
use crate::registers::{JUNK, LANES, Lanes, Reg, Registers, row_of};
use crate::vector::vectorised;

/// Some threads in one frame, with all that they can reach.
pub struct BlockRunner<'a, 'p, O> {
    pub registers: &'a mut Registers,
    pub accessor: MemoryAccessor<'a, 'p, O>,
}

/// What a block has done that matters to the threads around it.
#[derive(Default, Clone, Copy)]
pub struct BlockEffects {
    /// Whether it looks like a wait for memory to change.
    pub has_polled: bool,
    pub has_atomics: bool,
}

/// Evaluates `$body` with the constant `$name` as the size of an element of `$access`.
macro_rules! with_size {
    ($access:expr, $name:ident => $body:expr) => {
        match $access.element.bytes() {
            8 => with_size!(@ 8, $name, $body),
            4 => with_size!(@ 4, $name, $body),
            2 => with_size!(@ 2, $name, $body),
            _ => with_size!(@ 1, $name, $body),
        }
    };
    (@ $size:literal, $name:ident, $body:expr) => {{
        const $name: usize = $size;
        $body
    }};
}

impl<'a, 'p, O: Observer> BlockRunner<'a, 'p, O> {
    #[inline]
    pub fn new(
        machine: &'a mut Machine<'p, O>,
        shared: &'a mut [u8],
        stack: &'a mut Frames<'p>,
        frame: usize,
        threads: Threads,
    ) -> Self {
        let accessor =
            MemoryAccessor { machine, shared, frames: &mut stack.frames, frame, threads, op: None };
        Self { registers: &mut stack.registers[frame], accessor }
    }

    /// Runs the steps of `block`.
    #[inline]
    pub fn run(&mut self, block: &'p Block) -> Result<BlockEffects, Box<LaunchFailure>> {
        let (threads, mut effects) = (self.accessor.threads, BlockEffects::default());
        let Frame { id, call_site, .. } = self.accessor.frames[self.accessor.frame];
        let machine = &mut *self.accessor.machine;
        machine.clock += block.instructions;
        machine.progress.effort += 1 + block.instructions;
        let begun = Event::Block { frame: id, instructions: block.instructions };
        machine.observer.see(&block.end_site, &threads, begun);
        for step in &block.steps {
            let (machine, site) = (&mut *self.accessor.machine, step.site.or(&call_site));
            machine.observer.see(site, &threads, Event::Step(&step.op, self.registers));
            match &step.op {
                Op::Compute(semantics, slots, flow) => {
                    if flow.compares && machine.progress.is_watching() {
                        machine.progress.compares((step.site, id), threads, slots, self.registers);
                    }
                    semantics(self.registers, threads.lanes);
                }
                op => {
                    self.accessor.op = Some(op);
                    effects.has_polled |= self.step(*site, op);
                    effects.has_atomics |= op.is_strong();
                    if self.accessor.machine.bad_accesses > MAX_BAD_ACCESSES {
                        let problem =
                            format!("the launch made over {MAX_BAD_ACCESSES} bad accesses");
                        return Err(LaunchFailure::new(*site, threads, problem));
                    }
                }
            }
        }
        Ok(effects)
    }

    /// Returns whether the step was a poll.
    #[inline(never)]
    fn step(&mut self, site: Site, op: &Op) -> bool {
        let threads = self.accessor.threads;
        match op {
            Op::Compute(semantics, ..) => semantics(self.registers, threads.lanes),
            Op::Special(output, special) => self.special(*output, *special),
            Op::AddressOf(output, object, offset) => {
                let depth = self.accessor.frames[self.accessor.frame].depth;
                let start = match *object {
                    Object::Variable(index) => self.accessor.machine.grid.variables[index],
                    Object::Private => {
                        address::within(Space::Local, Region::Private(depth).start())
                    }
                    Object::CallParameters => Region::CallParameters(depth).start(),
                };
                self.registers.fill(*output, start.wrapping_add_signed(*offset), threads.lanes);
            }
            Op::Load(access, targets) => {
                with_size!(access, SIZE => self.load::<SIZE>(site, access, targets));
                return access.order != Order::Weak;
            }
            Op::Store(access, values) => {
                with_size!(access, SIZE => self.store::<SIZE>(site, access, values))
            }
            Op::Atomic(access, atomic) => {
                return !with_size!(access, SIZE => self.update::<SIZE>(site, access, atomic));
            }
            Op::Fence(_) => {
                self.accessor.machine.progress.effort +=
                    ACCESS_EFFORT * u64::from(threads.lanes.0.count_ones());
                return true;
            }
            Op::Sleep => return true,
        }
        false
    }

    fn special(&mut self, output: Reg, special: Special) {
        let (threads, grid) = (self.accessor.threads, self.accessor.machine.grid);
        let mut each = |value: &dyn Fn(usize) -> u32| {
            threads
                .lanes
                .iter()
                .for_each(|lane| self.registers.set(output, lane, value(lane).into()));
        };
        let common = match special {
            Special::Thread(0) if grid.shape.group_size[1..] == [1, 1] => {
                return self
                    .registers
                    .set_each(output, threads.lanes, |lane| threads.index(lane) as u64);
            }
            Special::Thread(axis) => {
                return each(&|lane| grid.shape.thread_id(threads.index(lane))[axis]);
            }
            Special::Lane => return each(&|lane| lane as u32),
            Special::LaneMask { below, own, above } => {
                let [below, own, above] = [below, own, above].map(u32::from);
                return each(&|lane| {
                    below * ((1 << lane) - 1) + own * (1 << lane) + above * (!1 << lane)
                });
            }
            Special::GroupSize(axis) => grid.shape.group_size[axis].into(),
            Special::Group(axis) => grid.presented_id(threads.group, axis).into(),
            Special::Groups(axis) => grid.presented.all_groups[axis].into(),
            Special::Warp => threads.warp as u64,
            Special::ActiveLanes => threads.lanes.0.into(),
            Special::Clock(shift) => self.accessor.machine.clock >> shift,
            Special::DynamicSharedBytes => grid.shared[0].1.len() as u64,
            Special::Constant(value) => value,
            Special::GlobalOffset(axis) => grid.global_offset[axis] as u64,
            Special::Dimensions => grid.dimensions.into(),
            Special::SubGroupWidth => grid.sub_group_width as u64,
        };
        self.registers.fill(output, common, threads.lanes);
    }

    #[inline]
    fn addresses(&self, access: &Access) -> [u64; LANES] {
        // The space's window, and the bits that an address keeps in it.
        let (window, kept) =
            (address::generic(access.space, 0), address::within(access.space, u64::MAX));
        let generic = |base: u64| window | base.wrapping_add_signed(access.offset) & kept;
        vectorised(
            #[inline(always)]
            || {
                if access.base.is_wide {
                    let bases = self.registers.row::<u64>(access.base);
                    row_of(|lane| generic(bases[lane]))
                } else {
                    let bases = self.registers.row::<u32>(access.base);
                    row_of(|lane| generic(bases[lane].into()))
                }
            },
        )
    }

    fn load<const SIZE: usize>(&mut self, site: Site, access: &Access, targets: &[Reg]) {
        let (addresses, element, registers) =
            (self.addresses(access), access.element, &mut *self.registers);
        let missed =
            self.accessor.visit(site, access, Direction::Read, &addresses, |hits, bytes| {
                let value = |offset: usize| element.extend(read(&bytes[offset..][..SIZE]));
                let first = hits.offset(hits.lanes.first().unwrap_or(0));
                match *targets {
                    [target] if hits.pattern == Pattern::Broadcast => {
                        registers.fill(target, value(first), hits.lanes)
                    }
                    [target] if hits.are_one_row() && SIZE == target.bytes() => {
                        registers
                            .bytes_mut(target)
                            .copy_from_slice(&bytes[first..][..LANES * SIZE]);
                    }
                    _ => {
                        for (skip, &target) in (0..).step_by(SIZE).zip(targets) {
                            registers.set_each(target, hits.lanes, |lane| {
                                value(hits.offset(lane) + skip)
                            });
                        }
                    }
                }
                Lanes(0)
            });
        // What a register held before would vary with the schedule.
        if !missed.is_empty() {
            let junk = u64::from_ne_bytes([JUNK; 8]);
            targets.iter().for_each(|&target| self.registers.fill(target, junk, missed));
        }
    }

    fn store<const SIZE: usize>(&mut self, site: Site, access: &Access, values: &[Reg]) {
        let (addresses, registers) = (self.addresses(access), &*self.registers);
        self.accessor.visit(site, access, Direction::Write, &addresses, |hits, bytes| {
            if let [value] = *values
                && hits.are_one_row()
                && SIZE == value.bytes()
            {
                let (old, new) = (
                    &mut bytes[hits.offset(0)..][..LANES * SIZE],
                    &registers.bytes(value)[..LANES * SIZE],
                );
                let element = |bytes: &[u8], lane: usize| read(&bytes[lane * SIZE..][..SIZE]);
                let changed = vectorised(
                    #[inline(always)]
                    || Lanes::of_row::<u32>(|lane| element(old, lane) != element(new, lane)),
                );
                old.copy_from_slice(new);
                return changed;
            }
            // Lanes that share an address share all of its elements, so the elements can take turns.
            let mut changed = Lanes(0);
            for (skip, &value) in (0..).step_by(SIZE).zip(values) {
                for lane in hits.order.of(hits.lanes) {
                    let bytes = &mut bytes[hits.offset(lane) + skip..][..SIZE];
                    let old = read(bytes);
                    write(bytes, registers.get(value, lane));
                    changed.0 |= u32::from(read(bytes) != old) << lane;
                }
            }
            changed
        });
    }

    /// Returns whether memory changed.
    fn update<const SIZE: usize>(&mut self, site: Site, access: &Access, atomic: &Atomic) -> bool {
        let (addresses, ty, mut has_changed) = (self.addresses(access), access.element, false);
        let registers = &mut *self.registers;
        self.accessor.visit(site, access, Direction::Update, &addresses, |hits, bytes| {
            let (is_global, mut changed) =
                (Region::of(hits.start).space() == Space::Global, Lanes(0));
            let ([first, second], mut olds) =
                (atomic.operands.map(|reg| registers.values(reg)), [0; LANES]);
            for lane in hits.order.of(hits.lanes) {
                let bytes = &mut bytes[hits.offset(lane)..][..SIZE];
                let old = read(bytes);
                let new = match ty.is_float() {
                    true => atomic_sum(ty.bits, is_global, old, first[lane]),
                    false => {
                        atomic.operation.apply(ty, old, [first[lane], second[lane]]) & ty.mask()
                    }
                };
                write(bytes, new);
                olds[lane] = old;
                changed.0 |= u32::from(new != old) << lane;
            }
            registers.set_each(atomic.old, hits.lanes, |lane| olds[lane]);
            has_changed |= !changed.is_empty();
            changed
        });
        has_changed
    }
}

impl Operation {
    /// The integer that takes the place of `old`.
    #[inline]
    pub(super) fn apply(self, ty: Type, old: u64, [first, second]: [u64; 2]) -> u64 {
        let (current, given) = (ty.value(old), ty.value(first));
        match self {
            Self::Add => old.wrapping_add(first),
            Self::And => old & first,
            Self::Or => old | first,
            Self::Xor => old ^ first,
            Self::Min => current.min(given) as u64,
            Self::Max => current.max(given) as u64,
            Self::Increment if current >= given => 0,
            Self::Increment => old + 1,
            Self::Decrement if current == 0 || current > given => first,
            Self::Decrement => old - 1,
            Self::Exchange => first,
            Self::CompareAndSwap if current == given => second,
            Self::CompareAndSwap => old,
        }
    }
}

/// At most eight bytes, as a little-endian number.
#[inline]
pub fn read(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

#[inline]
pub fn write(bytes: &mut [u8], value: u64) {
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
}
