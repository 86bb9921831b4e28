//! What a job found, as reports store it.

use std::fmt;

use coincide_core::backend::{Finding, FindingKind};
use coincide_core::compare::{Difference, ulp_distance};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Skip,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The result of one case on one backend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub case: String,
    pub backend: String,
    pub verdict: Verdict,
    /// Why the case was skipped, or could not be run to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub findings: Vec<Located>,
    /// The command that runs this job again.
    pub replay: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_options: Option<String>,
    /// Whether the kernels came from the disk cache, so that the compiler was not tested.
    pub from_cache: bool,
    /// The smallest that any launch had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_size: Option<u32>,
    /// How often the whole chain ran.
    pub repeats: u32,
    /// The distinct hashes of all products, over those runs.
    pub hashes: Vec<String>,
    pub seconds: f64,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}: {} on {}", self.verdict, self.case, self.backend)?;
        for Located { finding, .. } in &self.findings {
            writeln!(formatter, "  {}: {}", finding.kind, finding.message)?;
        }
        if let Some(reason) = &self.reason {
            writeln!(formatter, "  {reason}")?;
        }
        if self.hashes.len() > 1 {
            writeln!(
                formatter,
                "  flaky: {} runs gave {} different results",
                self.repeats,
                self.hashes.len()
            )?;
        }
        if self.backend == "scalar" && !self.findings.is_empty() {
            writeln!(
                formatter,
                "  help: goldens come from this engine, so it or the case has changed since `coincide bless`"
            )?;
        }
        write!(formatter, "  replay: {}", self.replay)
    }
}

/// A finding, and for a mismatch its place in the products, for scripts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Located {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(flatten)]
    pub value: Option<WrongValue>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WrongValue {
    pub column: String,
    pub event: usize,
    pub row: usize,
    /// As text, since JSON has no NaN or infinity.
    pub expected: String,
    pub actual: String,
    pub ulp: Option<u64>,
    pub differing_rows: usize,
}

impl From<Finding> for Located {
    fn from(finding: Finding) -> Self {
        Self { finding, stage: None, table: None, value: None }
    }
}

impl Located {
    /// A mismatch in a product that `problem` describes.
    pub fn in_table(stage: &str, table: &str, problem: impl fmt::Display) -> Self {
        let message = format!("stage `{stage}`, table `{table}`, {problem}");
        Self {
            finding: Finding::new(FindingKind::Mismatch, message),
            stage: Some(stage.to_owned()),
            table: Some(table.to_owned()),
            value: None,
        }
    }

    pub fn mismatch(stage: &str, table: &str, difference: Difference) -> Self {
        let mut located = Self::in_table(stage, table, &difference);
        if let Difference::Value { column, event, row, expected, actual, differing_rows, .. } =
            difference
        {
            let ulp = ulp_distance(expected, actual);
            let (expected, actual) = (expected.to_string(), actual.to_string());
            located.value =
                Some(WrongValue { column, event, row, expected, actual, ulp, differing_rows });
        }
        located
    }
}
