//! Finds undefined values, by following them bit by bit through registers and memory. They come from memory
//! and variables that were never set, and from arithmetic whose result the language does not define.
//!
//! Copying such a value is not a fault. It is reported where it decides a branch or an address, is printed,
//! or ends up in a compared output. An undefined result is also reported when it reaches global memory. The
//! check does not follow what a branch on such a value leads to.

mod device;
mod exchanges;
mod frames;
mod hazards;
mod matrices;
mod origins;
mod rules;
mod shadow;
mod taint;
mod transfers;

use std::array::from_fn;

use coincide_core::backend::{CheckSet, FindingKind};
use coincide_engine::executable::{Calculation, HAS_HAZARD, MAY_HAVE_HAZARD};
use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::machine::{Event, Threads};
use coincide_engine::registers::Registers;
use coincide_ptx::program::{CompoundKind, End, Op, Reg, Rule, Site};

pub use device::Definedness;
pub use origins::Origins;
pub use shadow::Shadow;
pub use taint::{Shadowed, Taint, bits_of_bytes};

use crate::report::{Fault, Report};
use crate::slots::grown;
use frames::{Frame, Taints};
use rules::Computation;
use transfers::AtomicOperands;

const UNSET_VARIABLE: &str = "a variable that was never set";

#[derive(Default)]
pub struct Uninit {
    /// By group slot.
    groups: Vec<Group>,
    /// By storage, and which of them the running block has.
    frames: Vec<Frame>,
    frame: usize,
    /// The summary of that frame's registers. While it is 0, steps need no look.
    summary: u64,
    /// For trying instructions out.
    scratch: Registers,
    atomic: AtomicOperands,
    /// The bits of the kinds of hazard that are checked.
    hazards: u64,
    /// Whether global memory has a shadow, which it has only if unset values are reported.
    finds_unset: bool,
}

#[derive(Default)]
struct Group {
    local: Shadow,
    /// For each thread that waits in an exchange, what it has brought. Empty while all is defined.
    offers: Vec<Taint>,
}

/// An event that has to be followed lane by lane, with all that this takes.
struct Follower<'a, 'p> {
    state: &'a mut Uninit,
    origins: &'a mut Origins,
    report: &'a mut Report<'p>,
    site: Site,
    threads: Threads,
}

impl Uninit {
    /// `None` if `checks` have neither kind of undefined value.
    pub fn new(checks: CheckSet) -> Option<Self> {
        let possible = if checks.notes_possible_overflows { MAY_HAVE_HAZARD } else { 0 };
        let hazards =
            if checks.contains(FindingKind::Arithmetic) { HAS_HAZARD | possible } else { 0 };
        let finds_unset = checks.contains(FindingKind::Uninitialized);
        (finds_unset || hazards != 0).then(|| Self { hazards, finds_unset, ..Self::default() })
    }

    /// Whether a computation with these bits may use or make an undefined value.
    #[inline(always)]
    pub fn watches(&self, row_bits: u64) -> bool {
        (self.summary | self.hazards) & row_bits != 0
    }

    /// `device` is the shadow of global memory.
    #[inline(always)]
    pub fn see(
        &mut self,
        (device, origins): (&mut impl Shadowed, &mut Origins),
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        let is_plain = match *event {
            Event::Started => {
                let group = grown(&mut self.groups, threads.group_slot);
                group.offers.clear();
                return group.local.reset(report.grid.shared_bytes());
            }
            Event::Called(frame, function) => {
                return grown(&mut self.frames, frame.storage).reset(function);
            }
            Event::Entered(frame) => {
                (self.frame, self.summary) =
                    (frame.storage, self.frames[frame.storage].registers.summary);
                return;
            }
            Event::Passed { from, to } => return self.pass(threads.lanes, from, to),
            Event::Supplied(range) => {
                return self.frames[self.frame]
                    .parameters
                    .define_range(range.clone(), threads.lanes);
            }
            Event::Compute(calculation, _) => !self.watches(calculation.row_bits),
            // What follows from the junk that a bad load gives is no fault of its own.
            Event::Missed { .. } => {
                self.hazards = 0;
                true
            }
            Event::Step(op, _) => self.summary == 0 && !matches!(op, Op::Atomic(..)),
            Event::Access(accessed) => self.moves_only_defined_bits(device, threads, accessed),
            Event::End(End::Jump(_)) => true,
            Event::End(End::Exchange(..) | End::SubGroup(..)) => {
                self.summary == 0 && self.groups[threads.group_slot].offers.is_empty()
            }
            Event::End(_) | Event::Blended(..) => self.summary == 0,
            Event::Exchanged { .. } | Event::Gathered { .. } => false,
            _ => true,
        };
        if !is_plain {
            Follower { state: self, origins, report, site: *site, threads: *threads }
                .follow(device, *event);
        }
    }
}

