//! Screens the groups that one host thread runs on a draft. A screen reports nothing. It gives up at
//! anything that the exact checks might report, or that a draft cannot hold.

mod definedness;
mod races;

use std::ops::Range;

use coincide_core::backend::{FindingKind, Schedule};
use coincide_engine::lines::LINE_BYTES;
use coincide_engine::machine::{Event, Grid, Observer, Threads};
use coincide_engine::memory::{AllocationId, Memory};
use coincide_engine::side_by_side::{self, Part};
use coincide_ptx::program::Site;
use rustc_hash::FxHashMap;

use crate::async_copies::AsyncCopies;
use crate::barriers::Barriers;
use crate::bounds;
use crate::cached_reads::CachedRanges;
use crate::history::History;
use crate::non_finite::{self, NonFinite, Stores};
use crate::queue_state::QueueState;
use crate::report::Report;
use crate::slots::grown;
use crate::source_checks::SourceChecks;
use crate::uninit::{Origins, Uninit};
use crate::writers::{Run, StoreNumbers, Writers, WrittenLine, later_stamp};
use definedness::DraftDefinedness;
use races::RaceScreen;

/// Each check that is switched off is `None`.
pub struct Screen<'a> {
    report: Report<'a>,
    barriers: Option<Barriers>,
    copies: AsyncCopies,
    races: Option<RaceScreen>,
    uninit: Option<Uninit>,
    definedness: DraftDefinedness<'a>,
    origins: Origins,
    stores: StoreNumbers,
    source: Option<SourceChecks>,
    cached_reads: Option<CachedRanges>,
    /// Whether it gives up at a stored float that is not finite, and whether it has met one.
    watches_floats: bool,
    has_non_finite: bool,
    /// By the numbers of the draft's lines.
    writers: Vec<WrittenLine>,
}

impl<'a> Screen<'a> {
    /// `arrival` is that of the launch's queue.
    pub fn new(grid: &'a Grid, history: &'a History, arrival: Option<u32>) -> Self {
        let is_on = |kind| history.checks.contains(kind);
        let report = Report::new(grid, history.places.clone(), history.checks);
        let stores = history.non_finite_stores(grid.program());
        let non_finite = stores
            .filter(|&stores| stores == Stores::All)
            .map(|stores| NonFinite::new(stores, true));
        let has_cached_reads =
            grid.program().kernel.reads_through_cache && is_on(FindingKind::Aliasing);
        Self {
            source: SourceChecks::new(&report, non_finite, false),
            report,
            cached_reads: has_cached_reads.then(|| CachedRanges::new(grid)),
            watches_floats: stores == Some(Stores::OfFloats),
            has_non_finite: false,
            barriers: is_on(FindingKind::BarrierDivergence).then(Barriers::default),
            races: is_on(FindingKind::Race).then(|| RaceScreen::new(grid.shared_bytes())),
            copies: AsyncCopies::default(),
            uninit: Uninit::new(history.checks),
            definedness: DraftDefinedness::new(&history.definedness),
            origins: Origins::anonymous(),
            stores: StoreNumbers::new(grid, arrival),
            writers: Vec::new(),
        }
    }
}

impl Observer for Screen<'_> {
    #[inline(always)]
    fn watches(&self, row_bits: u64) -> bool {
        self.uninit.as_ref().is_some_and(|uninit| uninit.watches(row_bits))
            || self.watches_result(row_bits)
    }

    #[inline(always)]
    fn watches_result(&self, row_bits: u64) -> bool {
        self.source.as_ref().is_some_and(|source| source.watches(row_bits))
    }

    #[inline(always)]
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>) {
        let (report, event) = (&mut self.report, &event);
        bounds::see(report, site, threads, event);
        if let Some(source) = &mut self.source {
            source.see(report, site, threads, event);
        }
        if let Some(cached_reads) = &mut self.cached_reads {
            cached_reads.see(event);
        }
        if self.watches_floats && non_finite::is_stored(threads, event) {
            self.has_non_finite = true;
        }
        if let Some(uninit) = &mut self.uninit {
            uninit.see((&mut self.definedness, &mut self.origins), report, site, threads, event);
        }
        if let Some(races) = &mut self.races {
            races.see(threads, event);
            self.copies.see(report, site, threads, event);
        }
        if let Some(barriers) = &mut self.barriers {
            barriers.see(report, site, threads, event);
        }
        if let Some((accessed, stamp)) = self.stores.see(report, site, threads, event)
            && let Some(drafted) = &accessed.drafted
        {
            let writers = &mut self.writers;
            Run::for_each_of(
                &drafted.hits,
                accessed.order,
                stamp,
                #[inline(always)]
                |line, run| {
                    grown(writers, line / LINE_BYTES).write(run);
                },
            );
        }
    }

    #[inline]
    fn gives_up(&self) -> bool {
        !self.report.findings.is_empty()
            || self.definedness.is_spoilt
            || self.has_non_finite
            || self.races.as_ref().is_some_and(RaceScreen::may_have_race)
    }
}

