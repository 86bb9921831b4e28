//! The kinds of file that options such as `--json` write. Each may replace only a file of its own
//! kind, so a forgotten file name, as in `check --json *.yaml`, destroys nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use coincide_formats::InputError;
use coincide_formats::output::is_stdout;
use coincide_formats::output::{Output, holds_data, keep_apart};
use serde::de::IgnoredAny;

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
            Self::Trace => "trace",
            Self::Differences => "list of differences",
            Self::SchedulerStatus => "scheduler status",
        }
    }

    /// Whether `path` is a file of this kind that coincide wrote.
    pub fn describes(self, path: &Path) -> bool {
        if !holds_data(path) {
            return false;
        }
        let mut start = Vec::new();
        let _ = File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start));
        let start = String::from_utf8_lossy(&start);
        let keys = || -> BTreeMap<String, IgnoredAny> {
            // Our JSON files are indented. A history has a report's keys too, but all on one line.
            let file = File::open(path).ok().filter(|_| start.starts_with("{\n"));
            file.and_then(|file| serde_json::from_reader(BufReader::new(file)).ok())
                .unwrap_or_default()
        };
        let has = |keys: &BTreeMap<_, _>, key: &str| {
            keys.contains_key("format") && keys.contains_key(key)
        };
        match self {
            Self::JsonReport => has(&keys(), "results"),
            Self::MergedJsonReport => {
                let keys = keys();
                has(&keys, "results") && !has(&keys, "shard")
            }
            Self::JunitReport => start.contains("<testsuites name=\"coincide"),
            Self::HtmlReport => start.contains("<title>coincide: "),
            Self::Trace => start.starts_with("{\"traceEvents\":["),
            Self::Differences => has(&keys(), "equal"),
            Self::SchedulerStatus => has(&keys(), "clients"),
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
