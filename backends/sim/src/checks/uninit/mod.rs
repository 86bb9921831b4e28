//! Finds uninitialised values, by following them bit by bit through registers and memory.
//!
//! Copying such a value is not a fault. It is reported where it decides a branch or an address, or
//! ends up in a compared output. The check does not follow what a branch on such a value leads to.

mod device;
mod exchanges;
mod rules;
mod shadow;
mod transfers;

use std::array::from_fn;

use coincide_core::backend::FindingKind;

pub use device::Definedness;

use super::grown;
use super::report::{Fault, Report};
use crate::arithmetic::{Semantics, Slots};
use crate::machine::{Event, Threads};
use crate::memory::lane_stride;
use crate::program::{End, Flow, Function, Op, Site};
use crate::registers::{LANES, Lanes, Reg, Registers};
use rules::Computation;
use shadow::{Shadow, Taint, Taints};
use transfers::AtomicOperands;

const UNSET_VARIABLE: &str = "a variable that was never set";

pub struct Uninit<'a> {
    device: &'a mut Definedness,
    /// By group slot.
    groups: Vec<Group>,
    /// By storage, and which of them the running block has.
    frames: Vec<Frame>,
    frame: usize,
    /// For trying instructions out.
    scratch: Registers,
    atomic: AtomicOperands,
}

#[derive(Default)]
struct Group {
    local: Shadow,
    /// For each thread that waits in an exchange, what it has brought. Empty while all is defined.
    offers: Vec<Taint>,
}

#[derive(Default)]
struct Frame {
    registers: Taints,
    private: Shadow,
    parameters: Shadow,
    parameter_stride: usize,
}

impl<'a> Uninit<'a> {
    pub fn new(device: &'a mut Definedness) -> Self {
        let (groups, frames, scratch, atomic) = Default::default();
        Self { device, groups, frames, frame: 0, scratch, atomic }
    }

    #[inline(always)]
    pub fn see(
        &mut self,
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        match *event {
            Event::Started => {
                grown(&mut self.groups, threads.group_slot).local.reset(report.grid.shared_bytes())
            }
            Event::Called(frame, function) => {
                grown(&mut self.frames, frame.storage).reset(function)
            }
            Event::Block { frame, .. } => self.frame = frame.storage,
            Event::Step(Op::Compute(semantics, slots, flow), registers) => {
                let taints = &mut self.frames[self.frame].registers;
                let any = slots
                    .padded_inputs()
                    .into_iter()
                    .fold(0, |any, input| any | taints.lanes(input).0);
                let open = Lanes(any) & threads.lanes;
                if !open.is_empty() {
                    self.compute(report, *site, open, (semantics, slots, *flow), registers);
                }
                self.frames[self.frame].registers.define(slots.output, threads.lanes.without(open));
            }
            Event::Step(op, registers) => self.step(report, *site, *threads, op, registers),
            Event::Access(accessed) => self.access(report, *site, *threads, accessed),
            Event::End(End::Jump(_)) => {}
            Event::End(end) => self.end(report, *site, *threads, end),
            Event::Exchanged { frame, exchange, partners, sources, .. } => {
                self.exchanged(report, (*site, *threads), (frame, exchange), partners, sources);
            }
            Event::Gathered { members, .. } => self.gathered(report, members),
            Event::Passed { from, to } => self.pass(threads.lanes, from, to),
            Event::Supplied(range) => {
                let Frame { parameters, parameter_stride, .. } = &mut self.frames[self.frame];
                let start = threads.first_lane() * *parameter_stride + range.start;
                parameters.fill(start..start + range.len(), true);
            }
            Event::Freed(Some(allocation)) => self.device.forget(allocation),
            _ => {}
        }
    }

    /// A register's taint, with this site for its origin if it has none yet.
    fn taint_of(&mut self, report: &mut Report<'_>, site: Site, reg: Reg, lane: usize) -> Taint {
        let mut taint = self.frames[self.frame].registers.get(reg, lane);
        if taint.bits != 0 && taint.origin == 0 {
            taint.origin =
                self.device.origins.number(report.place(site), None, |_| UNSET_VARIABLE.into());
        }
        taint
    }

