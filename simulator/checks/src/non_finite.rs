//! Says where a NaN or an infinity was made from finite values, if it is then stored in global memory.
//!
//! One that was loaded or written as a constant is taken to be meant, and so is whatever follows from it.

use coincide_core::backend::FindingKind;
use coincide_engine::executable::{Calculation, MAKES_FLOATS};
use coincide_engine::lanes::Lanes;
use coincide_engine::machine::{Accessed, Event, Threads};
use coincide_engine::memory::Home;
use coincide_engine::registers::Registers;
use coincide_ptx::program::{Op, Reg, Rule, Site};
use coincide_ptx::types::{Class, Format, Space, Type};

use crate::report::{Fault, Report};
use crate::tags::Tags;

/// Which stores are looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stores {
    /// Those of `f32` and `f64`. A screen can tell cheaply that none of them holds such a value.
    OfFloats,
    /// Those of any type.
    All,
}

/// The bits of the exponent of the floats in `ty`, if they have infinities.
fn exponent(ty: Type) -> Option<u64> {
    match (ty.class, ty.bits) {
        (Class::Float, 64) => Some(0x7ff << 52),
        (Class::Float | Class::Narrow(Format::Tensor), _) => Some(0xff << 23),
        (Class::Narrow(Format::Half), _) => Some(0x1f << 10),
        (Class::Narrow(Format::Brain), _) => Some(0xff << 7),
        _ => None,
    }
}

/// The lanes in which the first `bits` of `reg` hold an `element` that is not finite.
#[inline]
fn non_finite(registers: &Registers, reg: Reg, element: Type, bits: u32) -> Lanes {
    let Some(exponent) = exponent(element) else { return Lanes(0) };
    let (values, mut lanes) = (registers.values(reg), Lanes(0));
    for mask in (0..bits / element.bits).map(|place| exponent << (place * element.bits)) {
        lanes |= Lanes::of_row::<u64>(|lane| values[lane] & mask == mask);
    }
    lanes
}

/// Whether the event is a step that may store such a value of `f32` or `f64` in global memory.
#[inline(always)]
pub fn is_stored(threads: &Threads, event: &Event<'_>) -> bool {
    let Event::Step(op, registers) = *event else { return false };
    let (access, values) = match op {
        Op::Store(access, values) => (access, &values[..]),
        Op::Atomic(access, atomic) => (access, &atomic.operands[..1]),
        _ => return false,
    };
    let ty = access.element;
    ty.class == Class::Float
        && matches!(access.space, Space::Global | Space::Generic)
        && values
            .iter()
            .any(|&reg| !(non_finite(registers, reg, ty, ty.bits) & threads.lanes).is_empty())
}

#[derive(Clone, Copy, PartialEq)]
struct Birth {
    site: Site,
    was_nan: bool,
    /// The type that the value has now.
    element: Type,
}

pub struct NonFinite {
    tags: Tags<Birth>,
    stores: Stores,
    is_fault: bool,
    /// For the running computation, the tags of its inputs, and the lanes in which the input that it
    /// overwrites was not finite.
    inherited: Vec<(Lanes, Birth)>,
    overwritten: Lanes,
    /// Whether the launch has had a finding, or a store at which a screen would give up.
    pub has_seen_any: bool,
}

impl NonFinite {
    /// One whose findings are notes, unless it `is_fault`.
    pub fn new(stores: Stores, is_fault: bool) -> Self {
        let (tags, inherited, overwritten, has_seen_any) = Default::default();
        Self { tags, stores, is_fault, inherited, overwritten, has_seen_any }
    }

    #[inline]
    pub fn watches(&self, row_bits: u64) -> bool {
        row_bits & MAKES_FLOATS != 0 || self.tags.watches(row_bits)
    }

