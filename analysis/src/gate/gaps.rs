//! Finds the gaps in a run: cases that were not timed, and times that have no baseline.

use coincide_core::backend::DeviceKind;
use coincide_report::Report;
use coincide_report::counterpart::{driver_of, is_same_case};
use coincide_runner::case::Case;
use coincide_runner::results::{Outcome, Verdict};

use super::baseline::Baseline;

/// Something that a run should have compared, and has not.
#[derive(Debug, thiserror::Error)]
pub enum Gap {
    #[error("{0} was timed on no backend")]
    UntimedCase(String),
    #[error("{case} on {backend} {cause}")]
    Unjudged { case: String, backend: String, cause: GapCause },
}

/// Why a time could not be compared.
#[derive(Debug, thiserror::Error)]
pub enum GapCause {
    #[error("has no baseline: there is no accepted or judged run of a case with this name")]
    NewCase,
    #[error("has no baseline: it was timed only with other buffer sizes, input or options")]
    OtherSetup,
    #[error("has no baseline: it has no accepted or judged run on this kind of device and host")]
    OtherDevice,
    #[error("has no baseline for its time end to end on this kind of host")]
    OtherHost,
    #[error("has no baseline for the kernel `{0}`")]
    NewKernel(String),
    #[error("has a baseline, and was not timed")]
    NoLongerTimed,
}

/// The cases that `report` should have timed, and the results of each.
pub struct Coverage<'a> {
    /// The run that has just ended.
    pub report: &'a Report,
    /// The cases that it was asked to time.
    pub cases: &'a [Case],
    /// Whether `--large` was given.
    pub large: bool,
}

impl Coverage<'_> {
    /// The cases that every backend has skipped.
    pub(super) fn untimed(&self) -> Vec<Gap> {
        let is_skip = |outcome: &Outcome| outcome.verdict == Verdict::Skip;
        let cases = self.cases.iter().filter(|case| {
            self.results_of(case).all(is_skip)
                && self.results_of(case).any(|outcome| !self.is_left_out(case, outcome))
        });
        cases.map(|case| Gap::UntimedCase(case.name().into())).collect()
    }

    /// The times that have nothing in `history` to be compared with.
    pub(super) fn without_baseline(&self, history: &[Report], tolerance: f64) -> Vec<Gap> {
        let gap = |outcome: &Outcome| {
            let timing = outcome.timing.as_ref()?;
            let cause = match Baseline::find(history, self.report, outcome, tolerance) {
                None => why_no_baseline(history, outcome),
                Some(baseline) if baseline.end_to_end().is_none() => GapCause::OtherHost,
                Some(baseline) => {
                    let mut kernels = timing.kernels.keys();
                    GapCause::NewKernel(kernels.find(|name| !baseline.has_kernel(name))?.clone())
                }
            };
            let (case, backend) = (outcome.case.clone(), outcome.backend.clone());
            Some(Gap::Unjudged { case, backend, cause })
        };
        self.report.results.iter().filter_map(gap).collect()
    }

    /// The cases that `history` has times for on a backend that now skips them, or that this host
    /// no longer has. Other backends would otherwise let the run pass.
    pub(super) fn no_longer_timed(&self, history: &[Report]) -> Vec<Gap> {
        let (now, mut gaps) = (self.report, Vec::new());
        let device = |report: &Report, backend: &str| {
            report.devices_of(backend).next().map(|device| device.name.clone())
        };
        for case in self.cases {
            let is_skipped = |run: &Report, earlier: &Outcome| {
                self.results_of(case).any(|outcome| {
                    outcome.verdict == Verdict::Skip
                        && !self.is_left_out(case, outcome)
                        && outcome.backend == earlier.backend
                        && device(now, &outcome.backend) == device(run, &earlier.backend)
                })
            };
            let is_gone = |run: &Report, earlier: &Outcome| {
                let mut missing = now.unavailable.iter().map(|missing| driver_of(&missing.backend));
                run.origin.machine.host == now.origin.machine.host
                    && missing.any(|driver| driver == driver_of(&earlier.backend))
            };
            let is_of_case = |earlier: &Outcome| {
                self.results_of(case).any(|outcome| is_same_case(earlier, outcome))
            };
            let mut lost = Vec::new();
            for run in history.iter().filter(|run| !run.unjudged) {
                // An accepted run in which a backend has no time says that it is not to have one.
                if run.accepted && run.results.iter().any(is_of_case) {
                    lost.retain(|backend: &&String| {
                        let mut missing = run.unavailable.iter().map(|missing| &missing.backend);
                        !run.backends().contains(backend.as_str())
                            && !missing.any(|missing| driver_of(missing) == driver_of(backend))
                    });
                }
                for earlier in run.results.iter().filter(|earlier| is_of_case(earlier)) {
                    let is_lost = is_skipped(run, earlier) || is_gone(run, earlier);
                    if is_lost && !lost.contains(&&earlier.backend) {
                        lost.push(&earlier.backend);
                    }
                }
            }
            gaps.extend(lost.into_iter().map(|backend| Gap::Unjudged {
                case: case.name().into(),
                backend: backend.clone(),
                cause: GapCause::NoLongerTimed,
            }));
        }
        gaps
    }

    fn results_of(&self, case: &Case) -> impl Iterator<Item = &Outcome> {
        self.report.results.iter().filter(move |outcome| outcome.case == case.name())
    }

    /// Whether it is a large case that nobody has asked for on this backend.
    fn is_left_out(&self, case: &Case, outcome: &Outcome) -> bool {
        let mut devices = self.report.devices_of(&outcome.backend);
        let is_asked_for = self.large || case.location().is_named;
        case.is_large() && !is_asked_for && devices.all(|device| device.kind != DeviceKind::Gpu)
    }
}

fn why_no_baseline(history: &[Report], outcome: &Outcome) -> GapCause {
    let setup = |outcome: &Outcome| outcome.timing.as_ref().map(|timing| timing.setup.clone());
    let judged = history.iter().filter(|run| !run.unjudged).flat_map(|run| &run.results);
    let passed = judged.filter(|earlier| earlier.verdict == Verdict::Pass);
    let same_case = Vec::from_iter(passed.filter(|earlier| is_same_case(earlier, outcome)));
    if same_case.is_empty() {
        GapCause::NewCase
    } else if same_case.iter().all(|earlier| setup(earlier) != setup(outcome)) {
        GapCause::OtherSetup
    } else {
        GapCause::OtherDevice
    }
}
