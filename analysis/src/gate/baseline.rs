//! The baseline of one case on one device, and the comparison of new times with it.

use std::collections::HashMap;

use coincide_report::counterpart::counterpart;
use coincide_report::{Report, duration};
use coincide_runner::results::{Outcome, Series, Slowdown, Timing, Verdict};

use super::threshold::Threshold;

/// How often a case must be measured as slow before it fails.
const ATTEMPTS: usize = 3;

/// Says what has become slower, and by how much.
pub fn describe(slowdown: &Slowdown) -> String {
    let what = slowdown
        .kernel
        .as_ref()
        .map_or("the time end to end".into(), |kernel| format!("kernel `{kernel}`"));
    let [baseline, allowed, measured] =
        [slowdown.baseline, slowdown.allowed, slowdown.measured].map(duration);
    let percent = 100.0 * (slowdown.measured / slowdown.baseline - 1.0);
    let (how, which) =
        if slowdown.is_drift { (" in small steps", "best baseline") } else { ("", "baseline") };
    format!(
        "slower: {what}, {percent:+.1}%{how}: {measured}, where the {which} is {baseline} and {allowed} is allowed"
    )
}

/// The thresholds for one case on one device.
#[derive(Default)]
pub struct Baseline<'a> {
    kernels: HashMap<&'a str, Threshold<'a>>,
    /// This comes only from runs on the same kind of host, because the host's work is part of the
    /// time.
    end_to_end: Option<Threshold<'a>>,
}

impl<'a> Baseline<'a> {
    /// Builds the baseline from `history`, oldest run first. Runs that failed are left out, because
    /// a lasting slowdown would otherwise become the baseline. `tolerance` applies to a kernel.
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
            let add = |known: Option<Threshold<'a>>, run: &'a Series, tolerance| match known {
                Some(mut known) if !report.accepted => {
                    known.offer(run);
                    Some(known)
                }
                _ => (!report.unjudged).then(|| Threshold::start(run, tolerance)),
            };
            if report.accepted {
                baseline.kernels.clear();
            }
            for (name, run) in &timing.kernels {
                let threshold = add(baseline.kernels.remove(&**name), run, tolerance);
                baseline.kernels.extend(threshold.map(|threshold| (&**name, threshold)));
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
        self.end_to_end.as_ref().map(Threshold::time)
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.kernels.contains_key(name)
    }

    /// Measures `again` for as long as something has been slow every time. Returns the last timing,
    /// and the fastest measurement of each thing that was slow in all of them. Fails if a
    /// measurement does.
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

    pub(super) fn slowdowns(&self, timing: &Timing) -> Vec<Slowdown> {
        let kernels = (timing.kernels.iter())
            .filter_map(|(name, now)| self.kernels.get(&**name)?.slowdown(Some(name), now));
        let whole = self.end_to_end.as_ref();
        kernels.chain(whole.and_then(|whole| whole.slowdown(None, &timing.end_to_end))).collect()
    }
}
