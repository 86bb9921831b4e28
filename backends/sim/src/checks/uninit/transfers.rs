//! Undefined bits on their way between registers and memory.

use std::ops::Range;

use super::shadow::{Shadow, Taint};
use super::{Frame, UNSET_VARIABLE, Uninit};
use crate::checks::report::Report;
use crate::machine::{Accessed, FrameId, Threads};
use crate::memory::Home;
use crate::program::{Atomic, Op, Operation, Site};
use crate::registers::{LANES, Lanes, Reg, Registers};

/// Those of the atomic that is running, since its result may overwrite them.
#[derive(Default)]
pub struct AtomicOperands {
    taints: [Taint; LANES],
    values: [u64; LANES],
    /// The lanes that have any undefined bit in either operand. Only their `taints` count.
    undefined: Lanes,
}

impl Uninit<'_> {
    #[inline]
    fn shadow(&mut self, home: Home, group_slot: usize) -> Option<&mut Shadow> {
        Some(match home {
            Home::Device { allocation, bytes } => self.device.allocations.of(allocation, bytes),
            Home::Shared => &mut self.groups[group_slot].local,
            Home::Private(frame) => &mut self.frames[frame].private,
            Home::Parameters(frame) => &mut self.frames[frame].parameters,
            Home::KernelParameters => return None,
        })
    }

    pub(super) fn keep_operands(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        lanes: Lanes,
        atomic: &Atomic,
        registers: &Registers,
    ) {
        self.atomic.values = registers.values(atomic.operands[0]);
        let taints = &self.frames[self.frame].registers;
        self.atomic.undefined =
            Lanes(taints.lanes(atomic.operands[0]).0 | taints.lanes(atomic.operands[1]).0) & lanes;
        for lane in self.atomic.undefined.iter() {
            let [first, second] = atomic.operands.map(|reg| self.taint_of(report, site, reg, lane));
            self.atomic.taints[lane] = if first.bits != 0 { first } else { second };
        }
    }

    pub(super) fn access(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
    ) {
        match accessed.op {
            Some(Op::Load(_, targets)) => self.load(report, site, threads, accessed, targets),
            Some(Op::Store(_, values)) => self.store(report, site, threads, accessed, values),
            Some(Op::Atomic(_, atomic)) => self.update(report, site, threads, accessed, atomic),
            _ => {}
        }
    }

    /// Whether all the memory of an access is known to be defined. This is quick, and may say no where
    /// it is.
    #[inline]
    fn is_all_defined(&mut self, threads: Threads, accessed: &Accessed<'_>) -> bool {
        let Some(shadow) = self.shadow(accessed.object.home, threads.group_slot) else {
            return true;
        };
        match accessed.as_range(threads.lanes) {
            Some(range) => shadow.is_defined(range),
            None => threads.lanes.iter().all(|lane| shadow.is_whole_line(accessed.offset(lane))),
        }
    }

    fn load(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
        targets: &[Reg],
    ) {
        if self.is_all_defined(threads, accessed) {
            return;
        }
        let size = accessed.access.element.bytes();
        for (skip, &target) in (0..).step_by(size).zip(targets) {
            let Some(shadow) = self.shadow(accessed.object.home, threads.group_slot) else {
                return;
            };
            let is_open = |lane| shadow.get(accessed.offset(lane) + skip, size).bits != 0;
            let open = threads.lanes.such_that(is_open);
            for lane in open.iter() {
                let mut taint =
                    self.fetch(report, (site, threads.group_slot), accessed, lane, skip);
                taint.bits = accessed.access.element.extend(taint.bits);
                self.frames[self.frame].registers.set(target, lane, taint);
            }
        }
    }

    /// The taint of the element `skip` bytes into a lane's access, which is its origin if it has none.
    fn fetch(
        &mut self,
        report: &mut Report<'_>,
        (site, group_slot): (Site, usize),
        accessed: &Accessed<'_>,
        lane: usize,
        skip: usize,
    ) -> Taint {
        let (object, size) = (&accessed.object, accessed.access.element.bytes());
        let shadow = self.shadow(object.home, group_slot);
        let mut taint =
            shadow.map(|shadow| shadow.get(accessed.offset(lane) + skip, size)).unwrap_or_default();
        if taint.bits != 0 && taint.origin == 0 {
            let address = accessed.addresses[lane] + skip as u64;
            let detail = (!object.home.is_per_lane()).then_some(address);
            taint.origin = self.device.origins.number(report.place(site), detail, |is_detailed| {
                match (detail, is_detailed) {
                    (None, _) => UNSET_VARIABLE.into(),
                    (_, true) => {
                        format!("{}, which nothing has written", object.describe(address, size))
                    }
                    (_, false) => format!("a part of {} that nothing has written", object.title()),
                }
            });
        }
        taint
    }

    fn store(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
        values: &[Reg],
    ) {
        let (size, home) = (accessed.access.element.bytes(), accessed.object.home);
        let taints = &self.frames[self.frame].registers;
        if let Some(range) = accessed.as_range(threads.lanes)
            && values.iter().all(|&value| (taints.lanes(value) & threads.lanes).is_empty())
        {
            return self.shadow(home, threads.group_slot).map_or((), |shadow| shadow.define(range));
        }
        for (skip, &value) in (0..).step_by(size).zip(values) {
            if (self.frames[self.frame].registers.lanes(value) & threads.lanes).is_empty() {
                let Some(shadow) = self.shadow(home, threads.group_slot) else { return };
                let define =
                    |lane| shadow.set(accessed.offset(lane) + skip, size, Taint::default());
                threads.lanes.iter().for_each(define);
                continue;
            }
            for lane in accessed.order.of(threads.lanes) {
                let taint = self.taint_of(report, site, value, lane);
                let Some(shadow) = self.shadow(home, threads.group_slot) else { return };
                shadow.set(accessed.offset(lane) + skip, size, taint);
            }
        }
    }

    fn update(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
        atomic: &Atomic,
    ) {
        if self.atomic.undefined.is_empty() && self.is_all_defined(threads, accessed) {
            return;
        }
        for lane in accessed.order.of(threads.lanes) {
            let old = self.fetch(report, (site, threads.group_slot), accessed, lane, 0);
            let given = self.atomic.undefined.contains(lane).then_some(self.atomic.taints[lane]);
            let (given, value) = (given.unwrap_or_default(), self.atomic.values[lane]);
            if old.bits | given.bits == 0 {
                continue;
            }
            self.frames[self.frame].registers.set(atomic.old, lane, old);
            let bits = match atomic.operation {
                Operation::Exchange => given.bits,
                Operation::And => old.bits & value | given.bits,
                Operation::Or => old.bits & !value | given.bits,
                Operation::Xor => old.bits | given.bits,
                _ => u64::MAX,
            };
            let origin = if given.bits != 0 { given.origin } else { old.origin };
            if let Some(shadow) = self.shadow(accessed.object.home, threads.group_slot) {
                shadow.set(accessed.offset(lane), accessed.access.bytes(), Taint { bits, origin });
            }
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
        let start =
            |frame: &Frame, lane, range: &Range<usize>| lane * frame.parameter_stride + range.start;
        for (source, target) in sources.iter().zip(targets) {
            for lane in lanes.iter() {
                let (at, from_offset) = (start(to, lane, target), start(from, lane, source));
                to.parameters.copy(at, &from.parameters, from_offset, source.len());
            }
        }
    }
}
