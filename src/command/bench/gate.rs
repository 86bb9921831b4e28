//! Whether something has become slower than in earlier runs on the same device.

use std::fmt;

use coincide_core::backend::DeviceKind;

use crate::bench::series::{deviation, median};
use crate::bench::{Series, Slowdown, Timing};
use crate::check::{Outcome, Verdict};
use crate::command::report::{Report, duration};

/// How many of the latest runs make the baseline.
const RUNS: usize = 10;
/// How many standard deviations of the noise are allowed.
const DEVIATIONS: f64 = 3.0;
/// But never more than this share of the baseline, or two unlike runs would excuse anything.
const MAX_NOISE: f64 = 0.5;
/// Events around a kernel also catch the host's jitter, in seconds.
const JITTER: f64 = 2e-6;
/// A short kernel's time can differ by this much between processes, though it is steady in each.
const SCATTER: f64 = 5e-6;
/// How many earlier runs it takes to measure that difference.
const ENOUGH_RUNS: usize = 5;
/// How often a case is measured before it is accused.
const ATTEMPTS: usize = 3;

impl fmt::Display for Slowdown {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = self
            .kernel
            .as_ref()
            .map_or("the time end to end".into(), |kernel| format!("kernel `{kernel}`"));
        let [baseline, allowed, measured] =
            [self.baseline, self.allowed, self.measured].map(duration);
        let percent = 100.0 * (self.measured / self.baseline - 1.0);
        write!(
            formatter,
            "slower: {what}, {percent:+.1}%: {measured}, where the baseline is {baseline} and {allowed} is allowed"
        )
    }
}

/// The result in `earlier` of the same work on the same device as `outcome` of `now`. The driver may
/// differ, since a new one is what the gate is for.
pub fn counterpart<'a>(
    earlier: &'a Report,
    now: &Report,
    outcome: &Outcome,
) -> Option<&'a Outcome> {
    let identity = |report: &Report, outcome: &Outcome| {
        let (device, machine) =
            (report.devices_of(&outcome.backend).next()?, &report.origin.machine);
        let host = (device.kind != DeviceKind::Gpu).then(|| (machine.cpu.clone(), machine.cores));
        let driver = outcome.backend.split(':').next()?.to_owned();
        Some((driver, device.name.clone(), host, outcome.timing.as_ref()?.setup.clone()))
    };
    let wanted = identity(now, outcome)?;
    let same = earlier.results.iter().filter(|other| {
        other.case == outcome.case && identity(earlier, other).as_ref() == Some(&wanted)
    });
    // Of several equal devices, the one with the same number.
    same.min_by_key(|other| other.backend != outcome.backend)
}

/// What one case on one device is held to.
pub struct Baseline<'a> {
    /// Newest first, each with whether it had the same kind of host.
    runs: Vec<(&'a Timing, bool)>,
    /// The slowdown of a kernel that is allowed even without noise.
    tolerance: f64,
}

impl<'a> Baseline<'a> {
    /// A run that was accused is left out, or a slowdown would become the baseline by lasting.
    pub fn find(
        history: &'a [Report],
        now: &Report,
        outcome: &Outcome,
        tolerance: f64,
    ) -> Option<Self> {
        let mut runs = Vec::new();
        for report in history.iter().rev() {
            let passed = counterpart(report, now, outcome)
                .filter(|earlier| earlier.verdict == Verdict::Pass);
            let Some(timing) = passed.and_then(|earlier| earlier.timing.as_ref()) else { continue };
            runs.push((timing, report.origin.machine.cpu == now.origin.machine.cpu));
            if report.accepted || runs.len() == RUNS {
                break;
            }
        }
        (!runs.is_empty()).then_some(Self { runs, tolerance })
    }

    pub fn end_to_end(&self) -> f64 {
        median(&Vec::from_iter(self.runs.iter().map(|(run, _)| run.end_to_end.median)))
    }

    /// Measures `again` as long as something has been slow each time. Returns the last timing, and what
    /// was slow in all, at its fastest. It fails if a measurement does.
    pub fn judge<E>(
        &self,
        mut timing: Timing,
        mut again: impl FnMut() -> Result<Timing, E>,
    ) -> Result<(Timing, Vec<Slowdown>), E> {
        let mut suspects = self.slowdowns(&timing);
        for _ in 1..ATTEMPTS {
            if suspects.is_empty() {
                break;
            }
            timing = again()?;
            let confirm = |now: Slowdown| {
                let before = suspects.iter().find(|before| before.kernel == now.kernel)?;
                Some(if before.measured < now.measured { before.clone() } else { now })
            };
            suspects = self.slowdowns(&timing).into_iter().filter_map(confirm).collect();
        }
        Ok((timing, suspects))
    }

    fn slowdowns(&self, timing: &Timing) -> Vec<Slowdown> {
        let kernels = timing.kernels.iter().filter_map(|(name, now)| {
            let before = self.runs.iter().filter_map(|(run, _)| run.kernels.get(name));
            slowdown(Some(name), before.collect(), now, self.tolerance)
        });
        // The host takes part in that time, and is less steady than a device.
        let before = self
            .runs
            .iter()
            .filter(|(_, is_same_host)| *is_same_host)
            .map(|(run, _)| &run.end_to_end);
        kernels
            .chain(slowdown(None, before.collect(), &timing.end_to_end, 2.0 * self.tolerance))
            .collect()
    }
}

fn slowdown(
    kernel: Option<&String>,
    before: Vec<&Series>,
    now: &Series,
    tolerance: f64,
) -> Option<Slowdown> {
    let medians = Vec::from_iter(before.iter().map(|run| run.median));
    let within_runs = median(&Vec::from_iter(before.iter().map(|run| run.noise())));
    let (baseline, noise) =
        (median(&medians), deviation(&medians).max(within_runs).hypot(now.noise()));
    let by_noise = (DEVIATIONS * noise).min(MAX_NOISE * baseline);
    let least = if before.len() < ENOUGH_RUNS { SCATTER } else { JITTER };
    let allowed = baseline + (tolerance * baseline).max(by_noise).max(least);
    (baseline > 0.0 && now.median > allowed).then(|| Slowdown {
        kernel: kernel.cloned(),
        baseline,
        allowed,
        measured: now.median,
    })
}

#[cfg(test)]
mod tests;
