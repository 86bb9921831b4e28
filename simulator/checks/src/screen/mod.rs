//! Screens the groups that one host thread runs on a draft. A screen reports nothing. It gives up at
//! anything that the exact checks might report, or that a draft cannot hold.

mod definedness;
mod races;

use coincide_core::backend::{FindingKind, Schedule};
use coincide_engine::draft::Draft;
use coincide_engine::lines::LINE_BYTES;
use coincide_engine::machine::{Event, Grid, Observer, Threads};
use coincide_engine::memory::Memory;
use coincide_engine::side_by_side::{self, Part};
use coincide_ptx::program::Site;
use rustc_hash::FxHashMap;

use crate::barriers::Barriers;
use crate::history::History;
use crate::queue_state::QueueState;
use crate::report::Report;
use crate::slots::grown;
use crate::uninit::{Origins, Uninit};
use crate::writers::{Run, StoreNumbers, WrittenLine, later_stamp};
use definedness::DraftDefinedness;
use races::RaceScreen;

/// Each check that is switched off is `None`.
pub struct Screen<'a> {
    report: Report<'a>,
    barriers: Option<Barriers>,
    races: Option<RaceScreen>,
    uninit: Option<Uninit>,
    definedness: DraftDefinedness<'a>,
    origins: Origins,
    stores: StoreNumbers,
    /// By the numbers of the draft's lines.
    writers: Vec<WrittenLine>,
}

impl<'a> Screen<'a> {
    /// `arrival` is that of the launch's queue.
    pub fn new(grid: &'a Grid, history: &'a History, arrival: Option<u32>) -> Self {
        let is_on = |kind| history.checks.contains(kind);
        Self {
            report: Report::new(grid, history.places.clone(), history.checks),
            barriers: is_on(FindingKind::BarrierDivergence).then(Barriers::default),
            races: is_on(FindingKind::Race).then(|| RaceScreen::new(grid.shared_bytes())),
            uninit: is_on(FindingKind::Uninitialized).then(Uninit::default),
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
    }

    #[inline(always)]
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>) {
        let (report, event) = (&mut self.report, &event);
        if let Some(uninit) = &mut self.uninit {
            uninit.see((&mut self.definedness, &mut self.origins), report, site, threads, event);
        }
        if let Some(races) = &mut self.races {
            races.see(threads, event);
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
            || self.races.as_ref().is_some_and(RaceScreen::may_have_race)
    }
}

/// What is left of a screen that has not given up.
pub struct Passed {
    writers: Vec<WrittenLine>,
    arrival: Option<(u64, u32)>,
}

/// Drops all that the commit does not need.
pub fn finish(parts: Vec<Part<Screen<'_>>>) -> Vec<Part<Passed>> {
    let finish = |Part { draft, observer, contended }: Part<Screen<'_>>| {
        let arrival = observer.stores.arrival;
        Part { draft, observer: Passed { writers: observer.writers, arrival }, contended }
    };
    parts.into_iter().map(finish).collect()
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

    let mut contended = FxHashMap::<_, WrittenLine>::default();
    for Part { draft, observer, contended: numbers } in &mut parts {
        for &number in numbers.iter() {
            let (line, Some(own)) = (draft.line(number), observer.writers.get_mut(number)) else {
                continue;
            };
            let merged = contended.entry((line.allocation, line.offset)).or_default();
            merged.merge(&std::mem::take(own), |first, second| {
                later_stamp(grid.schedule, first, second)
            });
        }
        commit_history(draft, std::mem::take(&mut observer.writers), history, memory);
    }
    for ((allocation, offset), merged) in contended {
        history.writers.of(allocation).touch(offset).append(merged);
    }
    side_by_side::commit(&parts, memory);
}

fn commit_history(
    draft: &Draft,
    writers: Vec<WrittenLine>,
    history: &mut History,
    memory: &Memory,
) {
    let follows_definedness = history.checks.contains(FindingKind::Uninitialized);
    for (line, written) in draft.lines().zip(writers).filter(|(line, _)| line.changed() != 0) {
        history.writers.of(line.allocation).touch(line.offset).append(written);
        if follows_definedness {
            let shadow = history.definedness.of(line.allocation, memory.size_of(line.allocation));
            shadow.define_line(line.offset, line.changed());
        }
    }
}
