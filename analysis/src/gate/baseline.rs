//! Whether something has become slower than in earlier runs on the same device.

use std::collections::HashMap;

use coincide_report::counterpart::counterpart;

use super::reference::Reference;
use coincide_report::{Report, duration};
use coincide_runner::results::{Outcome, Series, Slowdown, Timing, Verdict};

/// How often a case is measured before it is accused.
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

    pub(super) fn slowdowns(&self, timing: &Timing) -> Vec<Slowdown> {
        let kernels = (timing.kernels.iter())
            .filter_map(|(name, now)| self.kernels.get(&**name)?.slowdown(Some(name), now));
        let whole = self.end_to_end.as_ref();
        kernels.chain(whole.and_then(|whole| whole.slowdown(None, &timing.end_to_end))).collect()
    }
}
