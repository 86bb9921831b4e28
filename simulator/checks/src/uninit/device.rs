//! What is undefined in device memory, which outlasts launches.

use std::ops::Range;

use coincide_core::backend::{Finding, FindingKind};
use coincide_engine::machine::Accessed;
use coincide_engine::memory::{AllocationId, Home, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::origins::Origins;
use super::shadow::Shadow;
use super::taint::{Shadowed, Taint};
use crate::places::KernelSites;
use crate::writers::Writers;

pub const HELP: &str =
    "give it a value on every path; no memory or variable starts as zero, and nor does padding";

/// A copy's undefined bytes are gathered for so many bytes at a time.
const COPIED_AT_ONCE: usize = 1 << 20;

#[derive(Default)]
pub struct Definedness {
    shadows: FxHashMap<AllocationId, Shadow>,
    /// How often kernels have stored undefined bits.
    pub undefined_stores: u64,
    /// Whether an allocation that has no shadow yet counts as defined.
    pub starts_defined: bool,
    /// If they are wanted, the bytes of the host's memory in which undefined bits have been stored.
    pub in_host_memory: Option<Vec<(AllocationId, Range<usize>)>>,
}

impl Shadowed for Definedness {
    fn note_unshadowed(&mut self, home: Home, bytes: Range<usize>) {
        if let (Some(all), Home::Device { allocation, .. }) = (&mut self.in_host_memory, home) {
            all.push((allocation, bytes));
        }
    }

    #[inline]
    fn is_defined(&mut self, accessed: &Accessed<'_>) -> bool {
        self.of_access(accessed).is_defined(accessed)
    }

    #[inline]
    fn define(&mut self, accessed: &Accessed<'_>) {
        self.of_access(accessed).define(accessed);
    }

    fn get(&mut self, accessed: &Accessed<'_>, lane: usize, skip: usize, size: usize) -> Taint {
        self.of_access(accessed).get(accessed, lane, skip, size)
    }

    fn set(
        &mut self,
        accessed: &Accessed<'_>,
        lane: usize,
        skip: usize,
        size: usize,
        taint: Taint,
    ) {
        self.undefined_stores += u64::from(taint.is_within(size));
        self.of_access(accessed).set(accessed, lane, skip, size, taint);
    }
}

impl Definedness {
    /// The shadow of an allocation of so many `bytes`.
    #[inline]
    pub fn of(&mut self, allocation: AllocationId, bytes: usize) -> &mut Shadow {
        self.shadows.entry(allocation).or_insert_with(|| {
            let mut shadow = Shadow::new(bytes);
            if self.starts_defined {
                shadow.fill(0..bytes, true);
            }
            shadow
        })
    }

    #[inline]
    fn of_access(&mut self, accessed: &Accessed<'_>) -> &mut Shadow {
        let Home::Device { allocation, bytes } = accessed.object.home else {
            unreachable!("other memory has shadows of its own");
        };
        self.of(allocation, bytes)
    }

    /// The shadow of an allocation, unless all of it is undefined.
    pub fn known(&self, allocation: AllocationId) -> Option<&Shadow> {
        self.shadows.get(&allocation)
    }

    pub fn forget(&mut self, allocation: AllocationId) {
        self.shadows.remove(&allocation);
    }

    /// Makes `to`, which is all defined, like `from`.
    pub fn carry_over(&mut self, from: &Span, to: &Span) {
        let moved = |offset: usize| offset - from.range.start + to.range.start;
        for start in from.range.clone().step_by(COPIED_AT_ONCE) {
            let source = self.of(from.allocation, from.allocation_bytes);
            let runs =
                Vec::from_iter(source.undefined(start..from.range.end.min(start + COPIED_AT_ONCE)));
            let detailed =
                runs.iter().flat_map(|run| source.details.known_parts(run.clone())).flatten();
            let taints = Vec::from_iter(detailed.map(|offset| (offset, source.taint(offset, 1))));
            let target = self.of(to.allocation, to.allocation_bytes);
            runs.into_iter().for_each(|run| target.fill(moved(run.start)..moved(run.end), false));
            taints
                .into_iter()
                .for_each(|(offset, taint)| target.set_taint(moved(offset), 1, taint));
        }
    }

    /// A finding for each store that has put undefined bits in `span`, and one for any that none has.
    pub fn undefined_results(
        &mut self,
        (span, padding): (&Span, &[bool]),
        all_origins: &Origins,
        (writers, places): (&Writers, &KernelSites),
    ) -> Vec<Finding> {
        let shadow = self.of(span.allocation, span.allocation_bytes);
        let (mut findings, mut origins) = (Vec::new(), FxHashSet::default());
        // Outside the known parts, no byte has an origin, and the first stands for the others.
        let samples = shadow.undefined(span.range.clone()).flat_map(|run| {
            let known = shadow.details.known_parts(run.clone());
            let is_data = move |offset: &usize| {
                (offset - span.range.start)
                    .checked_rem(padding.len())
                    .is_none_or(|byte| !padding[byte])
            };
            let first = move |mut part: Range<usize>| part.find(is_data);
            let end = run.end;
            first(run).into_iter().chain(
                known
                    .flat_map(move |part| part.clone().filter(is_data).chain(first(part.end..end))),
            )
        });
        for offset in samples {
            let number = shadow.taint(offset, 1).origin;
            if !origins.insert(number) {
                continue;
            }
            let (element, write) =
                (span.describe(offset), writers.last(span.allocation, offset, places));
            let (message, marks) = match (all_origins.get(number), write) {
                (Some(origin), Some(write)) => {
                    let (shown, kernel, who) =
                        (&write.place.shown, &write.place.kernel, &write.who);
                    let (what, mark) = origin.describe(places, shown);
                    let problem = format!("the result {element} depends on {what}");
                    (format!("{shown}: in `{kernel}`, {who}: {problem}"), [write.mark(), mark])
                }
                (Some(origin), None) => {
                    let (what, mark) = origin.describe(places, "");
                    (format!("the result {element} depends on {what}"), [mark, None])
                }
                (None, _) => {
                    let write = writers.first_within(span.allocation, span.range.clone(), places);
                    let mark =
                        write.and_then(|write| write.place.mark("other elements are written here"));
                    (format!("{element} is never written"), [mark, None])
                }
            };
            let mut finding = Finding::new(FindingKind::Uninitialized, message);
            finding.has_source_names =
                all_origins.get(number).is_some_and(|origin| origin.has_source_names);
            let finding = finding.with_marks(marks.into_iter().flatten()).with_help(HELP);
            if !findings.iter().any(|known: &Finding| {
                known
                    .marks
                    .iter()
                    .map(|mark| mark.line)
                    .eq(finding.marks.iter().map(|mark| mark.line))
            }) {
                findings.push(finding);
            }
        }
        findings
    }
}
