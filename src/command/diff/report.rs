//! Reading a JSON report: only the keys that every one has, so that a later release's opens too.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::Stop;
use crate::command::report::read;
use crate::files::source::Source;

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
        struct Body {
            #[serde(default)]
            devices: Vec<Device>,
            results: Vec<Entry>,
            error: Option<String>,
        }
        let shown = &source.shown;
        let Body { devices, results, error } = read::parse(&read::text(source)?, shown, 0)?;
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
