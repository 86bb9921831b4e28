//! Runs the whole case under the simulator's checks.

use coincide_core::backend::{Finding, FindingKind};
use coincide_core::program::Language;
use coincide_formats::names::counted;
use coincide_report::text::Diagnostic;
use coincide_runner::Stop;
use coincide_runner::case::Case;
use coincide_runner::case::kernel::KernelSource;
use coincide_runner::check::{Job, is_simulator};
use coincide_runner::results::{LocatedFinding, Outcome, Verdict};
use coincide_sim::Profile;

use super::log::Log;
use super::trial::{DeviceUnderTest, SCHEDULES, simulator};

/// What the simulator's checks have found in a chain or in one source.
pub struct SimulatorChecks {
    /// All findings, except the mismatches of the optimised build.
    findings: Vec<Finding>,
    /// The failed assertion or the trap that the kernel ended with.
    pub abort: Option<String>,
    pub has_finished: bool,
    /// Why the kernel may have undefined behaviour although there is no finding.
    pub doubt: Option<String>,
}

impl SimulatorChecks {
    /// Checks one source, or a chain. If the backend is a simulator, the checks run on it.
    pub fn run(
        case: &Case,
        source_file: Option<&KernelSource>,
        tested: &DeviceUnderTest<'_>,
        log: &mut Log,
    ) -> Result<Self, Stop> {
        let is_on_backend = is_simulator(tested.target);
        let target = if is_on_backend {
            tested.target.clone()
        } else {
            let mut profile = Profile::default();
            profile.checks.notes_possible_overflows = true;
            simulator(profile)
        };
        let source = source_file.map(|source_file| source_file.file.clone());
        let of_source =
            source.as_ref().map(|file| format!(" of {}", file.display())).unwrap_or_default();
        let outcome = Job { schedules: SCHEDULES, source, ..tested.job.clone() }.run(case, &target);
        // Other mismatches are for the experiments, which run only the optimised build.
        let is_a_fault = |located: &LocatedFinding| {
            located.unoptimised || located.finding.kind != FindingKind::Mismatch
        };
        let doubt = doubt(&outcome, source_file, log);
        let findings = outcome.findings.into_iter().filter(is_a_fault);
        let findings = Vec::from_iter(findings.map(|located| located.finding));
        let abort = outcome.reason.clone().filter(|_| outcome.kernel_aborted);
        let summary = match (&findings[..], outcome.reason.clone()) {
            ([], Some(why)) if is_on_backend && abort.is_none() => {
                return Err(match outcome.verdict {
                    Verdict::Skip => Stop::Unavailable(why),
                    _ if outcome.bad_input => Stop::BadInput(why),
                    _ => Stop::Failed(why),
                });
            }
            ([], Some(why)) => format!("not finished: {why}"),
            ([], None) => "nothing found".into(),
            _ => counted(findings.len(), "finding"),
        };
        log.line(format!("the simulator's checks{of_source}: {summary}"));
        findings.iter().for_each(|finding| log.line(Diagnostic(finding).to_string()));
        Ok(Self { findings, abort, has_finished: outcome.reason.is_none(), doubt })
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty() && self.abort.is_none()
    }

    /// Whether the kernels might never end on the backend, or take this process down.
    pub fn endangers(&self, tested: &DeviceUnderTest<'_>) -> bool {
        use FindingKind::{BarrierDivergence, Hang, Misaligned, OutOfBounds};
        let is_real = !is_simulator(tested.target);
        let is_grave = |kind| {
            kind == Hang || is_real && matches!(kind, OutOfBounds | Misaligned | BarrierDivergence)
        };
        self.first(is_grave).is_some() || is_real && self.abort.is_some()
    }

    /// Describes the first finding of a wanted kind in a few words.
    pub fn first(&self, is_wanted: impl Fn(FindingKind) -> bool) -> Option<String> {
        self.findings.iter().find(|finding| is_wanted(finding.kind)).map(in_short)
    }
}

fn in_short(Finding { kind, file, line, .. }: &Finding) -> String {
    let place = file.as_ref().zip(*line).map(|(file, line)| format!(" at {file}:{line}"));
    format!("{kind}{}", place.unwrap_or_default())
}

/// What keeps a kernel with no finding from being called clean. The notes that it names go to the `log`.
fn doubt(outcome: &Outcome, source: Option<&KernelSource>, log: &mut Log) -> Option<String> {
    let notes =
        Vec::from_iter(outcome.notes.iter().filter(|note| note.kind == FindingKind::Arithmetic));
    notes.iter().for_each(|note| log.line(Diagnostic(note).to_string()));
    if let Some(waived) = outcome.waived.first() {
        Some(format!(
            "the case waives a finding, {}, which may be the cause",
            in_short(&waived.finding)
        ))
    } else if let Some(note) = notes.first() {
        Some(format!(
            "the note on {} may be the cause, so rule that out before you suspect the driver",
            in_short(note)
        ))
    } else if source.is_some_and(|source| source.language == Language::Ptx) {
        Some("the checks cannot tell from PTX alone whether its source has undefined behaviour; give the case the source".into())
    } else {
        None
    }
}
