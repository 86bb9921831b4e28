//! The checks that the screen and the exact run have in common, and that most launches do not need.

use coincide_core::backend::FindingKind;
use coincide_engine::machine::{Event, Threads};
use coincide_ptx::program::Site;

use crate::group_copies::GroupCopies;
use crate::non_finite::NonFinite;
use crate::pointers::Pointers;
use crate::report::Report;

/// Each check that has nothing to do is `None`.
pub struct SourceChecks {
    group_copies: Option<GroupCopies>,
    pointers: Option<Box<Pointers>>,
    pub non_finite: Option<Box<NonFinite>>,
}

impl SourceChecks {
    /// `None` if none of them has anything to do.
    pub fn new(
        report: &Report<'_>,
        non_finite: Option<NonFinite>,
        arguments_overlap: bool,
    ) -> Option<Self> {
        let kinds = [FindingKind::Race, FindingKind::BarrierDivergence, FindingKind::OutOfBounds];
        let has_copies = report.grid.program().kernel.has_group_copies
            && kinds.into_iter().any(|kind| report.is_on(kind));
        let pointers = Pointers::new(report, arguments_overlap);
        (has_copies || pointers.is_some() || non_finite.is_some()).then(|| Self {
            group_copies: has_copies.then(GroupCopies::default),
            pointers,
            non_finite: non_finite.map(Box::new),
        })
    }

    /// Whether they need to see the computations whose registers have these bits, before and after.
    #[inline]
    pub fn watches(&self, row_bits: u64) -> bool {
        self.pointers.as_ref().is_some_and(|it| it.watches(row_bits))
            || self.non_finite.as_ref().is_some_and(|it| it.watches(row_bits))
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
            Event::Block(_) | Event::Arrived { .. } => return,
            Event::Called(frame, function) => report.enter(frame.storage, function),
            _ => {}
        }
        if let Some(copies) = &mut self.group_copies {
            copies.see(report, site, threads, event);
        }
        if let Some(pointers) = &mut self.pointers {
            pointers.see(report, site, threads, event);
        }
        if let Some(non_finite) = &mut self.non_finite {
            non_finite.see(report, site, threads, event);
        }
    }
}
