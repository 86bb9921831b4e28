//! Reading a JSON report: only the keys that every one has, so that a later release's opens too.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::Stop;
use crate::command::reports::FORMAT;
use crate::files::{self, text};

const MAX_BYTES: usize = 1 << 30;

pub struct Report {
    pub backends: IndexMap<String, Backend>,
}

#[derive(Default)]
pub struct Backend {
    pub device: Device,
    /// By case.
    pub results: IndexMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Device {
    backend: String,
    pub name: String,
    pub driver: String,
}

#[derive(Deserialize)]
#[serde(expecting = "a result, with `case`, `backend` and `verdict`")]
pub struct Entry {
    case: String,
    backend: String,
    verdict: String,
    reason: Option<String>,
    known: Option<Known>,
    #[serde(default)]
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Known {
    verdict: String,
}

#[derive(Deserialize)]
struct Finding {
    message: String,
}

impl Entry {
    /// The device's own doing, whatever list of known failures the run was given.
    pub fn verdict(&self) -> &str {
        self.known.as_ref().map_or(&self.verdict, |known| &known.verdict)
    }

    /// What went wrong first, or why it did not run.
    pub fn message(&self) -> Option<&str> {
        let message =
            self.findings.first().map(|finding| &finding.message).or(self.reason.as_ref());
        message.filter(|_| self.verdict() != "pass").map(String::as_str)
    }
}

impl Report {
    pub fn read(path: &Path) -> Result<Self, Stop> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object with `format` and `results`")]
        struct Heading {
            format: u32,
        }
        #[derive(Deserialize)]
        struct Body {
            #[serde(default)]
            devices: Vec<Device>,
            results: Vec<Entry>,
        }
        let shown = path.display().to_string();
        let bytes = files::read(path, MAX_BYTES).map_err(|error| Stop::at(&shown, error))?;
        let text = text::decode(&bytes, &shown)?;
        let refusal = |error: serde_json::Error| {
            let (line, column) = (error.line(), error.column());
            let problem =
                error.to_string().replace(&format!(" at line {line} column {column}"), "");
            Stop::at(
                format!("{shown}:{line}:{column}"),
                format!("this is no whole report of `coincide check --json`: {problem}"),
            )
        };
        let Heading { format } = serde_json::from_str(&text).map_err(refusal)?;
        if format != FORMAT {
            return Err(Stop::at(
                &shown,
                format!("its format is {format}, and this coincide reads format {FORMAT}"),
            ));
        }
        let Body { devices, results } = serde_json::from_str(&text).map_err(refusal)?;
        if results.is_empty() {
            return Err(Stop::at(&shown, "the report has no results"));
        }
        let mut backends = IndexMap::<String, Backend>::new();
        for entry in results {
            let results = &mut backends.entry(entry.backend.clone()).or_default().results;
            if let Some(Entry { case, backend, .. }) = results.insert(entry.case.clone(), entry) {
                return Err(Stop::at(
                    &shown,
                    format!("it has two results for {case} on {backend}"),
                ));
            }
        }
        for device in devices {
            if let Some(backend) = backends.get_mut(&device.backend) {
                backend.device = device;
            }
        }
        Ok(Self { backends })
    }
}
