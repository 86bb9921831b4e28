//! What a job found, as reports store it.

use std::fmt;

use coincide_core::backend::{Finding, FindingKind, Mark};
use coincide_core::compare::{Arrangement, Difference, describe_values, ulp_distance};
use coincide_core::table::{Table, Values};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::histogram::{self, Bin};
use super::{Diagnostic, Schedules, WorkerFailure};
use crate::Stop;
use crate::bench::Timing;
use crate::case::Waiver;
use crate::case::chain::hashes;
use crate::known::Known;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Crash,
    Timeout,
    #[default]
    Skip,
    Known,
}

impl Verdict {
    /// Whether it fails the run.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Crash | Self::Timeout)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What has kept a case from running, where that decides whether it can be a known failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoppedBy {
    /// The stored answer is missing or damaged.
    Golden,
    /// The worker process could not start, load the case or find its device again.
    Setup,
    /// The backend's compiler has refused the source.
    Compiler,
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

    /// Keeps a case from passing when its unoptimised build should have been checked and was not.
    pub(super) fn require_unoptimised_build(&self) -> Result<(), Stop> {
        match self.unchecked.as_ref().filter(|_| self.findings.is_empty()) {
            Some(why) => Err(Stop::Unavailable(format!(
                "the optimised build is right, but the unoptimised one could not be checked: {why}\n\
                 `--schedules 1` checks the optimised build alone"
            ))),
            None => Ok(()),
        }
    }

    /// Files a finding as a fault, a note or waived, unless one like it is there. `context` says
    /// what run it is from.
    pub(super) fn add(
        &mut self,
        found: impl Into<LocatedFinding>,
        waivers: &[Waiver],
        context: &str,
    ) {
        let mut located: LocatedFinding = found.into();
        let waiver = waivers.iter().find(|waiver| waiver.covers(&located.finding));
        let is_new = |known: &Finding| !known.is_like(&located.finding);
        let is_new = match waiver {
            Some(_) => self.waived.iter().all(|known| is_new(&known.finding)),
            None => self.findings.iter().map(|known| &known.finding).chain(&self.notes).all(is_new),
        };
        located.finding.message += context;
        match waiver {
            _ if !is_new => {}
            Some(Waiver { reason, .. }) => {
                self.waived.push(Waived { finding: located.finding, reason: reason.clone() });
            }
            None if located.finding.is_note => self.notes.push(located.finding),
            None => self.findings.push(located),
        }
    }

    pub fn add_all(&mut self, findings: Vec<Finding>, waivers: &[Waiver], context: &str) {
        findings.into_iter().for_each(|finding| self.add(finding, waivers, context));
    }

    /// Whether results may vary with the order only because they are made of junk.
    pub(super) fn has_junk(&self) -> bool {
        self.findings.iter().any(|known| known.finding.kind == FindingKind::Uninitialized)
    }

    pub(super) fn all_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        let faults = self.findings.iter_mut().map(|located| &mut located.finding);
        faults
            .chain(self.waived.iter_mut().map(|waived| &mut waived.finding))
            .chain(&mut self.notes)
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
        for LocatedFinding { finding, .. } in &self.findings {
            writeln!(formatter, "{}", Diagnostic(finding))?;
        }
        if let Some(reason) = &self.reason {
            writeln!(formatter, "  {}", reason.replace('\n', "\n  "))?;
        }
        if let Some(known) = self.known.as_ref().filter(|_| self.verdict == Verdict::Known) {
            writeln!(formatter, "  expected: {}", known.reason.replace('\n', "\n  "))?;
        }
        if self.hashes.len() > self.sources.len().max(1) {
            writeln!(
                formatter,
                "  flaky: {} runs gave {} different results",
                self.repeats,
                self.hashes.len()
            )?;
        }
        if self.backend == "scalar" && self.findings.iter().any(|found| found.stage.is_some()) {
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
pub struct LocatedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// Whether this is a mismatch that only the unoptimised build has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unoptimised: bool,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ulp_histogram: Vec<Bin>,
}

impl From<Finding> for LocatedFinding {
    fn from(finding: Finding) -> Self {
        Self { finding, stage: None, table: None, buffer: None, unoptimised: false, value: None }
    }
}

impl LocatedFinding {
    /// Adds the places where the wrong value was written.
    pub(super) fn written_at(self, marks: Vec<Mark>) -> Self {
        Self { finding: self.finding.with_marks(marks), ..self }
    }

    /// Adds how far each row of the wrong column is from the expected one.
    pub(super) fn with_histogram(mut self, tables: [&Table; 2]) -> Self {
        if let Some(value) = &mut self.value {
            let [expected, actual] = tables.map(|table| {
                table
                    .columns()
                    .filter(|values| values.column.name == value.column)
                    .flat_map(Values::iter)
            });
            let distances = expected.zip(actual).filter_map(|(a, b)| histogram::distance(a, b));
            value.ulp_histogram = histogram::by_powers_of_two(distances);
        }
        self
    }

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
        Some(Self {
            column,
            event,
            row,
            expected,
            actual,
            ulp,
            differing_rows,
            ulp_histogram: Vec::new(),
        })
    }
}
