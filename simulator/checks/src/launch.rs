//! Runs one launch under the checks: screened on several host threads if that shows it to be sound,
//! and otherwise in turn.

mod trials;

pub use trials::Tried;

use std::mem;
use std::time::Instant;

use coincide_core::backend::{CheckSet, FindingKind};
use coincide_engine::machine::{Cause, Grid, InTurn, LaunchFailure, Outcome, Unobserved};
use coincide_engine::memory::Memory;
use coincide_engine::queues::Point;
use coincide_engine::side_by_side::{self, Options};
use self_cell::self_cell;

use crate::Found;
use crate::counters::Streams;
use crate::exact::Checks;
use crate::history::History;
use crate::queue_state::QueueState;
use crate::races::TooManySynchronisations;
use crate::{grid_barrier, pointers, screen};

/// A launch that runs in turn under the exact checks.
type Exact<'p> = InTurn<'p, Checks<'p>>;

self_cell!(
    struct Running {
        owner: Grid,
        #[not_covariant]
        dependent: Exact,
    }
);

/// A launch that has been started, and has had to wait.
pub struct Launch {
    running: Running,
    start: Instant,
    /// What its trials have found. That is reported last, since its own run may have the same faults.
    tried: Vec<Found>,
}

/// All that a launch reads and changes.
pub struct Surroundings<'a> {
    /// The device's memory.
    pub memory: &'a mut Memory,
    /// What the checks remember of it.
    pub history: &'a mut History,
    /// The state of the launch's queue.
    pub queue: &'a mut QueueState,
    /// Whoever wants its counts.
    pub streams: &'a Streams,
    /// Receives what is found.
    pub findings: &'a mut Vec<Found>,
    /// Receives what it prints.
    pub printed: &'a mut Vec<u8>,
}

impl Surroundings<'_> {
    /// The same, for a shorter time.
    pub fn reborrow(&mut self) -> Surroundings<'_> {
        let Self { memory, history, queue, streams, findings, printed } = self;
        Surroundings { memory, history, queue, streams, findings, printed }
    }
}

/// How a launch stands to the device's other work.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    /// Its place in its queue.
    pub point: &'a Point,
    /// Whether any work that runs later may not be ordered after it.
    pub may_be_raced: bool,
    /// Whether nothing else can end a wait of its threads, so that an endless one is a hang.
    pub may_give_up: bool,
    /// The most host threads that it may use.
    pub threads: usize,
}

/// How far a launch has come.
pub enum Progress {
    /// All its threads have ended.
    Finished,
    /// It waits for other work, and must be resumed.
    Suspended {
        /// The launch.
        launch: Launch,
        /// Whether it has made no progress for so long that only other work can still help it.
        is_stuck: bool,
    },
}

/// Why a launch has ended early.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// The kernel stopped itself with a trap.
    #[error("{0}")]
    Trapped(String),
    /// One of its assertions has failed.
    #[error("{0}")]
    Asserted(String),
    /// Anything else that a GPU would abort on, or a limit of the simulator.
    #[error("{0}")]
    Aborted(String),
    /// The kernel with this name hangs.
    #[error("`{0}` cannot finish")]
    Endless(String),
    /// The kernel has reached arithmetic in `f64`.
    #[error("the kernel needs f64, and the device has none")]
    NoDoubles,
}

impl From<TooManySynchronisations> for LaunchError {
    fn from(limit: TooManySynchronisations) -> Self {
        Self::Aborted(limit.to_string())
    }
}

impl Launch {
    /// Runs `grid` until it has finished, fails or waits.
    pub fn start(
        mut grid: Grid,
        mut around: Surroundings<'_>,
        circumstances: Circumstances<'_>,
    ) -> Result<Progress, LaunchError> {
        let History { trials, checks, coverage, .. } = &mut *around.history;
        let mut tried = trials.run(&grid, around.memory, *checks, circumstances);
        coverage.iter_mut().for_each(|tallies| tallies.add_launch(&grid));
        let (counters, start) = (around.streams.counters(), Instant::now());
        let arguments_overlap = around.history.checks.contains(FindingKind::Aliasing)
            && pointers::have_overlapping_arguments(&grid, around.memory);
        if grid.is_cooperative {
            let made = grid_barrier::create(around.memory, around.history);
            grid.grid_barrier = made.map_err(|error| LaunchError::Aborted(error.to_string()))?;
        } else if counters.is_none()
            && around.history.coverage.is_none()
            && !arguments_overlap
            && passes_screening(&grid, &mut around, circumstances)
        {
            around.findings.append(&mut tried);
            return Ok(Progress::Finished);
        }
        let running = Running::new(grid, |grid| {
            let place = (circumstances.point, circumstances.may_be_raced);
            let mut checks =
                Checks::new(grid, around.history, around.queue, place, arguments_overlap);
            checks.counters = counters;
            InTurn::new(grid, checks)
        });
        let (origins, stores) =
            (around.history.origins.count(), around.history.definedness.undefined_stores);
        let progress = Self { running, start, tried }.resume(around.reborrow(), circumstances);
        let history = around.history;
        // Origins are limited, and a launch that could have been screened must use up none either.
        if matches!(progress, Ok(Progress::Finished))
            && stores == history.definedness.undefined_stores
        {
            history.origins.truncate(origins);
        }
        progress
    }

    /// Tells it that other work has ended, and may have written what it waits for.
    pub fn wake(&mut self) {
        self.running.with_dependent_mut(|_, launch| launch.wake());
    }

