//! Undefined bits on their way between registers and memory.

use std::ops::Range;

use coincide_core::backend::FindingKind;
use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::machine::{Accessed, FrameId, Threads};
use coincide_engine::memory::{Home, Object, UNIT_BYTES};
use coincide_engine::registers::Registers;
use coincide_ptx::program::{Atomic, Op, Operation, Reg};
use coincide_ptx::types::Space;

use super::taint::{Shadowed, Taint};
use super::{Follower, UNSET_VARIABLE, Uninit, bits_of_bytes};
use crate::report::Report;

/// Those of the atomic that is running, since its result may overwrite them.
#[derive(Default)]
pub struct AtomicOperands {
    taints: [[Taint; 2]; LANES],
    values: [u64; LANES],
    /// The lanes that have any undefined bit in either operand. Only their `taints` count.
    undefined: Lanes,
}

impl Uninit {
    /// Memory that the host can reach has none, because the host's own writes would not reach that.
    #[inline(always)]
    fn has_shadow(&self, object: &Object) -> bool {
        !object.is_host_visible && (self.finds_unset || !matches!(object.home, Home::Device { .. }))
    }

    /// Handles an access if no undefined bit takes part in it, and says whether that was so.
    #[inline(always)]
    pub(super) fn moves_only_defined_bits(
        &mut self,
        device: &mut impl Shadowed,
        threads: &Threads,
        accessed: &Accessed<'_>,
    ) -> bool {
        #[inline(always)]
        fn handle(shadow: &mut impl Shadowed, is_store: bool, accessed: &Accessed<'_>) -> bool {
            if is_store {
                shadow.define(accessed);
            }
            is_store || shadow.is_defined(accessed)
        }
        let is_open = |&value: &Reg| {
            !(self.frames[self.frame].registers.lanes(value) & threads.lanes).is_empty()
        };
        let is_store = match accessed.op {
            Some(Op::Store(_, values)) if self.summary != 0 && values.iter().any(is_open) => {
                return false;
            }
            Some(Op::Atomic(..)) if !self.atomic.undefined.is_empty() => return false,
            Some(_) if !self.has_shadow(accessed.object) => return accessed.unwritten.is_none(),
            Some(op) => matches!(op, Op::Store(..)),
            // `printf` reads its arguments through generic addresses.
            None if accessed.access.space == Space::Generic && self.has_shadow(accessed.object) => {
                false
            }
            None => return true,
        };
        match accessed.object.home {
            Home::Device { .. } => handle(device, is_store, accessed),
            Home::Shared => handle(&mut self.groups[threads.group_slot].local, is_store, accessed),
            Home::Private(frame) => handle(&mut self.frames[frame].private, is_store, accessed),
            Home::Parameters(frame) => {
                handle(&mut self.frames[frame].parameters, is_store, accessed)
            }
            Home::KernelParameters => true,
        }
    }

    pub(super) fn pass(
        &mut self,
        lanes: Lanes,
        (from, sources): (FrameId, &[Range<usize>]),
        (to, targets): (FrameId, &[Range<usize>]),
    ) {
        let frames = self.frames.get_disjoint_mut([from.storage, to.storage]);
        let [from, to] = frames.expect("no frame calls itself");
        for (source, target) in sources.iter().zip(targets) {
            to.parameters.copy(target.start, &from.parameters, source.clone(), lanes);
        }
    }
}