    #[inline(never)]
    pub fn see(
        &mut self,
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        match *event {
            Event::Compute(calculation, registers) if self.watches(calculation.row_bits) => {
                let input = calculation.flow.input;
                self.tags.of_inputs((calculation, registers), threads.lanes, |_, lanes, birth| {
                    self.inherited.push((lanes, *birth))
                });
                if calculation.inputs().contains(&calculation.output()) {
                    self.overwritten =
                        non_finite(registers, calculation.output(), input.element(), input.bits);
                }
            }
            Event::Computed(calculation, registers) if self.watches(calculation.row_bits) => {
                self.computed(*site, threads.lanes, calculation, registers);
            }
            Event::Access(accessed) if matches!(accessed.object.home, Home::Device { .. }) => {
                self.check(report, *site, *threads, accessed);
            }
            _ => {
                self.has_seen_any |= self.stores == Stores::OfFloats && is_stored(threads, event);
                self.tags.see(threads, event);
            }
        }
    }

    fn computed(
        &mut self,
        site: Site,
        lanes: Lanes,
        calculation: &Calculation,
        registers: &Registers,
    ) {
        let (flow, output) = (&calculation.flow, calculation.output());
        let is_kept = flow.makes_floats() || matches!(flow.rule, Rule::Copies | Rule::Routes(_));
        self.tags.clear(output, lanes);
        for (lanes, birth) in self.inherited.drain(..).filter(|_| is_kept && !output.is_predicate) {
            let element = if flow.makes_floats() { flow.output.element() } else { birth.element };
            let bits = flow.output.bits.min(8 * output.bytes() as u32);
            self.tags.set(
                output,
                lanes & non_finite(registers, output, element, bits),
                Birth { element, ..birth },
            );
        }
        let element = flow.output.element();
        let mut born = if flow.makes_floats() {
            lanes & non_finite(registers, output, element, flow.output.bits)
        } else {
            Lanes(0)
        };
        if born.is_empty() {
            return;
        }
        for &input in &calculation.inputs()[usize::from(flow.is_library_result)..] {
            let given = || non_finite(registers, input, flow.input.element(), flow.input.bits);
            born = born.without(if input == output { self.overwritten } else { given() });
        }
        let infinity = exponent(element).unwrap_or(0);
        let is_nan = |lane: usize| {
            let mut elements = (0..flow.output.bits)
                .step_by(element.bits as usize)
                .map(|shift| registers.get(output, lane) >> shift);
            elements.any(|bits| bits & element.mask() >> 1 > infinity)
        };
        for (was_nan, lanes) in born.by_key(is_nan) {
            self.tags.set(output, lanes, Birth { site, was_nan, element });
        }
    }

    fn check(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
    ) {
        let values = match accessed.op {
            _ if self.stores == Stores::OfFloats
                && accessed.access.element.class != Class::Float =>
            {
                return;
            }
            Some(Op::Store(_, values)) => &values[..],
            Some(Op::Atomic(_, atomic)) => &atomic.operands[1..],
            _ => return,
        };
        let size = accessed.access.element.bytes();
        for (skip, &value) in (0..).step_by(size).zip(values) {
            for (lanes, birth) in self.tags.get(value).of(threads.lanes) {
                if birth.element.bytes() > size || !report.is_first("non-finite", site, birth.site)
                {
                    continue;
                }
                let (lane, what) =
                    (lanes.ends()[0], if birth.was_nan { "a NaN" } else { "an infinity" });
                let address = accessed.hits.addresses[lane] + skip;
                let (element, at) =
                    (report.describe(accessed.object, address, size), report.show(birth.site));
                let fault = Fault {
                    kind: FindingKind::Arithmetic,
                    problem: &format!(
                        "what it stores in {element} is not finite; it began as {what} at {at}, made from finite values"
                    ),
                    action: "stored",
                    other: report.mark(birth.site, &format!("{what} is made here")),
                    help: "guard the division, or clamp the argument; if the value is meant, write it as a constant",
                };
                let found =
                    report.add_at(site, threads.lane(lane), fault, (accessed.object, address));
                found.into_iter().for_each(|found| found.finding.is_note = !self.is_fault);
                self.has_seen_any = true;
            }
        }
    }
}
