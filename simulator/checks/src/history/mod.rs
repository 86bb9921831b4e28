//! What the checks remember about device memory between launches, and how copies and fills change it.

mod journal;

use coincide_core::backend::{CheckSet, Finding, FindingKind, Mark};
use coincide_engine::memory::{AllocationId, Span};
use coincide_engine::queues::Point;
use coincide_ptx::program::{Program, ProgramId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::non_finite::Stores;
use crate::places::KernelSites;
use crate::queues::{HostUse, Transfer, Uses};
use crate::uninit::{Definedness, Origins};
use crate::writers::Writers;
use crate::{Found, Tallies};
use journal::Journal;
pub use journal::{Footprint, Writer};

/// What the checks remember about one device.
#[derive(Default)]
pub struct History {
    pub(crate) checks: CheckSet,
    /// What each launch is tried with, before it runs.
    pub trials: Trials,
    /// What has run, if that is counted.
    pub coverage: Option<Box<Tallies>>,
    pub(crate) places: KernelSites,
    pub(crate) definedness: Definedness,
    pub(crate) origins: Origins,
    pub(crate) uses: Uses,
    pub(crate) writers: Writers,
    pub(crate) journal: Option<Box<Journal>>,
    /// The kernels that have stored a NaN or an infinity. Where that is only a note, one launch is enough.
    pub(crate) noted_non_finite: FxHashSet<ProgramId>,
    /// For each kernel, the instructions that trials of its unoptimised build may still run.
    pub(crate) trial_credit: FxHashMap<ProgramId, u64>,
}

/// Which trials each launch gets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Trials {
    /// Whether other shapes are tried.
    pub varies_shapes: bool,
    /// How many schedules are tried besides the launch's own.
    pub further_schedules: u32,
}

impl History {
    /// That of a new device, on which these `checks` are made.
    pub fn new(checks: CheckSet) -> Self {
        Self { checks, ..Self::default() }
    }

    /// The stores of a launch of `program` that are searched for NaNs and infinities, if any are.
    pub(crate) fn non_finite_stores(&self, program: &Program) -> Option<Stores> {
        let is_fault = self.checks.forbids_non_finite;
        let is_wanted = !program.expects_non_finite
            && (is_fault || !self.noted_non_finite.contains(&program.id));
        let stores =
            if is_fault || program.has_debug_info { Stores::All } else { Stores::OfFloats };
        (is_wanted && self.checks.contains(FindingKind::Arithmetic)).then_some(stores)
    }

    /// Collects what launches do to an allocation whose first line is at `address`, as long as later
    /// work may race with them.
    pub fn watch(&mut self, allocation: AllocationId, address: u64) {
        self.uses.watched.insert(allocation, address);
    }

    /// What has been collected since the last call.
    pub fn take_host_uses(&mut self) -> Vec<HostUse> {
        std::mem::take(&mut self.uses.host_uses)
    }

    /// Notes that an allocation has been freed.
    pub fn forget(&mut self, allocation: AllocationId) {
        self.definedness.forget(allocation);
        self.uses.forget(allocation);
        self.writers.forget(allocation);
    }

    /// Notes that the `transfer` at `point` uses `span`, and returns any race with another queue.
    /// If it `may_be_raced`, work that runs later is checked against it too.
    pub fn transfer(
        &mut self,
        (point, may_be_raced): (&Point, bool),
        span: &Span,
        transfer: Transfer,
    ) -> Option<Found> {
        let mut race = None;
        if self.checks.contains(FindingKind::Race) {
            race = self.uses.check_transfer(point, span, transfer, (&self.writers, &self.places));
            if may_be_raced {
                self.uses.add_transfer(point, span, transfer);
            }
        }
        match transfer {
            Transfer::Read => {}
            Transfer::Write => self.overwrite(span, true),
            Transfer::Allocate | Transfer::Free => {
                self.journal.iter_mut().for_each(|journal| journal.note_change(span));
                self.definedness.forget(span.allocation);
                self.writers.forget(span.allocation);
            }
        }
        race
    }

    /// Notes that the bytes of `span` no longer hold what any kernel wrote.
    pub fn overwrite(&mut self, span: &Span, is_defined: bool) {
        if self.checks.contains(FindingKind::Uninitialized) {
            self.definedness
                .of(span.allocation, span.allocation_bytes)
                .fill(span.range.clone(), is_defined);
        }
        self.writers.clear(span.allocation, span.range.clone());
        self.journal.iter_mut().for_each(|journal| journal.note_change(span));
    }

    /// Notes that `to` has just been overwritten with the bytes of `from`.
    pub fn carry_over(&mut self, from: &Span, to: &Span) {
        if self.checks.contains(FindingKind::Uninitialized) {
            self.definedness.carry_over(from, to);
        }
    }

    /// What is wrong if `span` holds a result. If that is made of structs, `padding` is for one of them.
    pub fn undefined_results(&mut self, span: &Span, padding: &[bool]) -> Vec<Finding> {
        if !self.checks.contains(FindingKind::Uninitialized) {
            return Vec::new();
        }
        self.definedness.undefined_results(
            (span, padding),
            &self.origins,
            (&self.writers, &self.places),
        )
    }

    /// Where a kernel has last written the start of `span`, and any atomic whose order mattered.
    pub fn last_write(&self, span: &Span) -> Vec<Mark> {
        let Some(write) = self.writers.last(span.allocation, span.range.start, &self.places) else {
            return Vec::new();
        };
        let arrival =
            write.arrival.as_ref().and_then(|at| at.mark("the order of execution matters here"));
        write.mark().into_iter().chain(arrival).collect()
    }
}