/// What is left of a screen that has not given up.
pub struct Passed {
    writers: Vec<WrittenLine>,
    arrival: Option<(u64, u32)>,
    cached_reads: Vec<(AllocationId, Range<usize>)>,
}

/// Drops all that the commit does not need.
pub fn finish(parts: Vec<Part<Screen<'_>>>) -> Vec<Part<Passed>> {
    let finish = |Part { draft, observer, contended }: Part<Screen<'_>>| {
        let arrival = observer.stores.arrival;
        let cached_reads = observer.cached_reads.map(CachedRanges::into_ranges).unwrap_or_default();
        Part {
            draft,
            observer: Passed { writers: observer.writers, arrival, cached_reads },
            contended,
        }
    };
    let are_large = side_by_side::are_large(&parts);
    side_by_side::map_apart(parts, are_large, finish)
}

/// Whether any part has changed memory that a part may have read through a read-only cache.
pub fn may_have_stale_reads(parts: &[Part<Passed>]) -> bool {
    let mut ranges = parts.iter().flat_map(|part| &part.observer.cached_reads);
    ranges.any(|(allocation, range)| {
        parts.iter().any(|part| part.draft.has_changed(*allocation, range))
    })
}

/// Changes the device as if the groups had run in turn under the exact checks.
pub fn commit(
    grid: &Grid,
    mut parts: Vec<Part<Passed>>,
    memory: &mut Memory,
    (history, queue): (&mut History, &mut QueueState),
) {
    let arrivals = parts.iter().filter_map(|part| part.observer.arrival);
    let latest = if grid.schedule == Schedule::Reverse { arrivals.min() } else { arrivals.max() };
    queue.arrival = latest.map(|(_, place)| place).or(queue.arrival);

    let History { writers, definedness, checks, journal, .. } = history;
    if let Some(journal) = journal {
        let lines = parts.iter().flat_map(|part| part.draft.lines());
        for line in lines.filter(|line| line.changed() != 0) {
            journal.note_line(line.allocation, line.offset, line.changed());
        }
    }
    let written =
        Vec::from_iter(parts.iter_mut().map(|part| std::mem::take(&mut part.observer.writers)));
    let allocations = parts.iter().flat_map(|part| part.draft.allocations());
    let sizes = FxHashMap::from_iter(allocations.map(|id| (id, memory.size_of(id))));
    let mut jobs: Vec<Box<dyn FnOnce() + Send>> = vec![
        Box::new(|| side_by_side::commit(&parts, memory)),
        Box::new(|| commit_writers(grid.schedule, &parts, written, writers)),
    ];
    if checks.contains(FindingKind::Uninitialized) {
        jobs.push(Box::new(|| {
            for line in
                parts.iter().flat_map(|part| part.draft.lines()).filter(|line| line.changed() != 0)
            {
                definedness
                    .of(line.allocation, sizes[&line.allocation])
                    .define_line(line.offset, line.changed());
            }
        }));
    }
    let are_large = side_by_side::are_large(&parts);
    side_by_side::map_apart(jobs, are_large, |job| job());
    side_by_side::map_apart(parts, are_large, drop);
}

/// Notes the last writers of the lines that each part has `written`.
fn commit_writers(
    schedule: Schedule,
    parts: &[Part<Passed>],
    written: Vec<Vec<WrittenLine>>,
    writers: &mut Writers,
) {
    let mut contended = FxHashMap::<_, WrittenLine>::default();
    for (Part { draft, contended: numbers, .. }, mut lines) in parts.iter().zip(written) {
        for &number in numbers {
            let (line, Some(own)) = (draft.line(number), lines.get_mut(number)) else { continue };
            let merged = contended.entry((line.allocation, line.offset)).or_default();
            merged
                .merge(&std::mem::take(own), |first, second| later_stamp(schedule, first, second));
        }
        for (line, own) in draft.lines().zip(lines).filter(|(line, _)| line.changed() != 0) {
            writers.of(line.allocation).touch(line.offset).append(own);
        }
    }
    for ((allocation, offset), merged) in contended {
        writers.of(allocation).touch(offset).append(merged);
    }
}