    #[cold]
    fn compute(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        lanes: Lanes,
        (semantics, slots, flow): (&Semantics, &Slots, Flow),
        registers: &Registers,
    ) {
        let mut taints = [[Taint::default(); 4]; LANES];
        for lane in lanes.iter() {
            for (taint, &input) in taints[lane].iter_mut().zip(slots.inputs()) {
                *taint = self.taint_of(report, site, input, lane);
            }
        }
        if self.scratch.rows() < registers.rows() {
            self.scratch = Registers::new(registers.rows());
        }
        let undefined = from_fn(|lane| taints[lane].map(|taint| taint.bits));
        let computation = Computation { semantics, slots, flow, registers, lanes, undefined };
        let bits = computation.result(&mut self.scratch);
        for lane in lanes.iter() {
            // The last is the one that a selection or a shift is steered by.
            let origin =
                taints[lane].iter().rfind(|taint| taint.bits != 0).map_or(0, |taint| taint.origin);
            self.frames[self.frame].registers.set(
                slots.output,
                lane,
                Taint { bits: bits[lane], origin },
            );
        }
    }

    #[inline]
    fn step(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        op: &Op,
        registers: &Registers,
    ) {
        if let Op::Load(access, _) | Op::Store(access, _) | Op::Atomic(access, _) = op {
            self.require(report, site, threads, access.base, "an address");
        }
        if let Op::Atomic(_, atomic) = op {
            self.keep_operands(report, site, threads.lanes, atomic, registers);
        }
        // A load that brings undefined bits says so when it has happened.
        let taints = &mut self.frames[self.frame].registers;
        op.writes().iter().for_each(|&output| taints.define(output, threads.lanes));
    }

    fn end(&mut self, report: &mut Report<'_>, site: Site, threads: Threads, end: &End) {
        let what = match end {
            End::Branch { predicate, .. } => {
                return self.require(report, site, threads, *predicate, "a branch");
            }
            End::Switch { .. } | End::Call(..) => "a branch",
            End::Barrier(..) => "a barrier",
            _ => "the choice of lanes",
        };
        end.decided_by().for_each(|reg| self.require(report, site, threads, reg, what));
        match end {
            End::Exchange(exchange, _) => self.offer(report, site, threads, exchange.inputs[0]),
            End::SubGroup(instruction, _) => self.offer(report, site, threads, instruction.value),
            End::Barrier(barrier, _) => {
                let taints = &mut self.frames[self.frame].registers;
                barrier.reduction.inspect(|(_, slots)| taints.define(slots.output, threads.lanes));
            }
            _ => {}
        }
    }

    /// Reports `reg` if it is undefined, since it decides `what`.
    #[inline]
    fn require(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        reg: Reg,
        what: &str,
    ) {
        if let Some(lane) = (self.frames[self.frame].registers.lanes(reg) & threads.lanes).first()
            && report.is_first("uninitialized", site, site)
        {
            self.report(report, site, threads.lane(lane), reg, what);
        }
    }

    #[cold]
    fn report(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        thread: Threads,
        reg: Reg,
        what: &str,
    ) {
        let taint = self.taint_of(report, site, reg, thread.first_lane());
        let origin = self.device.origins.get(taint.origin).expect("it has just been given one");
        let (origin, other) = origin.describe(report.places, &report.show(site));
        let (kind, problem) = (FindingKind::Uninitialized, &format!("{what} depends on {origin}"));
        report.add(
            site,
            thread,
            Fault { kind, problem, action: "used", other, help: device::HELP },
        );
    }
}

impl Frame {
    fn reset(&mut self, function: &Function) {
        self.registers.reset(function);
        self.parameter_stride = lane_stride(function.parameter_bytes);
        self.private.reset(LANES * lane_stride(function.private_bytes));
        self.parameters.reset(LANES * self.parameter_stride);
    }
}
