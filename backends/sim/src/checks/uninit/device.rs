//! What is undefined in device memory, which outlasts launches, and where it came from.

use coincide_core::backend::{Finding, FindingKind, Mark};
use rustc_hash::{FxHashMap, FxHashSet};

use super::shadow::Shadow;
use crate::checks::report::KernelSites;
use crate::checks::writers::Writers;
use crate::memory::Span;

pub const HELP: &str =
    "give it a value on every path; no memory or variable starts as zero, and nor does padding";

/// Beyond so many, an origin names its array and no longer its element.
const MAX_ORIGINS: usize = 1 << 14;

/// Where an undefined value was first picked up.
pub struct Origin {
    place: u32,
    what: String,
}

impl Origin {
    /// Words for a message that starts at `shown`, and a mark.
    pub fn describe(&self, places: &KernelSites, shown: &str) -> (String, Option<Mark>) {
        let place = places.get(self.place);
        let at =
            if place.shown == shown { String::new() } else { format!(" (at {})", place.shown) };
        (format!("{}{at}", self.what), place.mark(&self.what))
    }
}

#[derive(Default)]
pub struct Origins {
    all: Vec<Origin>,
    numbers: FxHashMap<(u32, Option<u64>), u32>,
}

impl Origins {
    /// The number, from 1, of the origin at `place`. A `detail` tells those at one place apart, and
    /// `describe` is told whether it may use that.
    pub fn number(
        &mut self,
        place: u32,
        detail: Option<u64>,
        describe: impl FnOnce(bool) -> String,
    ) -> u32 {
        let has_room = self.all.len() < MAX_ORIGINS || self.numbers.contains_key(&(place, detail));
        *self.numbers.entry((place, detail.filter(|_| has_room))).or_insert_with(|| {
            self.all.push(Origin { place, what: describe(has_room) });
            self.all.len() as u32
        })
    }

    pub fn get(&self, number: u32) -> Option<&Origin> {
        self.all.get((number as usize).checked_sub(1)?)
    }
}

#[derive(Default)]
pub struct Definedness {
    pub(super) allocations: Allocations,
    pub(super) origins: Origins,
}

#[derive(Default)]
pub struct Allocations(FxHashMap<u64, Shadow>);

impl Allocations {
    #[inline]
    pub fn of(&mut self, allocation: u64, bytes: usize) -> &mut Shadow {
        self.0.entry(allocation).or_insert_with(|| {
            let mut shadow = Shadow::default();
            shadow.reset(bytes);
            shadow
        })
    }
}

impl Definedness {
    pub fn of(&mut self, allocation: u64, bytes: usize) -> &mut Shadow {
        self.allocations.of(allocation, bytes)
    }

    pub fn forget(&mut self, allocation: u64) {
        self.allocations.0.remove(&allocation);
    }

    /// Makes `to`, which is all defined, like `from`.
    pub fn carry_over(&mut self, from: Span<'_>, to: Span<'_>) {
        let mut rest = from.range();
        while !rest.is_empty() {
            let (source, part) = (
                self.of(from.allocation, from.allocation_bytes),
                rest.start..rest.end.min(rest.start + (1 << 16)),
            );
            rest.start = part.end;
            let undefined: Vec<_> =
                source.undefined(part).map(|offset| (offset, source.get(offset, 1))).collect();
            let target = self.of(to.allocation, to.allocation_bytes);
            for (offset, taint) in undefined {
                target.set(offset - from.object.offset + to.object.offset, 1, taint);
            }
        }
    }

    /// A finding for each store that has put undefined bits in `span`, and one for any that none has.
    pub fn undefined_results(
        &mut self,
        span: Span<'_>,
        writers: &Writers,
        places: &KernelSites,
    ) -> Vec<Finding> {
        let shadow = self.allocations.of(span.allocation, span.allocation_bytes);
        let (mut findings, mut origins) = (Vec::new(), FxHashSet::default());
        for offset in shadow.undefined(span.range()) {
            let number = shadow.get(offset, 1).origin;
            if !origins.insert(number) {
                continue;
            }
            let (element, write) =
                (span.describe(offset), writers.last(span.allocation, offset, places));
            let (message, marks) = match (self.origins.get(number), write) {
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
                    let mut others = span.range().step_by(4);
                    let write =
                        others.find_map(|other| writers.last(span.allocation, other, places));
                    let mark =
                        write.and_then(|write| write.place.mark("other elements are written here"));
                    (format!("{element} is never written"), [mark, None])
                }
            };
            let finding = Finding::new(FindingKind::Uninitialized, message);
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
