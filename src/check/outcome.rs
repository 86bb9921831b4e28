//! What a job found, as reports store it.

use std::fmt;

use coincide_core::backend::{Finding, FindingKind};
use coincide_core::compare::{Arrangement, Difference, describe_values, ulp_distance};
use coincide_core::table::Table;
use serde::{Deserialize, Serialize};

use crate::Stop;
use crate::case::chain::hashes;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    #[default]
    Skip,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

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
    pub findings: Vec<Located>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<Waived>,
    /// The user's source files that ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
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
    /// How often the whole chain, or all launches, ran.
    pub repeats: u32,
    /// The distinct hashes of all products, over those runs.
    pub hashes: Vec<String>,
    pub seconds: f64,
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
    pub(super) fn conclude(&mut self, ended: Result<(), Stop>) {
        let is_clean = ended.is_ok() && self.findings.is_empty();
        self.verdict = if is_clean { Verdict::Pass } else { Verdict::Fail };
        self.bad_input = matches!(ended, Err(Stop::BadInput(_)));
        self.reason = ended.err().map(|stop| stop.to_string());
    }

    /// Notes the hash of one run's results, and returns whether it is a new one.
    pub(super) fn add_hash(&mut self, results: &[Table]) -> bool {
        let columns: String =
            hashes::of(results).into_values().flat_map(|table| table.into_values()).collect();
        let hash = blake3::hash(columns.as_bytes()).to_string();
        let is_new = !self.hashes.contains(&hash);
        self.hashes.extend(is_new.then_some(hash));
        is_new
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}: {} on {}", self.verdict, self.case, self.backend)?;
        for Located { finding, .. } in &self.findings {
            writeln!(formatter, "  {}: {}", finding.kind, finding.message)?;
        }
        if let Some(reason) = &self.reason {
            writeln!(formatter, "  {}", reason.replace('\n', "\n  "))?;
        }
        if self.hashes.len() > self.sources.len().max(1) {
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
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
        Self { finding, stage: None, table: None, buffer: None, value: None }
    }
}

impl Located {
    /// A mismatch in a product that `problem` describes.
    pub fn in_table(stage: &str, table: &str, problem: impl fmt::Display) -> Self {
        let message = format!("stage `{stage}`, table `{table}`, {problem}");
        let found = Finding::new(FindingKind::Mismatch, message).into();
        Self { stage: Some(stage.to_owned()), table: Some(table.to_owned()), ..found }
    }

    pub fn mismatch(stage: &str, table: &str, difference: Difference) -> Self {
        let located = Self::in_table(stage, table, &difference);
        Self { value: WrongValue::of(difference), ..located }
    }

    /// A mismatch in one of a user's buffers or views.
    pub fn in_buffer(name: &str, difference: Difference, arrangement: Arrangement) -> Self {
        let message = match difference {
            Difference::Value { row, expected, actual, differing_rows, rows, .. } => {
                let values = match arrangement {
                    Arrangement::Labels => format!(
                        ": expected {expected}, got {actual}, and no renumbering makes them one"
                    ),
                    Arrangement::Unordered => {
                        format!(" when sorted: {}", describe_values(expected, actual))
                    }
                    _ => format!(": {}", describe_values(expected, actual)),
                };
                format!("`{name}[{row}]`{values}; {differing_rows} of {rows} elements differ")
            }
            Difference::Rows { expected, actual, .. } => {
                format!("`{name}`: expected {expected} elements, got {actual}")
            }
            _ => format!("`{name}`: {difference}"),
        };
        let found = Finding::new(FindingKind::Mismatch, message).into();
        Self { buffer: Some(name.to_owned()), value: WrongValue::of(difference), ..found }
    }
}

impl WrongValue {
    fn of(difference: Difference) -> Option<Self> {
        let Difference::Value { column, event, row, expected, actual, differing_rows, .. } =
            difference
        else {
            return None;
        };
        let ulp = ulp_distance(expected, actual);
        let (expected, actual) = (expected.to_string(), actual.to_string());
        Some(Self { column, event, row, expected, actual, ulp, differing_rows })
    }
}
