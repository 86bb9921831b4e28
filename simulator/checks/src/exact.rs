//! The exact checks, which follow a launch whose groups run in turn, and say what is wrong with it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use coincide_core::backend::{CheckSet, FindingKind};
use coincide_engine::machine::{Event, Grid, Observer, Threads};
use coincide_engine::queues::Point;
use coincide_ptx::program::Site;

use crate::async_copies::AsyncCopies;
use crate::barriers::Barriers;
use crate::bounds;
use crate::cached_reads::CachedReads;
use crate::counters::Counters;
use crate::coverage::Trails;
use crate::hangs::Hangs;
use crate::history::History;
use crate::non_finite::NonFinite;
use crate::queue_state::QueueState;
use crate::queues::QueueCheck;
use crate::races::Races;
use crate::report::Report;
use crate::slices::SlicedLaunch;
use crate::source_checks::SourceChecks;
use crate::uninit::Uninit;
use crate::writers::StoreNumbers;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every launch of this process end soon, with what it has found so far.
pub fn interrupt() {
    IS_INTERRUPTED.store(true, Relaxed);
}

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Relaxed)
}

/// Each check that is switched off is `None`.
pub struct Checks<'p> {
    /// It holds the device's history only while the launch runs.
    pub history: History,
    pub report: Report<'p>,
    pub hangs: Hangs,
    pub counters: Option<Counters>,
    pub queues: Option<QueueCheck>,
    pub races: Option<Races>,
    pub sliced_launch: Option<SlicedLaunch>,
    pub stores: Option<StoreNumbers>,
    pub source: Option<SourceChecks>,
    cached_reads: Option<CachedReads>,
    barriers: Option<Barriers>,
    copies: AsyncCopies,
    trails: Trails,
    uninit: Option<Uninit>,
}

impl<'p> Checks<'p> {
    /// Those of the launch at `point`. If it `may_be_raced`, later work is checked against it.
    pub fn new(
        grid: &'p Grid,
        history: &History,
        queue: &mut QueueState,
        (point, may_be_raced): (&Point, bool),
        arguments_overlap: bool,
    ) -> Self {
        let (is_on, earlier) = (|kind| history.checks.contains(kind), queue.sliced_launch.take());
        let (sliced_launch, races) =
            is_on(FindingKind::Race).then(|| SlicedLaunch::enter(earlier, grid)).unzip();
        let report = Report::new(grid, history.places.clone(), history.checks);
        let stores = history.non_finite_stores(grid.program());
        let non_finite =
            stores.map(|stores| NonFinite::new(stores, history.checks.forbids_non_finite));
        let has_cached_reads =
            grid.program().kernel.reads_through_cache && is_on(FindingKind::Aliasing);
        Self {
            history: History::default(),
            source: SourceChecks::new(&report, non_finite, arguments_overlap),
            report,
            cached_reads: has_cached_reads.then(CachedReads::default),
            hangs: Hangs::default(),
            counters: None,
            queues: is_on(FindingKind::Race).then(|| QueueCheck::new(point.clone(), may_be_raced)),
            races,
            sliced_launch: sliced_launch.flatten(),
            stores: (history.checks != CheckSet::NONE)
                .then(|| StoreNumbers::new(grid, queue.arrival)),
            barriers: is_on(FindingKind::BarrierDivergence).then(Barriers::default),
            copies: AsyncCopies::default(),
            trails: Trails::default(),
            uninit: Uninit::new(history.checks),
        }
    }
}

impl Observer for Checks<'_> {
    #[inline(always)]
    fn watches(&self, row_bits: u64) -> bool {
        self.uninit.as_ref().is_some_and(|uninit| uninit.watches(row_bits))
            || self.watches_result(row_bits)
    }

    #[inline(always)]
    fn watches_result(&self, row_bits: u64) -> bool {
        self.source.as_ref().is_some_and(|source| source.watches(row_bits))
    }

    #[inline]
    fn gives_up(&self) -> bool {
        is_interrupted()
    }

    // Inlined, each check keeps only its arm for the event at hand.
    #[inline(always)]
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>) {
        let (report, history, event) = (&mut self.report, &mut self.history, &event);
        bounds::see(report, site, threads, event);
        if let Some(source) = &mut self.source {
            source.see(report, site, threads, event);
        }
        if let Some(cached_reads) = &mut self.cached_reads {
            cached_reads.see(report, site, threads, event);
        }
        if let Some(uninit) = &mut self.uninit {
            uninit.see(
                (&mut history.definedness, &mut history.origins),
                report,
                site,
                threads,
                event,
            );
        }
        if let Some(races) = &mut self.races {
            races.see(report, site, threads, event);
            self.copies.see(report, site, threads, event);
        }
        if let Some(barriers) = &mut self.barriers {
            barriers.see(report, site, threads, event);
        }
        self.hangs.see(report, site, threads, event);
        if let Some(queues) = &mut self.queues {
            queues.see((&history.uses, &history.writers), report, site, threads, event);
        }
        if let Some(stores) = &mut self.stores
            && let Some((accessed, stamp)) = stores.see(report, site, threads, event)
        {
            history.writers.write(accessed, stamp);
            if let Some(journal) = &mut history.journal {
                journal.note_store(accessed);
            }
        }
        if let Some(counters) = &mut self.counters {
            counters.see(threads, event);
        }
        if let Some(tallies) = &mut history.coverage {
            self.trails.see(tallies, threads, event);
        }
        if let Event::Freed(Some(allocation)) = *event {
            history.forget(allocation);
        }
    }
}