impl Follower<'_, '_> {
    fn shadow<'s>(
        &'s mut self,
        device: &'s mut dyn Shadowed,
        accessed: &Accessed<'_>,
    ) -> &'s mut dyn Shadowed {
        match accessed.object.home {
            Home::Shared => &mut self.state.groups[self.threads.group_slot].local,
            Home::Private(frame) => &mut self.state.frames[frame].private,
            Home::Parameters(frame) => &mut self.state.frames[frame].parameters,
            _ => device,
        }
    }

    #[inline]
    pub(super) fn keep_operands(&mut self, atomic: &Atomic, registers: &Registers) {
        if matches!(atomic.operation, Operation::And | Operation::Or) {
            self.state.atomic.values = registers.values(atomic.operands[0]);
        }
        let undefined =
            Lanes(self.open_lanes(atomic.operands[0]).0 | self.open_lanes(atomic.operands[1]).0);
        self.state.atomic.undefined = undefined;
        for lane in undefined.iter() {
            self.state.atomic.taints[lane] = atomic.operands.map(|reg| self.taint_of(reg, lane));
        }
    }

    pub(super) fn access(&mut self, device: &mut dyn Shadowed, accessed: &Accessed<'_>) {
        match accessed.op {
            Some(Op::Load(_, targets)) => self.load(device, accessed, targets),
            Some(Op::Store(_, values)) => self.store(device, accessed, values),
            Some(Op::Atomic(_, atomic)) => self.update(device, accessed, atomic),
            _ => {
                let lane = self.threads.first_lane();
                let taint = self.fetch(device, accessed, lane, 0);
                if taint.bits != 0 {
                    self.report(lane, taint, "what it prints");
                }
            }
        }
    }

    fn load(&mut self, device: &mut dyn Shadowed, accessed: &Accessed<'_>, targets: &[Reg]) {
        let element = accessed.access.element;
        for (skip, &target) in (0..).step_by(element.bytes()).zip(targets) {
            for lane in self.threads.lanes.iter() {
                let taint = self.fetch(device, accessed, lane, skip);
                self.registers().set(
                    target,
                    lane,
                    Taint { bits: element.extend(taint.bits), ..taint },
                );
            }
        }
    }

    /// The taint of the element `skip` bytes into a lane's access, which is its origin if it has none.
    fn fetch(
        &mut self,
        device: &mut dyn Shadowed,
        accessed: &Accessed<'_>,
        lane: usize,
        skip: usize,
    ) -> Taint {
        let (object, size) = (accessed.object, accessed.access.element.bytes());
        let mut taint = match accessed.unwritten {
            Some(units) if units[skip / UNIT_BYTES].contains(lane) => {
                Taint { bits: bits_of_bytes((1 << size) - 1), origin: 0 }
            }
            None if self.state.has_shadow(object) => {
                self.shadow(device, accessed).get(accessed, lane, skip, size)
            }
            _ => Taint::default(),
        };
        if taint.bits != 0 && taint.origin == 0 {
            let address = accessed.hits.addresses[lane] + skip as u64;
            let is_named =
                !object.home.is_per_lane() || self.report.named(object, address).is_some();
            let describe = |report: &Report<'_>, is_detailed| match (is_named, is_detailed) {
                (true, true) => {
                    format!("{}, which nothing has written", report.describe(object, address, size))
                }
                _ if object.home.is_per_lane() => UNSET_VARIABLE.into(),
                _ => format!("a part of {} that nothing has written", object.title()),
            };
            let detail = is_named.then_some(address);
            taint.origin =
                self.origins.number((self.report, self.site), (detail, Some(object)), describe);
        }
        taint
    }

    fn store(&mut self, device: &mut dyn Shadowed, accessed: &Accessed<'_>, values: &[Reg]) {
        let size = accessed.access.element.bytes();
        for (skip, &value) in (0..).step_by(size).zip(values) {
            for lane in accessed.order.of(self.threads.lanes) {
                let taint = self.taint_of(value, lane);
                let taint = self.leave_in(accessed, (lane, skip), taint);
                if self.state.has_shadow(accessed.object) {
                    self.shadow(device, accessed).set(accessed, lane, skip, size, taint);
                } else if taint.is_within(size) {
                    let start = accessed.offset(lane) + skip;
                    device.note_unshadowed(accessed.object.home, start..start + size);
                }
            }
        }
    }

    /// What becomes of a `taint` that a lane writes `skip` bytes into its access. An undefined result is reported
    /// once it reaches global memory, since no optimiser makes up such a store.
    fn leave_in(
        &mut self,
        accessed: &Accessed<'_>,
        (lane, skip): (usize, usize),
        taint: Taint,
    ) -> Taint {
        let (object, size) = (accessed.object, accessed.access.element.bytes());
        if !taint.is_within(size)
            || !matches!(object.home, Home::Device { .. })
            || self.origins.kind(taint.origin) != FindingKind::Arithmetic
        {
            return taint;
        }
        if !self.report.has_had("undefined", self.site, self.site) {
            let element =
                self.report.describe(object, accessed.hits.addresses[lane] + skip as u64, size);
            self.report(lane, taint, &format!("what it stores in {element}"));
        }
        Taint::default()
    }

    fn update(&mut self, device: &mut dyn Shadowed, accessed: &Accessed<'_>, atomic: &Atomic) {
        for lane in accessed.order.of(self.threads.lanes) {
            let (old, operands) = (self.fetch(device, accessed, lane, 0), &self.state.atomic);
            let given = operands.undefined.contains(lane).then_some(operands.taints[lane]);
            let ([expected, given], value) = (given.unwrap_or_default(), operands.values[lane]);
            let given = self.leave_in(accessed, (lane, 0), given);
            let expected =
                if atomic.operation == Operation::CompareAndSwap { expected } else { given };
            if old.bits | expected.bits | given.bits == 0 {
                continue;
            }
            self.registers().set(atomic.old, lane, old);
            let bits = match atomic.operation {
                Operation::Exchange => given.bits,
                Operation::And => old.bits & value | given.bits,
                Operation::Or => old.bits & !value | given.bits,
                Operation::Xor => old.bits | given.bits,
                Operation::CompareAndSwap if expected.bits & !old.bits == 0 => {
                    if accessed.unchanged.contains(lane) { old.bits } else { given.bits }
                }
                _ => u64::MAX,
            };
            let origin = [given, old, expected]
                .into_iter()
                .find(|taint| taint.bits != 0)
                .map_or(0, |taint| taint.origin);
            if !self.state.has_shadow(accessed.object) {
                continue;
            }
            self.shadow(device, accessed).set(
                accessed,
                lane,
                0,
                accessed.hits.size,
                Taint { bits, origin },
            );
        }
    }
}