    /// Goes on until it has finished, fails or waits again.
    pub fn resume(
        mut self,
        around: Surroundings<'_>,
        Circumstances { may_give_up, .. }: Circumstances<'_>,
    ) -> Result<Progress, LaunchError> {
        let Surroundings { memory, history, queue, streams, findings, printed } = around;
        let outcome = self.running.with_dependent_mut(|grid, launch| {
            let checks = launch.observer();
            checks.queues.iter_mut().for_each(|queues| queues.resume(&history.uses));
            mem::swap(&mut checks.history, history);
            let outcome = launch.resume(memory, may_give_up);
            let checks = launch.observer();
            mem::swap(&mut checks.history, history);

            let outcome = outcome.map_err(|failure| explain(checks, &failure));
            checks.races.iter_mut().for_each(|races| races.settle(&mut checks.report));
            findings.append(&mut checks.report.findings);
            let non_finite = checks.source.as_ref().and_then(|source| source.non_finite.as_ref());
            if non_finite.is_some_and(|it| it.has_seen_any) {
                history.noted_non_finite.insert(grid.program().id);
            }
            if let Some(queues) = &mut checks.queues {
                findings.extend(queues.pause(&mut history.uses, &grid.name));
            }
            if matches!(outcome, Ok(Outcome::Suspended { .. })) {
                return outcome;
            }
            checks
                .counters
                .take()
                .into_iter()
                .for_each(|counts| streams.publish(self.start, counts));
            findings.append(&mut self.tried);
            grid_barrier::destroy(memory, history, grid.grid_barrier);
            let limit = leave(checks, queue, outcome.is_ok());
            printed.extend(launch.printed());
            outcome.and_then(|outcome| Ok(limit.map(|()| outcome)?))
        });
        Ok(match outcome? {
            Outcome::Finished => Progress::Finished,
            Outcome::Suspended { is_stuck } => Progress::Suspended { launch: self, is_stuck },
        })
    }
}

/// Runs the whole launch and commits it, if screening shows that there is nothing to find in it.
fn passes_screening(
    grid: &Grid,
    around: &mut Surroundings<'_>,
    circumstances: Circumstances<'_>,
) -> bool {
    let Circumstances { point, may_be_raced, may_give_up, threads } = circumstances;
    let Surroundings { memory, history, queue, .. } = around;
    let (finds_races, threads) =
        (history.checks.contains(FindingKind::Race), side_by_side::threads_for(grid, threads));
    // Only the exact race check is slow enough to make a draft worth its cost on one thread. It is
    // also the only one that can carry its records from one slice to the next.
    let is_slice = grid.groups != grid.shape.all_groups;
    if threads < if finds_races { 1 } else { 2 } || finds_races && is_slice {
        return false;
    }
    let is_contested = finds_races && history.uses.are_any_unordered(point);
    let options = Options {
        threads,
        is_checked: history.checks != CheckSet::NONE,
        tries_one_thread: finds_races,
        records_all_reads: is_contested || finds_races && may_be_raced,
        is_alone: may_give_up,
    };
    if history.checks == CheckSet::NONE {
        let Some(parts) = side_by_side::run(grid, memory, options, || Unobserved) else {
            return false;
        };
        side_by_side::commit(&parts, memory);
        return true;
    }
    let screened = side_by_side::run(grid, memory, options, || {
        screen::Screen::new(grid, history, queue.arrival)
    });
    let Some(parts) = screened.map(screen::finish) else { return false };
    let drafts = || parts.iter().map(|part| &part.draft);
    if screen::may_have_stale_reads(&parts)
        || is_contested && drafts().any(|draft| history.uses.race_with(point, draft))
    {
        return false;
    }
    if finds_races && may_be_raced {
        history.uses.add_launch(
            point,
            &grid.name,
            drafts().flat_map(|draft| draft.lines()).map(Into::into),
        );
    }
    queue.sliced_launch = None;
    screen::commit(grid, parts, memory, (history, queue));
    true
}

/// Reports a hang, and gives the launch's error.
fn explain(checks: &mut Checks<'_>, failure: &LaunchFailure) -> LaunchError {
    checks.hangs.report(&mut checks.report, failure);
    let grid = checks.report.grid;
    let message = |problem: &str| checks.report.message(failure.site, failure.threads, problem);
    match &failure.cause {
        Cause::Trapped if grid.program().kernel.uses_grid_barrier && !grid.is_cooperative => {
            LaunchError::Trapped(message(
                "the kernel trapped, as it does at a barrier of the grid unless its launch is cooperative",
            ))
        }
        Cause::Trapped => LaunchError::Trapped(message("the kernel trapped")),
        Cause::Asserted(condition) => {
            LaunchError::Asserted(message(&format!("the assertion `{condition}` failed")))
        }
        Cause::Aborted(problem) => LaunchError::Aborted(message(problem)),
        Cause::NoDoubles => LaunchError::NoDoubles,
        _ => LaunchError::Endless(checks.report.grid.name.clone()),
    }
}

/// Hands the queue what its next launch goes on from. Fails if this one was too long to be checked.
fn leave(
    checks: &mut Checks<'_>,
    queue: &mut QueueState,
    has_finished: bool,
) -> Result<(), TooManySynchronisations> {
    checks.stores.iter().for_each(|stores| queue.arrival = stores.latest_arrival());
    let Some(races) = checks.races.take() else { return Ok(()) };
    races.finish()?;
    let unfinished = checks.sliced_launch.take().filter(|_| has_finished);
    queue.sliced_launch = unfinished.and_then(|launch| launch.leave(races));
    Ok(())
}
