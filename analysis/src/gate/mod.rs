//! The performance gate, which decides whether a case has become slower than in earlier runs on the
//! same device. A run passes only if nothing is slower and every time could be compared.

mod baseline;
mod cases;
mod gaps;
mod history;
#[cfg(test)]
mod tests;
mod threshold;

use std::path::{Path, PathBuf};

use coincide_formats::InputError;
use coincide_formats::output::resolve;
use coincide_report::Report;
use coincide_runner::check::quoted;
use coincide_runner::results::{Outcome, Timing, Verdict};

use baseline::Baseline;
use gaps::Gap;
use history::History;

pub use cases::{absolute_file, find_cases};
pub use gaps::Coverage;

/// What a run of `coincide bench` is compared with, and where it is recorded.
pub struct GateOptions {
    /// The history or JSON report that holds the times to compare with.
    pub baseline: Option<PathBuf>,
    /// The history that the run is appended to.
    pub history: Option<PathBuf>,
    /// Whether the run becomes the new baseline of its cases, whatever its times are.
    pub accept: bool,
    /// How much slower a kernel may be even without noise. Twice that is allowed end to end.
    pub tolerance_percent: f64,
}

impl GateOptions {
    fn tolerance(&self) -> f64 {
        self.tolerance_percent / 100.0
    }

    /// Whether the baseline and the history are the same file.
    fn is_own_baseline(&self) -> bool {
        self.baseline
            .as_ref()
            .zip(self.history.as_ref())
            .is_some_and(|(one, other)| resolve(one) == resolve(other))
    }
}

/// Judges the times of one run against earlier runs, and records it.
pub struct Gate {
    options: GateOptions,
    /// The runs of the baseline, unless that file is also the history.
    separate_baseline: Option<Vec<Report>>,
    history: History,
    note: fn(String),
}

impl Gate {
    /// Reads the earlier runs. `note` is given each remark for the user that fails nothing.
    pub fn open(options: GateOptions, note: fn(String)) -> Result<Self, InputError> {
        let separate = options.baseline.as_deref().filter(|_| !options.is_own_baseline());
        let separate_baseline = separate.map(|path| history::read(path, note)).transpose()?;
        let history =
            options.history.as_deref().map(|path| history::open(path, note)).transpose()?;
        Ok(Self { options, separate_baseline, history: history.unwrap_or_default(), note })
    }

    /// The runs that a report plots before this one: those of the history, or else of the baseline.
    pub fn earlier_runs(&self) -> &[Report] {
        if self.options.history.is_some() { &self.history.runs } else { self.baseline_runs() }
    }

    fn baseline_runs(&self) -> &[Report] {
        match &self.separate_baseline {
            None if self.options.baseline.is_some() => &self.history.runs,
            other => other.as_deref().unwrap_or_default(),
        }
    }

    /// Appends a run to the history, if there is one and the run was not interrupted. The report's
    /// `error` must hold what [`Self::find_gaps`] has found.
    pub fn record(&self, report: &Report) -> Result<(), InputError> {
        let is_judged = self.options.baseline.is_some() && report.error.is_none();
        let unjudged = !(is_judged || self.options.accept || self.history.is_new);
        match self.options.history.as_ref().filter(|_| !report.interrupted) {
            Some(path) => history::append(path, report, unjudged),
            None => Ok(()),
        }
    }

    /// Compares the times of `outcome` with their baseline, and makes it a failure if any is slower.
    /// A slow time is first confirmed by calling `again`, which measures the case once more.
    pub fn judge(&self, outcome: Outcome, report: &Report, again: impl Fn() -> Outcome) -> Outcome {
        let baseline =
            Baseline::find(self.baseline_runs(), report, &outcome, self.options.tolerance());
        let Some((baseline, timing)) = baseline.zip(outcome.timing.clone()) else { return outcome };
        let measure = || match again() {
            Outcome { timing: Some(timing), .. } => Ok(timing),
            other => Err(Box::new(other)),
        };
        let (timing, slowdowns) = match if self.options.accept {
            Ok((timing, Vec::new()))
        } else {
            baseline.judge(timing, measure)
        } {
            Ok(judged) => judged,
            Err(other) => return *other,
        };
        let reason = Some(Vec::from_iter(slowdowns.iter().map(baseline::describe)).join("\n"))
            .filter(|lines| !lines.is_empty());
        let mut outcome = Outcome {
            timing: Some(Timing { baseline: baseline.end_to_end(), slowdowns, ..timing }),
            ..outcome
        };
        if reason.is_some() {
            (outcome.verdict, outcome.reason) = (Verdict::Fail, reason);
            let (path, tolerance) =
                (self.options.baseline.clone().unwrap_or_default(), self.options.tolerance_percent);
            outcome.replay +=
                &format!(" --baseline {} --tolerance {tolerance}", quoted(&path.to_string_lossy()));
        }
        outcome
    }

    /// Describes, for the user, what was not timed or could not be compared. A run with such a gap
    /// must not pass, whatever its verdicts are.
    pub fn find_gaps(&self, coverage: &Coverage<'_>) -> Option<String> {
        if coverage.report.interrupted {
            return None;
        }
        let (baseline, history) = (self.baseline_runs(), &self.history);
        let list = |gaps: &[Gap]| String::from_iter(gaps.iter().map(|gap| format!("\n  {gap}")));
        let (tolerance, mut problems) = (self.options.tolerance(), Vec::new());
        let untimed = coverage.untimed();
        if !untimed.is_empty() {
            problems.push(format!("not everything was timed{}", list(&untimed)));
        }
        let how_to_accept = |path: &Path| {
            let path = path.to_string_lossy();
            format!(
                "if that is meant, run those cases once with --history {} --accept",
                quoted(&path)
            )
        };
        match (&self.options.baseline, &self.options.history) {
            _ if self.options.accept => {}
            (None, Some(_)) if history.is_new => {}
            // A history that was lost or mistyped looks just like one that has not been started.
            (Some(path), _) if history.is_new && self.options.is_own_baseline() => problems.push(format!(
                "{}: nothing was compared, because this run starts the history\n\
                 if that is meant, give --accept with a first run; if not, restore the earlier file",
                path.display()
            )),
            (Some(path), _) => {
                let mut gaps = coverage.without_baseline(baseline, tolerance);
                gaps.extend(coverage.no_longer_timed(baseline));
                if !gaps.is_empty() {
                    let help = match baseline {
                        [_] if !self.options.is_own_baseline() => {
                            "if that is meant, record a new baseline".into()
                        }
                        _ => how_to_accept(path),
                    };
                    let (path, gaps) = (path.display(), list(&gaps));
                    problems
                        .push(format!("{path}: not everything could be compared{gaps}\n{help}"));
                }
            }
            (None, Some(path)) => {
                let gaps = coverage.without_baseline(&history.runs, tolerance);
                if !gaps.is_empty() {
                    let (gaps, help) = (list(&gaps), how_to_accept(path));
                    (self.note)(format!(
                        "note: this run is recorded, and starts no baseline{gaps}\n{help}"
                    ));
                }
            }
            (None, None) => {}
        }
        (!problems.is_empty()).then(|| problems.join("\n"))
    }
}
