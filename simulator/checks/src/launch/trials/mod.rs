//! Tries a launch in other shapes and under other schedules, before it really runs. Each trial starts from
//! the same memory, and leaves no trace in it.

mod probe;
mod schedules;
mod shapes;
mod unoptimised;

use coincide_core::backend::CheckSet;
use coincide_engine::machine::Grid;
use coincide_engine::memory::{Memory, Writes};

use crate::counters::Streams;
use crate::{
    Circumstances, Found, History, Launch, LaunchError, Progress, QueueState, Surroundings, Trials,
};

/// The launch that is tried, and what it runs on.
struct Bench<'a> {
    grid: &'a Grid,
    memory: &'a mut Memory,
    checks: CheckSet,
    circumstances: Circumstances<'a>,
}

/// What has come of a trial under the checks.
struct Checked {
    findings: Vec<Found>,
    history: History,
    /// It is `None` if the launch waits for ever, or has used the heap.
    writes: Result<Option<Writes>, LaunchError>,
}

impl Trials {
    /// What they find for `grid`, on a device with these `checks`.
    pub(crate) fn run(
        self,
        grid: &Grid,
        memory: &mut Memory,
        checks: CheckSet,
        circumstances: Circumstances<'_>,
    ) -> Vec<Found> {
        let is_whole =
            grid.groups == grid.shape.all_groups && grid.groups == grid.presented.all_groups;
        if self == Self::default() || !is_whole {
            return Vec::new();
        }
        let circumstances =
            Circumstances { may_be_raced: false, may_give_up: false, ..circumstances };
        let mut bench = Bench { grid, memory, checks, circumstances };
        // A launch that fails, or that waits for other work, gives nothing to compare with.
        let Some(own) = probe::run(grid.clone(), bench.memory, probe::Order::Usual, u64::MAX)
        else {
            return Vec::new();
        };
        let mut findings = bench.try_schedules(&own.writes, self.further_schedules);
        if self.varies_shapes {
            findings.extend(bench.try_shapes(&own));
        }
        findings
    }
}

impl Bench<'_> {
    /// Runs `grid` under those of the `wanted` checks that are on.
    fn check(&mut self, grid: Grid, wanted: &[coincide_core::backend::FindingKind]) -> Checked {
        let checks = wanted.iter().copied().filter(|&kind| self.checks.contains(kind)).collect();
        let mut checked = self.check_with(grid, History::new(checks));
        checked.findings.retain(|found| !found.finding.is_note);
        checked
    }

    /// Runs `grid` under the checks of a new `history`.
    fn check_with(&mut self, grid: Grid, mut history: History) -> Checked {
        let (mut queue, mut findings) = (QueueState::default(), Vec::new());
        let (streams, mut printed, mut waiting) = (Streams::default(), Vec::new(), Err(grid));
        self.memory.begin_trial();
        let has_finished = loop {
            let around = Surroundings {
                memory: self.memory,
                history: &mut history,
                queue: &mut queue,
                streams: &streams,
                findings: &mut findings,
                printed: &mut printed,
            };
            let progress = match waiting {
                Err(grid) => Launch::start(grid, around, self.circumstances),
                Ok(launch) => Launch::resume(launch, around, self.circumstances),
            };
            match progress {
                Ok(Progress::Suspended { launch, is_stuck: false }) => waiting = Ok(launch),
                ended => break ended.map(|progress| matches!(progress, Progress::Finished)),
            }
        };
        let writes = self.memory.end_trial();

        Checked {
            findings,
            history,
            writes: has_finished.map(|has_finished| writes.filter(|_| has_finished)),
        }
    }
}
