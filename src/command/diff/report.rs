//! Reading a JSON report: only the keys that every one has, so that a later release's opens too.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::Stop;
use crate::command::reports::FORMAT;
use crate::files::source::Source;
use crate::files::text;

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
    signal: Option<String>,
    last_launch: Option<Launch>,
    last_call: Option<String>,
    #[serde(default)]
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Known {
    verdict: String,
}

#[derive(Deserialize)]
struct Launch {
    kernel: String,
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

    /// What two results have in common if they are the same. A time limit, and a driver's last
    /// words, are not among that.
    pub fn essence(&self) -> [Option<&str>; 5] {
        let message = self.message().filter(|_| self.verdict() != "timeout");
        let kernel = self.last_launch.as_ref().map(|launch| launch.kernel.as_str());
        let call = self.last_call.as_ref().and_then(|call| call.split(' ').next());
        [
            Some(self.verdict()),
            message.and_then(|text| text.lines().next()),
            self.signal.as_deref(),
            kernel,
            call,
        ]
    }

    /// What went wrong first, or why it did not run.
    pub fn message(&self) -> Option<&str> {
        let message =
            self.findings.first().map(|finding| &finding.message).or(self.reason.as_ref());
        message.filter(|_| self.verdict() != "pass").map(String::as_str)
    }
}

impl Report {
    pub fn read(source: &Source) -> Result<Self, Stop> {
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
            error: Option<String>,
        }
        let (shown, bytes) = (&source.shown, source.start(MAX_BYTES + 1)?);
        if bytes.len() > MAX_BYTES {
            return Err(source.error(format!("a report may have at most {MAX_BYTES} bytes")));
        }
        let text = text::decode(&bytes, shown)?;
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
                shown,
                format!("its format is {format}, and this coincide reads format {FORMAT}"),
            ));
        }
        let Body { devices, results, error } = serde_json::from_str(&text).map_err(refusal)?;
        if results.is_empty() {
            let why = error.map(|error| format!(": {error}")).unwrap_or_default();
            return Err(Stop::at(shown, format!("the report has no results{why}")));
        }
        let mut backends = IndexMap::<String, Backend>::new();
        for entry in results {
            let results = &mut backends.entry(entry.backend.clone()).or_default().results;
            if let Some(Entry { case, backend, .. }) = results.insert(entry.case.clone(), entry) {
                return Err(Stop::at(shown, format!("it has two results for {case} on {backend}")));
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
