//! The JSON and JUnit reports of `check`.

use std::io::{self, Write};
use std::time::Duration;

use coincide_core::backend::DeviceInfo;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;

use crate::Found;
use crate::check::{Outcome, Verdict};
use crate::timeline::KernelTable;

pub const FORMAT: u32 = 1;

/// Later releases add keys to this format, and never remove or change one.
#[derive(Serialize)]
struct Report<'a> {
    format: u32,
    version: &'static str,
    seconds: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    interrupted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    devices: Vec<Device<'a>>,
    unavailable: Vec<Missing<'a>>,
    results: &'a [Outcome],
    #[serde(skip_serializing_if = "Option::is_none")]
    metrics: Option<&'a [KernelTable]>,
}

#[derive(Serialize)]
struct Device<'a> {
    backend: &'a str,
    #[serde(flatten)]
    info: &'a DeviceInfo,
}

#[derive(Serialize)]
struct Missing<'a> {
    backend: &'a str,
    reason: String,
}

/// What a report tells of.
pub struct Run<'a> {
    pub found: &'a Found,
    pub results: &'a [Outcome],
    /// If anything was to be recorded.
    pub metrics: Option<&'a [KernelTable]>,
    pub seconds: f64,
    pub interrupted: bool,
    /// Why nothing could be run.
    pub error: Option<&'a str>,
}

impl Run<'_> {
    pub fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { found, results, metrics, seconds, interrupted, error } = *self;
        let devices = found
            .targets
            .iter()
            .map(|target| Device { backend: target.name(), info: target.info() });
        let missing =
            found.missing.iter().map(|(backend, why)| Missing { backend, reason: why.to_string() });
        let report = Report {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            seconds,
            interrupted,
            error,
            devices: devices.collect(),
            unavailable: missing.collect(),
            results,
            metrics,
        };
        serde_json::to_writer_pretty(&mut *out, &report)?;
        writeln!(out)
    }

    /// One test suite for each backend.
    pub fn junit(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { found, results, .. } = self;
        let mut report = quick_junit::Report::new("coincide");
        for target in &found.targets {
            let mut suite = TestSuite::new(target.name());
            let info = target.info();
            suite
                .add_properties([("device", info.name.as_str()), ("driver", info.driver.as_str())]);
            suite.add_test_cases(
                results.iter().filter(|outcome| outcome.backend == target.name()).map(test_case),
            );
            report.add_test_suite(suite);
        }
        if let Some(error) = self.error {
            let (mut suite, mut status) =
                (TestSuite::new("coincide"), TestCaseStatus::non_success(NonSuccessKind::Error));
            status.set_message(error);
            suite.add_test_case(TestCase::new("devices", status));
            report.add_test_suite(suite);
        }
        report.serialize(out).map_err(io::Error::other)
    }
}

fn test_case(outcome: &Outcome) -> TestCase {
    let mut status = match outcome.verdict {
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Crash | Verdict::Timeout => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Skip | Verdict::Known => TestCaseStatus::skipped(),
    };
    let first_finding = outcome.findings.first().map(|located| &located.finding.message);
    let known = outcome.known.as_ref().filter(|_| outcome.verdict == Verdict::Known);
    let known = known.map(|known| format!("known: {}", known.reason));
    if let Some(message) = known.as_ref().or(first_finding).or(outcome.reason.as_ref()) {
        status.set_message(message).set_description(outcome.to_string());
    }
    let mut case = TestCase::new(&outcome.case, status);
    case.set_classname(&outcome.backend).set_time(Duration::from_secs_f64(outcome.seconds));
    case
}
