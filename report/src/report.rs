//! The report of a run of `check`, `run`, `bench` or `merge`.
//!
//! Later releases may add keys to its JSON, but they never remove or change one.

use coincide_core::backend::{DeviceInfo, Finding, FindingKind};
use coincide_core::coverage::Coverage;
use coincide_formats::names::counted;
use coincide_runner::case::Case;
use coincide_runner::results::{Outcome, Verdict};
use coincide_runner::simulation::join_kinds;
use coincide_runner::{Found, Stop};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::origin::{Origin, RunKind};
use crate::physics::Physics;
use crate::shard::Shard;

/// The version of the JSON format.
pub const FORMAT: u32 = 1;

/// Everything that one run has found.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(expecting = "an object with `format` and `results`")]
pub struct Report {
    /// The version of the format, which is [`FORMAT`] in a new report.
    pub format: u32,
    /// The version of coincide that ran.
    pub version: String,
    /// When and where the run took place.
    #[serde(flatten)]
    pub origin: Origin,
    /// How long the run took.
    pub seconds: f64,
    /// Whether a signal ended the run early.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// Why nothing could be run, or compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Under `coincide run`, the program's own exit code, unless a signal has ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// If this run is one shard of a larger run, which one it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Whether its times replace all earlier ones as a baseline.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepted: bool,
    /// In a history, whether the gate has not compared all the times of this run. Such a run cannot
    /// start a baseline.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unjudged: bool,
    /// Whether the run was a check, a soak, a benchmark or that of a program.
    #[serde(default)]
    pub kind: RunKind,
    /// The kinds of fault that were not looked for, because `--checks` leaves them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks_off: Vec<FindingKind>,
    /// The devices that were used.
    pub devices: Vec<Device>,
    /// The backends that have no usable device.
    pub unavailable: Vec<Missing>,
    /// The backends that were asked for by name, each of which must run a case.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required: Vec<String>,
    /// One outcome for each case and backend.
    pub results: Vec<Outcome>,
    /// If there was a baseline, those of its findings that this run no longer has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gone: Option<Vec<Finding>>,
    /// The waivers that have matched no finding.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused_waivers: Vec<String>,
    /// How much of the kernels has run, if that was counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The table of kernels for each backend, if the run was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Vec<serde_json::Value>>,
    /// Histograms for the cases that ask for plots.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub physics: Vec<Physics>,
}

/// A device that took part in a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Device {
    /// The name that picks the device, such as `cuda:0`.
    pub backend: String,
    /// The device's properties.
    #[serde(flatten)]
    pub info: DeviceInfo,
}

/// A backend that has no usable device.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Missing {
    /// The name of the backend.
    pub backend: String,
    /// Why it is unavailable, and what to do about that.
    pub reason: String,
    /// Whether the backend is installed, but crashes or is refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub broken: bool,
}

/// How a run ends when its verdicts say all that there is to say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunStatus {
    /// Something has run, and nothing has failed.
    Passed,
    /// At least one case has failed, crashed or timed out.
    Failed,
}

impl Report {
    /// An empty report for a run that starts now.
    pub fn start() -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            origin: Origin::here(),
            ..Self::default()
        }
    }

    /// Adds the devices and the missing backends. `broken` names those that are installed but
    /// unusable.
    pub fn add_devices(&mut self, found: &Found, broken: &[String]) {
        let devices = found
            .targets
            .iter()
            .map(|target| Device { backend: target.name().into(), info: target.info().clone() });
        self.devices.extend(devices);
        self.unavailable.extend(found.missing.iter().map(|(backend, why)| Missing {
            backend: backend.clone(),
            reason: why.to_string(),
            broken: broken.contains(backend),
        }));
    }

    /// Adds plots for each case that asks for them and has passed on some backend.
    /// `note` is told of a case that cannot be plotted.
    pub fn add_physics(&mut self, cases: &[Case], note: impl Fn(String)) {
        self.physics
            .extend(cases.iter().filter_map(|case| Physics::of(case, &self.results, &note)));
    }

    /// Keeps in `unused_waivers` only those that no result has used, each once.
    pub fn drop_used_waivers(&mut self) {
        let used = self.results.iter().flat_map(|outcome| &outcome.waived);
        let mut seen = IndexSet::<_>::from_iter(used.map(|waived| waived.waiver.clone()));
        self.unused_waivers.retain(|name| seen.insert(name.clone()));
    }

    /// The names of the checks that were off, with commas, if there were any.
    pub fn names_of_checks_off(&self) -> Option<String> {
        (!self.checks_off.is_empty()).then(|| join_kinds(&self.checks_off, ", "))
    }

    /// The names of the backends that were used, each once.
    pub fn backends(&self) -> IndexSet<&str> {
        self.devices.iter().map(|device| &*device.backend).collect()
    }

    /// The devices behind one backend name. There are several if shards ran on different machines.
    pub fn devices_of(&self, backend: &str) -> impl Iterator<Item = &DeviceInfo> {
        self.devices
            .iter()
            .filter(move |device| device.backend == backend)
            .map(|device| &device.info)
    }

    /// Says how the run should end. With `no_skips`, a skipped case fails the run.
    ///
    /// # Errors
    /// If the run should end with a message, because the verdicts alone do not show what is wrong.
    pub fn status(&self, no_skips: bool) -> Result<RunStatus, Stop> {
        let skipped =
            self.results.iter().filter(|outcome| outcome.verdict == Verdict::Skip).count();
        let bad_input = self.results.iter().find(|outcome| outcome.bad_input);
        if let Some(reason) = bad_input.and_then(|bad| bad.reason.clone()) {
            Err(Stop::BadInput(reason))
        } else if self.results.iter().any(|outcome| outcome.verdict.is_failure()) {
            Ok(RunStatus::Failed)
        } else if skipped > 0 && no_skips {
            Err(Stop::Failed(format!("--no-skips: {} skipped", counted(skipped, "case"))))
        } else if let Some(Missing { backend, reason, .. }) =
            self.unavailable.iter().find(|missing| missing.broken)
        {
            Err(Stop::Unavailable(format!("`{backend}` is unavailable: {reason}")))
        } else if skipped == self.results.len() {
            Err(Stop::Unavailable("nothing could run".into()))
        } else if let Some(why) = self.idle_backend() {
            Err(Stop::Unavailable(why))
        } else {
            Ok(RunStatus::Passed)
        }
    }

    /// Says which required backend has run no case, if one has not. A shard cannot tell, since
    /// another shard may have the cases for it.
    pub fn idle_backend(&self) -> Option<String> {
        let has_run = |backend: &String| {
            let mut run = self.results.iter().filter(|outcome| outcome.verdict != Verdict::Skip);
            run.any(|outcome| outcome.backend == *backend || outcome.placed_on.contains(backend))
        };
        let is_whole = self.shard.is_none() && !self.interrupted;
        let idle = self.required.iter().find(|backend| is_whole && !has_run(backend))?;
        Some(format!("`{idle}` was asked for, and has skipped every case"))
    }
}
