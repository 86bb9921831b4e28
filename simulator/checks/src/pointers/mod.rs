//! Follows each pointer from the variable, the member or the argument that it was made from, and holds its
//! accesses to what the source allows there.
//!
//! The program's remarks say where pointers start. A pointer that goes through global memory, or through
//! arithmetic that leaves it far from where it was, is followed no further.

mod dynamic_arrays;
mod extents;
mod restrict;
mod statements;

use coincide_core::backend::FindingKind;
use coincide_engine::executable::Calculation;
use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::machine::{Accessed, Event, Threads};
use coincide_engine::registers::Registers;
use coincide_ptx::program::{End, Reg, Remark, Rule, Site};

pub use restrict::have_overlapping_arguments;

use crate::report::Report;
use crate::slots::grown;
use crate::tags::{LaneTags, Tags};
use dynamic_arrays::DynamicArrays;
use extents::{Extents, Member, Variable};
use restrict::{Argument, Promises};

/// The furthest that one instruction moves a pointer.
const MAX_STEP: u64 = 1 << 32;

/// What a pointer was made from.
#[derive(Clone, Copy, Default, PartialEq)]
struct Provenance {
    variable: Option<Variable>,
    member: Option<Member>,
    kernel_argument: Option<u8>,
    argument: Option<Argument>,
    dynamic_array: Option<u8>,
}

#[derive(Default)]
pub struct Pointers {
    tags: Tags<Provenance>,
    /// By storage, the number of the call that has it.
    calls: Vec<u32>,
    call_count: u32,
    is_in_kernel: bool,
    /// The tags of the running computation's inputs, each with the value that its first lane has.
    inherited: Vec<(Lanes, Provenance, u64)>,
    /// Those of the address of the running access or remark.
    address: LaneTags<Provenance>,
    extents: Extents,
    promises: Promises,
    dynamic_arrays: DynamicArrays,
}

impl Pointers {
    /// `None` if the launch has nothing to check. Unless its `arguments_overlap`, they keep their promises.
    pub fn new(report: &Report<'_>, arguments_overlap: bool) -> Option<Box<Self>> {
        let (program, finds_aliasing) =
            (report.grid.program(), report.is_on(FindingKind::Aliasing));
        let has_extents =
            report.is_on(FindingKind::OutOfBounds) || report.is_on(FindingKind::Misaligned);
        let is_needed = program.has_debug_info && (has_extents || finds_aliasing)
            || finds_aliasing && program.dynamic_arrays.len() > 1;
        is_needed
            .then(|| Self { promises: Promises::new(arguments_overlap), ..Self::default() }.into())
    }

