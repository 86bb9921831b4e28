//! Whether something has become slower than in earlier runs on the same device.

mod reference;

use std::collections::HashMap;
use std::fmt;

use coincide_core::backend::DeviceKind;

use crate::bench::{Series, Slowdown, Timing};
use crate::check::{Outcome, Verdict};
use crate::command::report::{Report, duration};
use reference::Reference;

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
        let (how, which) =
            if self.is_drift { (" in small steps", "best baseline") } else { ("", "baseline") };
        write!(
            formatter,
            "slower: {what}, {percent:+.1}%{how}: {measured}, where the {which} is {baseline} and {allowed} is allowed"
        )
    }
}

/// The kind of a backend, such as `cuda` for `cuda:0`.
pub fn driver_of(backend: &str) -> &str {
    backend.split_once(':').map_or(backend, |(driver, _)| driver)
}

/// Whether `earlier` is a timed result of the case of `outcome`. Its name stays when a checkout
/// moves, and its file when the working folder changes.
pub fn is_same_case(earlier: &Outcome, outcome: &Outcome) -> bool {
    earlier.timing.is_some() && (earlier.case == outcome.case || is_same_file(earlier, outcome))
}

fn is_same_file(one: &Outcome, other: &Outcome) -> bool {
    let [one, other] = [one, other].map(|outcome| outcome.timing.as_ref()?.file.as_ref());
    one.is_some() && one == other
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
        let driver = driver_of(&outcome.backend).to_owned();
        Some((driver, device.name.clone(), host, outcome.timing.as_ref()?.setup.clone()))
    };
    let wanted = identity(now, outcome)?;
    let same = earlier.results.iter().filter(|other| {
        is_same_case(other, outcome) && identity(earlier, other).as_ref() == Some(&wanted)
    });
    // Of several equal devices, the one with the same number.
    same.min_by_key(|other| (!is_same_file(other, outcome), other.backend != outcome.backend))
}

/// What one case on one device is held to.
#[derive(Default)]
pub struct Baseline<'a> {
    kernels: HashMap<&'a str, Reference<'a>>,
    /// From runs on the same kind of host, since the host takes part in that time.
    end_to_end: Option<Reference<'a>>,
}

impl<'a> Baseline<'a> {
    /// Goes through the `history` from its start. A run that was accused is left out, or a slowdown
    /// would become the baseline by lasting. `tolerance` is that for a kernel.
    pub fn find(
        history: &'a [Report],
        now: &Report,
        outcome: &Outcome,
        tolerance: f64,
    ) -> Option<Self> {
        let mut baseline = Self::default();
        for report in history {
            let passed = counterpart(report, now, outcome)
                .filter(|earlier| earlier.verdict == Verdict::Pass);
            let Some(timing) = passed.and_then(|earlier| earlier.timing.as_ref()) else { continue };
            let add = |known: Option<Reference<'a>>, run: &'a Series, tolerance| match known {
                Some(mut known) if !report.accepted => {
                    known.offer(run);
                    Some(known)
                }
                _ => (!report.unjudged).then(|| Reference::start(run, tolerance)),
            };
            if report.accepted {
                baseline.kernels.clear();
            }
            for (name, run) in &timing.kernels {
                let reference = add(baseline.kernels.remove(&**name), run, tolerance);
                baseline.kernels.extend(reference.map(|reference| (&**name, reference)));
            }
            if report.origin.machine.cpu == now.origin.machine.cpu {
                // A host is less steady than a device.
                baseline.end_to_end =
                    add(baseline.end_to_end.take(), &timing.end_to_end, 2.0 * tolerance);
            }
        }
        (baseline.end_to_end.is_some() || !baseline.kernels.is_empty()).then_some(baseline)
    }

    pub fn end_to_end(&self) -> Option<f64> {
        self.end_to_end.as_ref().map(Reference::time)
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.kernels.contains_key(name)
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
        let kernels = (timing.kernels.iter())
            .filter_map(|(name, now)| self.kernels.get(&**name)?.slowdown(Some(name), now));
        let whole = self.end_to_end.as_ref();
        kernels.chain(whole.and_then(|whole| whole.slowdown(None, &timing.end_to_end))).collect()
    }
}

#[cfg(test)]
mod tests;
