//! The threshold above which one kernel's time, or one time end to end, counts as slower.

use coincide_runner::results::series::{deviation, median};
use coincide_runner::results::{Series, Slowdown};

/// How many of the latest runs make the baseline.
pub const RUNS: usize = 10;
/// How many standard deviations of the noise are allowed.
const DEVIATIONS: f64 = 3.0;
/// The allowance for noise is at most this share of the baseline. Otherwise two very different runs
/// would excuse any slowdown.
const MAX_NOISE: f64 = 0.5;
/// Events around a kernel also catch the host's jitter, in seconds.
const JITTER: f64 = 2e-6;
/// A short kernel's time can differ by this much between processes, though it is steady in each.
const SCATTER: f64 = 5e-6;
/// How many earlier runs it takes to measure the difference between processes.
const ENOUGH_RUNS: usize = 5;
/// Many small slowdowns together may exceed the best baseline by this many tolerances.
const DRIFT: f64 = 2.0;

/// The typical time of some runs, and its noise, in seconds.
#[derive(Clone, Copy)]
struct TypicalTime {
    time: f64,
    noise: f64,
}

impl TypicalTime {
    fn of(runs: &[&Series]) -> Self {
        let medians = Vec::from_iter(runs.iter().map(|run| run.median));
        let within_runs = median(&Vec::from_iter(runs.iter().map(|run| run.noise())));
        Self { time: median(&medians), noise: deviation(&medians).max(within_runs) }
    }

    fn allowed(self, now: &Series, tolerance: f64, least: f64) -> f64 {
        let by_noise = (DEVIATIONS * self.noise.hypot(now.noise())).min(MAX_NOISE * self.time);
        self.time + (tolerance * self.time).max(by_noise).max(least)
    }
}

pub struct Threshold<'a> {
    /// The latest runs that have joined, oldest first.
    runs: Vec<&'a Series>,
    latest: TypicalTime,
    /// The lowest level since there were enough runs. Without it, steps that are each within the
    /// tolerance could move the baseline away for ever.
    best: TypicalTime,
    /// The slowdown that is allowed even without noise.
    tolerance: f64,
}

impl<'a> Threshold<'a> {
    pub fn start(first: &'a Series, tolerance: f64) -> Self {
        let level = TypicalTime::of(&[first]);
        Self { runs: vec![first], latest: level, best: level, tolerance }
    }

    /// Adds a run to the baseline if it is within the threshold. It therefore does not matter
    /// whether the run was judged when it was recorded, against what, or how leniently.
    pub fn offer(&mut self, run: &'a Series) {
        if self.slowdown(None, run).is_some() {
            return;
        }
        if self.runs.len() == RUNS {
            self.runs.remove(0);
        }
        self.runs.push(run);
        self.latest = TypicalTime::of(&self.runs);
        if self.runs.len() <= ENOUGH_RUNS || self.latest.time < self.best.time {
            self.best = self.latest;
        }
    }

    pub fn time(&self) -> f64 {
        self.latest.time
    }

    pub fn slowdown(&self, kernel: Option<&str>, now: &Series) -> Option<Slowdown> {
        let least = if self.runs.len() < ENOUGH_RUNS { SCATTER } else { JITTER };
        let limits = [
            (self.latest, self.latest.allowed(now, self.tolerance, least), false),
            (self.best, self.best.allowed(now, DRIFT * self.tolerance, SCATTER), true),
        ];
        let (level, allowed, is_drift) =
            limits.into_iter().find(|(_, allowed, _)| now.median > *allowed)?;
        let kernel = kernel.map(str::to_owned);
        Some(Slowdown { kernel, baseline: level.time, allowed, measured: now.median, is_drift })
    }
}