impl Follower<'_, '_> {
    #[inline(never)]
    fn follow(&mut self, device: &mut dyn Shadowed, event: Event<'_>) {
        match event {
            Event::Compute(calculation, registers) => self.compute(calculation, registers),
            Event::Step(op, registers) => self.step(op, registers),
            Event::Access(accessed) => self.access(device, accessed),
            Event::End(end) => self.end(end),
            Event::Blended(part, whole) => {
                for lane in self.open_lanes(part).iter() {
                    let taint = Taint { bits: u64::MAX, ..self.taint_of(part, lane) };
                    self.registers().set(whole, lane, taint);
                }
            }
            Event::Exchanged { frame, exchange, partners, sources, .. } => {
                self.exchanged(frame, exchange, partners, sources);
            }
            Event::Gathered { members, .. } => self.gathered(members),
            _ => {}
        }
        self.state.summary = self.registers().summary;
    }

    /// The taints of the running frame's registers.
    #[inline]
    fn registers(&mut self) -> &mut Taints {
        &mut self.state.frames[self.state.frame].registers
    }

    /// Those of the threads in which `reg` has any undefined bit.
    #[inline]
    fn open_lanes(&self, reg: Reg) -> Lanes {
        self.state.frames[self.state.frame].registers.lanes(reg) & self.threads.lanes
    }

    /// A register's taint, with this site for its origin if it has none yet.
    fn taint_of(&mut self, reg: Reg, lane: usize) -> Taint {
        let mut taint = self.registers().get(reg, lane);
        if taint.bits != 0 && taint.origin == 0 {
            taint.origin = self
                .origins
                .number((self.report, self.site), (None, None), |_, _| UNSET_VARIABLE.into());
        }
        taint
    }

    #[inline]
    fn compute(&mut self, calculation: &Calculation, registers: &Registers) {
        let open = Lanes(
            calculation.inputs().iter().fold(0, |any, &input| any | self.open_lanes(input).0),
        );
        if !open.is_empty() {
            self.propagate(calculation, registers, open);
        }
        let defined = self.threads.lanes.without(open);
        self.registers().define(calculation.output(), defined);
        if let Some(hazard) = calculation.flow.hazard
            && calculation.row_bits & self.state.hazards != 0
        {
            self.check_hazard(hazard, calculation, registers, defined);
        }
    }

    #[cold]
    fn propagate(&mut self, calculation: &Calculation, registers: &Registers, lanes: Lanes) {
        let mut taints = [[Taint::default(); 4]; LANES];
        for lane in lanes.iter() {
            for (taint, &input) in taints[lane].iter_mut().zip(calculation.inputs()) {
                *taint = self.taint_of(input, lane);
            }
        }
        if self.state.scratch.rows() < registers.rows() {
            self.state.scratch = Registers::new(registers.rows());
        }
        let undefined = from_fn(|lane| taints[lane].map(|taint| taint.bits));
        let bits = Computation { calculation, registers, lanes, undefined }
            .result(&mut self.state.scratch);
        for lane in lanes.iter() {
            // The last is the one that a selection or a shift is steered by.
            let origin =
                taints[lane].iter().rfind(|taint| taint.bits != 0).map_or(0, |taint| taint.origin);
            let value = |input: usize| registers.get(calculation.inputs()[input], lane);
            let [first, second, third, _] = taints[lane];
            let taint = match (calculation.flow.rule, calculation.inputs()) {
                // A compare-and-swap loop compares two copies of a word, which is right whatever its unset bytes hold.
                (Rule::Equates, _)
                    if first.bits == second.bits
                        && !first.bits & calculation.flow.input.mask() != 0
                        && value(0) == value(1)
                        && self.origins.are_one_place([first.origin, second.origin]) =>
                {
                    Taint::default()
                }
                (Rule::Routes(_), [_, _, choice]) if choice.is_predicate && third.bits == 0 => {
                    Taint { bits: bits[lane], ..if value(2) != 0 { first } else { second } }
                }
                _ => Taint { bits: bits[lane], origin },
            };
            self.registers().set(calculation.output(), lane, taint);
        }
    }

