//! The result of one job, as reports store it.

use std::fmt;

use coincide_core::backend::{Finding, FindingKind};
use coincide_core::coverage::Coverage;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::finding::LocatedFinding;
use super::schedules::Schedules;
use super::timing::Timing;
use super::verdict::{Known, StoppedBy, Verdict};
use super::worker_failure::WorkerFailure;
use crate::Stop;
use crate::case::Waiver;
use crate::case::kernel::definition::Recorded;

/// The result of one case on one backend.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The name of the case.
    pub case: String,
    /// The name of the backend, such as `cuda:0`.
    pub backend: String,
    /// How the job ended.
    pub verdict: Verdict,
    /// Why the case was skipped, or could not be run to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether the reason is a mistake in the case or its source.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bad_input: bool,
    /// Whether the reason is a failed assertion or a trap in a kernel. This is not serialised, so
    /// only the process that ran the job knows it.
    #[serde(skip)]
    pub kernel_aborted: bool,
    /// What kept the case from running, if that was the golden, the setup or the compiler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<StoppedBy>,
    /// The entry in the list of known failures that covers this result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<Known>,
    /// What the worker was doing when it crashed or hung. It is empty otherwise.
    #[serde(flatten)]
    pub worker_failure: WorkerFailure,
    /// Which launch of a recording the case is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<RecordedLaunch>,
    /// A sentence for each part of a recorded launch's outputs that was left out of the comparison.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_compared: Vec<String>,
    /// The faults that fail the case.
    pub findings: Vec<LocatedFinding>,
    /// The faults that the baseline has too, and that therefore do not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub old_findings: Vec<Finding>,
    /// While the job runs, the waivers of the whole project.
    #[serde(skip)]
    pub project_waivers: Vec<Waiver>,
    /// What has run of its kernels, until that is added to the coverage of the whole run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The faults that the case or the project waives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<Waived>,
    /// Findings that are worth knowing but do not fail the case.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Finding>,
    /// The kinds of fault that were not looked for, because `--checks` leaves them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks_off: Vec<FindingKind>,
    /// Why the unoptimised build was not checked, where it should have been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    /// The user's source files that ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    /// If this result is the skip of a source that no backend ran, the case that lists that source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_of: Option<String>,
    /// The backends that `--place` has put stages on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub placed_on: Vec<String>,
    /// The command that runs this job again.
    pub replay: String,
    /// The seed of the generated input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// The schedules that a simulator ran the case under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedules: Option<Schedules>,
    /// The options that the compiler was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_options: Option<String>,
    /// Whether the kernels came from the disk cache, so that the compiler was not tested.
    pub from_cache: bool,
    /// The smallest block size that any launch had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_size: Option<u32>,
    /// The most device memory that a chain had in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<usize>,
    /// How many times the whole chain, or the whole list of launches, ran.
    pub repeats: u32,
    /// The distinct hashes of all products, over those runs.
    pub hashes: Vec<String>,
    /// The time that the job took on the host.
    pub seconds: f64,
    /// The host's time for each stage when it ran in isolation, including its copies.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub stage_seconds: IndexMap<String, f64>,
    /// Under `coincide run`, how many kernels the process has launched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches: Option<u64>,
    /// In a soak, how many fresh inputs the case was run on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soaked: Option<u64>,
    /// In a benchmark, the measured times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
}

/// One launch of a recording.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedLaunch {
    /// Its place among the launches of its process, from 1.
    pub number: u64,
    /// Its kernel.
    pub kernel: String,
    /// The line or the function of the host that has enqueued it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

impl From<&Recorded> for RecordedLaunch {
    fn from(recorded: &Recorded) -> Self {
        Self {
            number: recorded.launch,
            kernel: recorded.kernel.clone(),
            host: recorded.host.clone(),
        }
    }
}

impl fmt::Display for RecordedLaunch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "launch {}, of `{}`", self.number, self.kernel)?;
        self.host.iter().try_for_each(|host| write!(formatter, ", from {host}"))
    }
}

/// A finding that the case declares to be intended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waived {
    /// What was found.
    #[serde(flatten)]
    pub finding: Finding,
    /// The reason that the case gives for the waiver.
    pub reason: String,
    /// Which waiver that is.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub waiver: String,
}

impl Outcome {
    /// Whether faults of this `kind` are reported.
    pub fn looks_for(&self, kind: FindingKind) -> bool {
        !self.checks_off.contains(&kind)
    }

    /// Sets the verdict and the reason from the findings and from how the job `ended`.
    pub fn conclude(&mut self, ended: Result<(), Stop>) {
        self.verdict = match ended {
            Ok(()) if self.findings.is_empty() => Verdict::Pass,
            Err(Stop::Unavailable(_)) if self.findings.is_empty() => Verdict::Skip,
            _ => Verdict::Fail,
        };
        self.kernel_aborted = matches!(ended, Err(Stop::KernelAborted(_)));
        self.bad_input = matches!(ended, Err(Stop::BadInput(_)));
        self.reason = ended.err().map(|stop| stop.to_string());
    }

    /// Turns the outcome of a job that has not run into that of a job whose worker failed.
    pub(crate) fn with_worker_failure(self, mut failure: WorkerFailure) -> Self {
        let verdict = std::mem::take(&mut failure.verdict);
        if verdict == Verdict::Skip {
            return Self { reason: Some(failure.cause), ..self };
        }
        failure.last_backend.take_if(|backend| *backend == self.backend);
        let reason = Some(failure.to_string());
        // A worker's failure has the verdict `fail` only if the worker could not be started.
        let stopped_by = (verdict == Verdict::Fail).then_some(StoppedBy::Setup);
        Self {
            verdict,
            reason,
            stopped_by,
            worker_failure: WorkerFailure { cause: String::new(), ..failure },
            ..self
        }
    }
}
