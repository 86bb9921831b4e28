//! What a job found, as reports store it.

use coincide_core::backend::Finding;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::finding::LocatedFinding;
use super::schedules::Schedules;
use super::timing::Timing;
use super::verdict::{Known, StoppedBy, Verdict};
use super::worker_failure::WorkerFailure;
use crate::Stop;

/// The result of one case on one backend.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub case: String,
    pub backend: String,
    pub verdict: Verdict,
    /// Why the case was skipped, or could not be run to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether the reason is a mistake in the case or its source.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bad_input: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<StoppedBy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<Known>,
    #[serde(flatten)]
    pub loss: WorkerFailure,
    pub findings: Vec<LocatedFinding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<Waived>,
    /// What is worth knowing, and fails nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Finding>,
    /// Why the unoptimised build was not checked, where it should have been.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    /// The user's source files that ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    /// If this is the skip of a source that no backend has run, the case that lists that source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_of: Option<String>,
    /// The backends that `--place` has put stages on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub placed_on: Vec<String>,
    /// The command that runs this job again.
    pub replay: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedules: Option<Schedules>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_options: Option<String>,
    /// Whether the kernels came from the disk cache, so that the compiler was not tested.
    pub from_cache: bool,
    /// The smallest that any launch had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_size: Option<u32>,
    /// The most device memory that a chain had in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<usize>,
    /// How often the whole chain, or all launches, ran.
    pub repeats: u32,
    /// The distinct hashes of all products, over those runs.
    pub hashes: Vec<String>,
    pub seconds: f64,
    /// The host's time for each stage alone, with its copies.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub stage_seconds: IndexMap<String, f64>,
    /// In a soak, how many fresh inputs it had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soaked: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
}

/// A finding that the case means to have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waived {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: String,
}

impl Outcome {
    /// Gives the verdict of a job that has `ended` so.
    pub fn conclude(&mut self, ended: Result<(), Stop>) {
        self.verdict = match ended {
            Ok(()) if self.findings.is_empty() => Verdict::Pass,
            Err(Stop::Unavailable(_)) if self.findings.is_empty() => Verdict::Skip,
            _ => Verdict::Fail,
        };
        self.bad_input = matches!(ended, Err(Stop::BadInput(_)));
        self.reason = ended.err().map(|stop| stop.to_string());
    }

    /// That of a job that has not run, made that of one that was lost.
    pub fn lost(self, mut loss: WorkerFailure) -> Self {
        let verdict = std::mem::take(&mut loss.verdict);
        if verdict == Verdict::Skip {
            return Self { reason: Some(loss.cause), ..self };
        }
        loss.last_backend.take_if(|backend| *backend == self.backend);
        let reason = Some(loss.to_string());
        // A worker is lost with a plain failure only if it could not be started.
        let stopped_by = (verdict == Verdict::Fail).then_some(StoppedBy::Setup);
        Self {
            verdict,
            reason,
            stopped_by,
            loss: WorkerFailure { cause: String::new(), ..loss },
            ..self
        }
    }
}
