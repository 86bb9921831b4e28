//! Reads a JSON report for a comparison.
//!
//! These types are deliberately looser than those of `coincide_report`. They need only the keys
//! that every report has, and they take any word as a verdict or as a kind of finding, so that the
//! report of a later release opens too.

use std::collections::BTreeSet;

use coincide_formats::InputError;
use coincide_formats::source::Source;
use coincide_report::read;
use indexmap::IndexMap;
use serde::Deserialize;

/// The verdicts in a JSON report of any release.
pub struct StoredReport {
    pub(super) backends: IndexMap<String, BackendResults>,
    /// Why its results are not those of a whole run.
    pub(super) problems: Vec<String>,
    /// The backends that are installed, and crash or are refused.
    pub(super) broken: BTreeSet<String>,
}

#[derive(Default)]
pub struct BackendResults {
    pub device: StoredDevice,
    /// The results, by the name of their case.
    pub results: IndexMap<String, StoredResult>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StoredDevice {
    backend: String,
    pub name: String,
    pub driver: String,
}

#[derive(Deserialize)]
#[serde(expecting = "a result, with `case`, `backend` and `verdict`")]
pub struct StoredResult {
    case: String,
    backend: String,
    verdict: String,
    reason: Option<String>,
    known: Option<KnownFailure>,
    signal: Option<String>,
    last_launch: Option<LastLaunch>,
    last_call: Option<String>,
    #[serde(default)]
    findings: Vec<StoredFinding>,
    #[serde(default)]
    waived: Vec<StoredFinding>,
    #[serde(default)]
    old_findings: Vec<StoredFinding>,
    #[serde(default)]
    checks_off: Vec<String>,
    unchecked: Option<String>,
    #[serde(default)]
    sources: Vec<String>,
}

#[derive(Deserialize)]
struct KnownFailure {
    verdict: String,
}

#[derive(Deserialize)]
struct LastLaunch {
    kernel: String,
}

#[derive(Deserialize)]
struct StoredFinding {
    kind: Option<String>,
    message: String,
    #[serde(flatten)]
    place: SourceLine,
    #[serde(default)]
    marks: Vec<SourceLine>,
}

#[derive(Deserialize)]
struct SourceLine {
    file: Option<String>,
    line: Option<u32>,
}

impl SourceLine {
    /// Shows the file and the line. The folder is left out, because it differs between machines.
    fn show(&self) -> Option<String> {
        Some(format!("{}:{}", self.file.as_ref()?.rsplit('/').next()?, self.line?))
    }
}

impl StoredFinding {
    fn show(&self) -> String {
        let places = [&self.place].into_iter().chain(&self.marks).filter_map(SourceLine::show);
        let places = Vec::from_iter(BTreeSet::from_iter(places)).join(", ");
        let labels = Vec::from_iter(
            self.kind.iter().chain([&places]).filter(|label| !label.is_empty()).cloned(),
        );
        match &labels[..] {
            [] => self.message.clone(),
            _ => format!("{} ({})", self.message, labels.join(" at ")),
        }
    }
}

impl StoredResult {
    /// The verdict that the device earned, before any list of known failures was applied.
    pub fn verdict(&self) -> &str {
        self.known.as_ref().map_or(&self.verdict, |known| &known.verdict)
    }

    /// The facts behind the verdict, each as a line for the user. Two results with the same verdict
    /// are equal if they have the same lines, in any order.
    pub fn details(&self) -> Vec<String> {
        let reason = self.reason.as_deref().and_then(|reason| match self.verdict() {
            // A time limit, a driver's last words and a list of known failures belong to the run.
            "pass" | "timeout" => None,
            "crash" => reason.lines().next(),
            _ => Some(reason),
        });
        let call = self.last_call.as_ref().and_then(|call| call.split(' ').next());
        let others = [
            reason.map(str::to_owned),
            self.signal.as_ref().map(|signal| format!("signal {signal}")),
            self.last_launch.as_ref().map(|launch| format!("last launch: `{}`", launch.kernel)),
            call.map(|call| format!("last call: {call}")),
            self.unchecked.as_ref().map(|_| "the unoptimised build was not checked".into()),
            // Which source runs depends on the backend, but one that runs fewer has checked less.
            (self.sources.len() > 1).then(|| format!("{} sources ran", self.sources.len())),
        ];
        let waived = self.waived.iter().map(|finding| format!("waived: {}", finding.show()));
        self.findings
            .iter()
            .map(StoredFinding::show)
            .chain(waived)
            .chain(self.old_findings.iter().map(|finding| format!("old: {}", finding.show())))
            .chain(self.checks_off.iter().map(|kind| format!("the check `{kind}` was off")))
            .chain(others.into_iter().flatten())
            .collect()
    }

    /// What went wrong first, or why it did not run.
    pub fn message(&self) -> Option<&str> {
        let message =
            self.findings.first().map(|finding| &finding.message).or(self.reason.as_ref());
        message.filter(|_| self.verdict() != "pass").map(String::as_str)
    }
}

impl StoredReport {
    /// Reads a report. It refuses one that has no verdict to compare, or two results for one job.
    pub fn read(source: &Source) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Body {
            #[serde(default)]
            devices: Vec<StoredDevice>,
            results: Vec<StoredResult>,
            error: Option<String>,
            #[serde(default)]
            interrupted: bool,
            #[serde(default)]
            unavailable: Vec<Unavailable>,
        }
        #[derive(Deserialize)]
        struct Unavailable {
            backend: String,
            #[serde(default)]
            broken: bool,
        }
        let shown = &source.shown;
        let Body { devices, results, error, interrupted, unavailable } =
            read::parse(&read::text(source)?, shown, 0)?;
        if results.is_empty() {
            let why = error.map(|error| format!(": {error}")).unwrap_or_default();
            return Err(InputError::at(shown, format!("the report has no results{why}")));
        }
        if results.iter().all(|entry| entry.verdict() == "skip") {
            return Err(InputError::at(
                shown,
                "the report has only skips, so there is no verdict to compare",
            ));
        }
        let error = error.map(|error| format!("the run of {shown} ended with an error: {error}"));
        let interruption = interrupted.then(|| format!("the run of {shown} was interrupted"));
        let problems = error.into_iter().chain(interruption).collect();
        let broken = unavailable.into_iter().filter(|missing| missing.broken);
        let broken = broken.map(|missing| missing.backend).collect();
        let mut backends = IndexMap::<String, BackendResults>::new();
        for entry in results {
            let results = &mut backends.entry(entry.backend.clone()).or_default().results;
            if let Some(StoredResult { case, backend, .. }) =
                results.insert(entry.case.clone(), entry)
            {
                return Err(InputError::at(
                    shown,
                    format!("it has two results for {case} on {backend}"),
                ));
            }
        }
        for device in devices {
            if let Some(backend) = backends.get_mut(&device.backend) {
                backend.device = device;
            }
        }
        Ok(Self { backends, problems, broken })
    }
}