    #[inline]
    pub fn watches(&self, row_bits: u64) -> bool {
        self.tags.watches(row_bits)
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
            Event::Compute(calculation, registers) => {
                return self.compute(threads.lanes, calculation, registers);
            }
            Event::Computed(calculation, registers) => {
                return self.computed(threads.lanes, calculation, registers);
            }
            Event::Started => self.dynamic_arrays.reset(threads.group_slot),
            Event::Called(frame, function) => {
                self.call_count = self.call_count.wrapping_add(1);
                *grown(&mut self.calls, frame.storage) = self.call_count;
                self.promises.enter(frame.storage, function, threads.lanes);
            }
            Event::Entered(frame) => self.is_in_kernel = frame.calls == 0,
            Event::End(End::Return) => self.promises.leave(self.tags.frame(), threads.lanes),
            Event::Step(op, registers) if let Some((remark, inputs)) = op.remark() => {
                self.remark(report, (*site, *threads), remark, (inputs, registers));
            }
            Event::Step(op, _) if let Some(access) = op.access() => {
                self.address.copy(self.tags.get(access.base))
            }
            Event::Access(accessed) if accessed.op.is_some() => {
                self.access(report, *site, *threads, accessed)
            }
            _ => {}
        }
        self.tags.see(threads, event);
    }

    fn compute(&mut self, lanes: Lanes, calculation: &Calculation, registers: &Registers) {
        let moves_pointers = matches!(
            calculation.flow.rule,
            Rule::Copies | Rule::Carries | Rule::Routes(_) | Rule::Multiplies
        ) || calculation.inputs().len() == 1;
        if moves_pointers && !calculation.output().is_predicate {
            self.tags.of_inputs((calculation, registers), lanes, |reg, lanes, tag| {
                self.inherited.push((lanes, *tag, registers.get(reg, lanes.ends()[0])));
            });
        }
    }

    fn computed(&mut self, lanes: Lanes, calculation: &Calculation, registers: &Registers) {
        let output = calculation.output();
        self.tags.clear(output, lanes);
        for (lanes, tag, before) in self.inherited.drain(..) {
            let after = registers.get(output, lanes.ends()[0]);
            let has_changed_space =
                calculation.inputs().len() == 1 && after as u32 == before as u32;
            // Code that rounds an address down means to reach the bytes around it.
            let is_rounded = matches!(calculation.flow.rule, Rule::Routes(_)) && after < before;
            if has_changed_space || !is_rounded && after.abs_diff(before) < MAX_STEP.min(before / 2)
            {
                self.tags.set(output, lanes, tag);
            }
        }
    }

    fn remark(
        &mut self,
        report: &mut Report<'_>,
        (site, threads): (Site, Threads),
        remark: Remark,
        (inputs, registers): (&[Reg], &Registers),
    ) {
        let (pointer, storage) = (inputs[0], self.tags.frame());
        let (call, is_in_kernel) = (self.calls[storage], self.is_in_kernel);
        match remark {
            Remark::Variable { offset, bytes } => {
                let variable = Some(Variable { call, offset, bytes });
                self.tags.set(
                    pointer,
                    threads.lanes,
                    Provenance { variable, ..Provenance::default() },
                );
            }
            Remark::Member(index) => {
                let (program, starts) = (report.grid.program(), registers.values(inputs[1]));
                let is_uniform =
                    threads.lanes.iter().all(|lane| starts[lane] == starts[threads.first_lane()]);
                self.change((pointer, threads.lanes), is_uniform, |tag, lane| {
                    tag.member =
                        Some(Member { index, start: starts[lane] }.within(tag.member, program));
                });
            }
            Remark::Rebased | Remark::SteppedBack => {
                let (program, addresses) = (report.grid.program(), registers.values(pointer));
                if self.tags.get(pointer).of(threads.lanes).any(|(_, tag)| tag.member.is_some())
                    && (matches!(remark, Remark::Rebased) || self.extents.may_cast(program, site))
                {
                    self.change((pointer, threads.lanes), false, |tag, lane| {
                        tag.member.take_if(|member| member.is_left_at(addresses[lane], program));
                    });
                }
            }
            Remark::Argument(position) if is_in_kernel => {
                self.change((pointer, threads.lanes), true, |tag, _| {
                    tag.kernel_argument = Some(position)
                });
            }
            Remark::Argument(position) => {
                let argument = Some(Argument { storage: storage as u32, call, position });
                self.change((pointer, threads.lanes), true, |tag, _| tag.argument = argument);
            }
            Remark::DynamicArray(index) => self
                .change((pointer, threads.lanes), true, |tag, _| tag.dynamic_array = Some(index)),
            Remark::Aligned(alignment) => {
                extents::check_alignment(
                    report,
                    (site, threads),
                    registers.values(pointer),
                    alignment,
                );
            }
        }
    }

    /// Changes the tag that `pointer` has in each of `lanes`, or else a new one. If the change `is_uniform`, one
    /// lane stands for all that have its tag.
    fn change(
        &mut self,
        (pointer, lanes): (Reg, Lanes),
        is_uniform: bool,
        change: impl Fn(&mut Provenance, usize),
    ) {
        self.address.copy(self.tags.get(pointer));
        self.tags.clear(pointer, lanes);
        let untagged = self.address.of(lanes).fold(lanes, |rest, (own, _)| rest.without(own));
        for (lanes, tag) in self.address.of(lanes).chain([(untagged, &Provenance::default())]) {
            for lane in lanes.iter().take(if is_uniform { 1 } else { LANES }) {
                let mut tag = *tag;
                change(&mut tag, lane);
                self.tags.set(pointer, if is_uniform { lanes } else { Lanes::one(lane) }, tag);
            }
        }
    }

    fn access(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
    ) {
        for (lanes, tag) in self.address.of(threads.lanes) {
            let who = (site, Threads { lanes, ..threads });
            let is_in_variable =
                tag.variable.is_none_or(|it| it.check(report, who, accessed, &self.calls));
            if let Some(member) = tag.member.filter(|_| is_in_variable) {
                self.extents.check(report, who, accessed, member);
            }
            if !report.is_on(FindingKind::Aliasing) {
                continue;
            }
            let argument = tag.argument.filter(|it| self.calls[it.storage as usize] == it.call);
            if tag.kernel_argument.is_some() || argument.is_some() {
                self.promises.check(report, who, accessed, (tag.kernel_argument, argument));
            }
            if let Some(array) = tag.dynamic_array {
                self.dynamic_arrays.check(report, who, accessed, array);
            }
        }
    }
}
