//! Tries a launch in other shapes and under other schedules, before it really runs. Each trial starts from
//! the same memory, and leaves no trace in it.

mod probe;
mod schedules;
mod shapes;
mod unoptimised;

use coincide_core::backend::{CheckSet, FindingKind};
use coincide_engine::machine::Grid;
use coincide_engine::memory::{Memory, Writes};

use crate::counters::Streams;
use crate::{
    Circumstances, Footprint, Found, History, Launch, LaunchError, Progress, QueueState,
    Surroundings, Trials,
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

/// What a launch would do to memory.
pub struct Tried {
    /// The bytes that it would leave.
    pub writes: Writes,
    /// Which of them it would write.
    pub footprint: Footprint,
    /// It knows which of those would be undefined, if all were defined before.
    pub history: History,
}

impl Launch {
    /// Runs `grid` and leaves no trace. Returns `None` if it fails, waits for other work or reaches its limit.
    pub fn try_out(
        grid: Grid,
        around: &mut Surroundings<'_>,
        circumstances: Circumstances<'_>,
    ) -> Option<Tried> {
        let checks = CheckSet::from_iter([FindingKind::Uninitialized]);
        let mut own = History { places: around.history.places.clone(), ..History::new(checks) };
        own.definedness.starts_defined = true;
        own.keep_journal();
        let circumstances =
            Circumstances { may_be_raced: false, may_give_up: false, ..circumstances };
        let mut bench = Bench { grid: &grid, memory: around.memory, checks, circumstances };
        let Checked { mut history, writes, .. } = bench.check_with(grid.clone(), own);
        Some(Tried { writes: writes.ok()??, footprint: history.take_footprint(), history })
    }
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
    fn check(&mut self, grid: Grid, wanted: &[FindingKind]) -> Checked {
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
