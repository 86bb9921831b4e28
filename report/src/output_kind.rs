//! The kinds of file that options such as `--json` write. Each may replace only a file of its own
//! kind, so a forgotten file name, as in `check --json *.yaml`, destroys nothing.

use std::path::{Path, PathBuf};

use coincide_formats::InputError;
use coincide_formats::output::is_stdout;
use coincide_formats::output::{Output, holds_data, keep_apart};
use coincide_formats::source::Source;
use coincide_formats::text;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{RunKind, lcov, read, sarif};

/// What a command writes to a file that an option names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    /// The JSON report of `check` or `bench`.
    JsonReport,
    /// The JSON report of `merge` or `submit`, which must not replace the report of a shard.
    MergedJsonReport,
    /// A report as JUnit XML.
    JunitReport,
    /// A report as one HTML page.
    HtmlReport,
    /// The findings as SARIF.
    SarifReport,
    /// Coverage in the format of lcov.
    Coverage,
    /// A trace in Chrome's format.
    Trace,
    /// The JSON output of `diff`.
    Differences,
    /// The JSON status of a scheduler.
    SchedulerStatus,
}

impl OutputKind {
    fn name(self) -> &'static str {
        match self {
            Self::JsonReport => "JSON report",
            Self::MergedJsonReport => "merged JSON report",
            Self::JunitReport => "JUnit report",
            Self::HtmlReport => "HTML report",
            Self::SarifReport => "SARIF report",
            Self::Coverage => "coverage",
            Self::Trace => "trace",
            Self::Differences => "list of differences",
            Self::SchedulerStatus => "scheduler status",
        }
    }

    /// Whether `path` is a file of this kind that coincide wrote. Another tool may since have changed
    /// its encoding, or the layout of its JSON.
    pub fn describes(self, path: &Path) -> bool {
        if !holds_data(path) {
            return false;
        }
        let Ok(source) = Source::open(path) else { return false };
        let start = source.start(2048).unwrap_or_default();
        let start = text::decode(&start, "").unwrap_or_default();
        let json = || {
            let text = start.trim_start().starts_with('{').then(|| read::text(&source).ok())??;
            let keys: JsonKeys = serde_json::from_str(&text).ok()?;
            let is_one_line = !text.trim().contains('\n');
            (keys.format > 0 && !(is_one_line && keys.fits_a_history())).then_some(keys)
        };
        let report = || json().filter(|keys| keys.results.is_some() && keys.devices.is_some());
        match self {
            Self::JsonReport => report().is_some(),
            Self::MergedJsonReport => report().is_some_and(|keys| keys.shard.is_none()),
            Self::JunitReport => start.contains("<testsuites name=\"coincide"),
            Self::HtmlReport => start.contains("<title>coincide: "),
            Self::SarifReport => {
                let log = read::text(&source).ok().filter(|_| start.contains(sarif::SCHEMA));
                let log =
                    log.and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
                log.is_some_and(|log| log["runs"][0]["tool"]["driver"]["name"] == "coincide")
            }
            Self::Coverage => start.starts_with(lcov::HEADING),
            Self::Trace => start.starts_with("{\"traceEvents\":["),
            Self::Differences => json().is_some_and(|keys| keys.equal.is_some()),
            Self::SchedulerStatus => json().is_some_and(|keys| keys.clients.is_some()),
        }
    }

    /// Refuses a `path` that cannot be written, or that holds anything but an earlier file of this kind.
    pub fn check_path(self, path: &Path) -> Result<(), InputError> {
        if holds_data(path) && !self.describes(path) {
            let name = self.name();
            let problem = format!(
                "the {name} would replace this file, which is not an earlier {name} of coincide's; \
                 name another file, or remove this one first"
            );
            return Err(InputError::at(path.display(), problem));
        }
        Output::probe(path)
    }
}

/// The keys that tell our JSON files from each other, and from those of a user.
#[derive(Deserialize)]
struct JsonKeys {
    format: u32,
    kind: Option<RunKind>,
    #[serde(default)]
    standalone: bool,
    devices: Option<IgnoredAny>,
    results: Option<Vec<ResultKeys>>,
    shard: Option<IgnoredAny>,
    equal: Option<IgnoredAny>,
    clients: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct ResultKeys {
    timing: Option<IgnoredAny>,
}

impl JsonKeys {
    /// Whether these may be the keys of a history's only run, which must never be replaced.
    fn fits_a_history(&self) -> bool {
        // The oldest histories have no `kind`.
        let has_times = self.results.iter().flatten().any(|result| result.timing.is_some());
        !self.standalone && (has_times || self.kind == Some(RunKind::Bench))
    }
}

/// Refuses `outputs` that cannot be written, or that would replace each other, one of the `inputs`,
/// or any other file of the user's. Each input comes with a description for the message.
pub fn check_apart<'a>(
    outputs: impl Iterator<Item = (&'a PathBuf, OutputKind)>,
    inputs: &[(&Path, &str)],
) -> Result<(), InputError> {
    let outputs = Vec::from_iter(outputs);
    for (position, (output, kind)) in outputs.iter().enumerate() {
        for (earlier, earlier_kind) in &outputs[..position] {
            let what = format!("the {}", earlier_kind.name());
            keep_apart(output, earlier, &what)?;
            if is_stdout(output) && is_stdout(earlier) {
                let problem = format!("standard output is taken by {what}; name a file");
                return Err(InputError::at(output.display(), problem));
            }
        }
        inputs.iter().try_for_each(|(input, what)| keep_apart(output, input, what))?;
        kind.check_path(output)?;
    }
    Ok(())
}
