//! Finds bytes that are used through two arguments, of which one is `restrict`, and are written through either.
//!
//! A kernel's promise holds for its whole launch. A function's holds for one call by one thread.

use coincide_core::backend::FindingKind;
use coincide_engine::lanes::Lanes;
use coincide_engine::machine::{Accessed, Grid, Threads};
use coincide_engine::memory::{Home, Memory, Object};
use coincide_ptx::program::{Function, Site};

use crate::report::{Fault, Report, verb};
use crate::slots::grown;
use crate::use_log::{Use, UseLog};

/// An argument of a call of a function that is not the kernel.
#[derive(Clone, Copy, PartialEq)]
pub struct Argument {
    pub storage: u32,
    pub call: u32,
    pub position: u8,
}

/// The way of each use is the position of its argument.
#[derive(Default)]
pub struct Promises {
    of_kernel: Option<UseLog<u8>>,
    /// By storage, with the lanes that are still in the call.
    of_calls: Vec<(Lanes, UseLog<u8>)>,
}

/// Whether a `restrict` argument of the launch points into the same memory as another of its arguments.
pub fn have_overlapping_arguments(grid: &Grid, memory: &Memory) -> bool {
    let (program, restricted) = (grid.program(), grid.program().functions[0].restrict_parameters);
    let object = |position: usize| {
        let bytes =
            grid.parameters[program.kernel.parameters[position].range.clone()].try_into().ok()?;
        memory.object_at(u64::from_le_bytes(bytes))
    };
    let overlap = |a: &Object, b: &Object| {
        a.home == b.home && a.offset < b.offset + b.len && b.offset < a.offset + a.len
    };
    let positions = || 0..program.kernel.parameters.len().min(u64::BITS as usize);
    positions().filter(|own| restricted >> own & 1 == 1).any(|own| {
        let mut others = positions().filter(|&other| other != own).filter_map(object);
        object(own).is_some_and(|own| others.any(|other| overlap(own, other)))
    })
}

impl Promises {
    pub fn new(arguments_overlap: bool) -> Self {
        Self { of_kernel: arguments_overlap.then(UseLog::default), of_calls: Vec::new() }
    }

    pub fn enter(&mut self, storage: usize, function: &Function, lanes: Lanes) {
        if function.restrict_parameters != 0 {
            let (inside, uses) = grown(&mut self.of_calls, storage);
            *inside = lanes;
            uses.clear();
        }
    }

    pub fn leave(&mut self, storage: usize, lanes: Lanes) {
        self.of_calls
            .get_mut(storage)
            .into_iter()
            .for_each(|(inside, _)| *inside = inside.without(lanes));
    }

    /// Checks an access through one of the kernel's arguments, through one of a call's, or through both.
    pub fn check(
        &mut self,
        report: &mut Report<'_>,
        (site, threads): (Site, Threads),
        accessed: &Accessed<'_>,
        (of_kernel, of_call): (Option<u8>, Option<Argument>),
    ) {
        if let (Some(position), Some(uses), Home::Device { .. }) =
            (of_kernel, &mut self.of_kernel, accessed.object.home)
        {
            let (kernel, own) = (
                &report.grid.program().functions[0],
                Use { way: position, direction: accessed.direction, site },
            );
            check(report, (threads, accessed), (kernel, false), own, uses);
        }
        if let Some(Argument { storage, position, .. }) = of_call
            && let Some(function) = report.function_in(storage as usize)
        {
            let ((inside, uses), own) = (
                &mut self.of_calls[storage as usize],
                Use { way: position, direction: accessed.direction, site },
            );
            check(
                report,
                (Threads { lanes: threads.lanes & *inside, ..threads }, accessed),
                (function, true),
                own,
                uses,
            );
        }
    }
}

fn check(
    report: &mut Report<'_>,
    (threads, accessed): (Threads, &Accessed<'_>),
    (function, is_per_lane): (&Function, bool),
    own: Use<u8>,
    uses: &mut UseLog<u8>,
) {
    let is_restrict = |position: u8| function.restrict_parameters >> position & 1 == 1;
    let clashes = |other: &Use<u8>| {
        other.way != own.way
            && (own.writes() || other.writes())
            && (is_restrict(own.way) || is_restrict(other.way))
    };
    let Some((lane, other)) = uses.add((threads, accessed), (own, is_per_lane), clashes) else {
        return;
    };
    if !report.is_first("restrict", own.site, other.site) {
        return;
    }
    let name = |position: u8| {
        function.source_parameters[usize::from(position)].as_ref().map_or("", |it| &it.name)
    };
    let (does, did, promised) = (
        verb(own.direction),
        verb(other.direction),
        if is_restrict(own.way) { own.way } else { other.way },
    );
    let problem = &format!(
        "it {} {} through `{}`, and that was {} through `{}` at {}, although `{}` is `restrict`",
        does.present,
        report.describe_lane(accessed, lane),
        name(own.way),
        did.participle,
        name(other.way),
        report.show(other.site),
        name(promised),
    );
    let fault = Fault {
        kind: FindingKind::Aliasing,
        problem,
        action: does.participle,
        other: report
            .mark(other.site, &format!("{} through `{}`", did.participle, name(other.way))),
        help: "pass separate memory, or take `restrict` off the arguments that may overlap",
    };
    report.add_at(
        own.site,
        threads.lane(lane),
        fault,
        (accessed.object, accessed.hits.addresses[lane]),
    );
}