    #[inline]
    fn step(&mut self, op: &Op, registers: &Registers) {
        if let Some(access) = op.access() {
            self.require(access.base, "an address");
        }
        if let Op::Compound(compound) = op {
            match &compound.kind {
                CompoundKind::Product(product) => return self.multiply(product, compound),
                CompoundKind::Remark(_) => return,
                _ => {}
            }
            compound.inputs.iter().for_each(|&input| self.require(input, "an address"));
        }
        if let Op::Atomic(_, atomic) = op {
            self.keep_operands(atomic, registers);
        }
        // A load that brings undefined bits says so when it has happened.
        let lanes = self.threads.lanes;
        op.writes().iter().for_each(|&output| self.registers().define(output, lanes));
    }

    #[inline]
    fn end(&mut self, end: &End) {
        let what = match end {
            End::Branch { predicate, .. } => return self.require(*predicate, "a branch"),
            End::Switch { .. } | End::Call(..) => "a branch",
            End::Barrier(..) => "a barrier",
            _ => "the choice of lanes",
        };
        end.decided_by().for_each(|reg| self.require(reg, what));
        match end {
            End::Exchange(exchange, _) => self.offer(exchange.inputs[0]),
            End::SubGroup(instruction, _) => self.offer(instruction.value),
            _ => {}
        }
        // A result with undefined bits says so when it arrives.
        let lanes = self.threads.lanes;
        end.writes().for_each(|output| self.registers().define(output, lanes));
    }

    /// Reports `reg` if it is undefined, since it decides `what`.
    #[inline]
    fn require(&mut self, reg: Reg, what: &str) {
        for lane in self.open_lanes(reg).iter() {
            if !self.report.has_had("undefined", self.site, self.site) {
                let taint = self.taint_of(reg, lane);
                self.report(lane, taint, what);
            }
        }
    }

    /// Reports that a `lane`'s value with this `taint` decides `what`.
    #[cold]
    fn report(&mut self, lane: usize, taint: Taint, what: &str) {
        let (source, kind) = (self.origins.get(taint.origin), self.origins.kind(taint.origin));
        // Thrust and CUB work on the unset items that fill up a tile, and then discard the results.
        let is_spare_item = source.is_some_and(|origin| origin.is_in_library)
            && self.report.is_in_library(self.site);
        if is_spare_item
            || !self.report.is_on(kind)
            || !self.report.is_first("undefined", self.site, self.site)
        {
            return;
        }
        let shown = self.report.show(self.site);
        let (origin, other) =
            source.map(|origin| origin.describe(&self.report.places, &shown)).unwrap_or_default();
        let (problem, help) =
            (&format!("{what} depends on {origin}"), source.map_or("", |origin| origin.help));
        let fault = Fault { kind, problem, action: "used", other, help };
        if let Some((found, source)) =
            self.report.add(self.site, self.threads.lane(lane), fault).zip(source)
        {
            (found.object, found.finding.has_source_names) =
                (source.object.clone(), source.has_source_names);
            // The operation is at fault, and so it is the line that a waiver names and that repeats share.
            if kind == FindingKind::Arithmetic {
                let marks = std::mem::take(&mut found.finding.marks);
                found.finding = found.finding.clone().with_marks(marks.into_iter().rev());
            }
        }
    }
}
