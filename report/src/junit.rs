//! The report as JUnit XML, with one test suite for each backend.

use std::io::{self, Write};
use std::time::Duration;

use coincide_runner::results::{Outcome, Verdict};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::markup::legal;
use super::{Report, RunKind};
use crate::text::OutcomeText;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // A CI service joins the files of a job, and takes tests with equal names for one.
    let prefix = match report.kind {
        RunKind::Check => "",
        RunKind::Soak => "soak.",
        RunKind::Run => "run.",
        RunKind::Bench => "bench.",
    };
    let mut junit = quick_junit::Report::new("coincide");
    for backend in report.backends() {
        let name = format!("{prefix}{}", one_line(backend));
        let mut suite = TestSuite::new(&name);
        for info in report.devices_of(backend) {
            let (device, driver) = (one_line(&info.name), one_line(&info.driver));
            suite.add_properties([("device", &*device), ("driver", &*driver)]);
        }
        if let Some(off) = report.names_of_checks_off() {
            suite.add_property(("checks_off", &*off));
        }
        let results = report.results.iter().filter(|outcome| outcome.backend == backend);
        suite.add_test_cases(results.map(|outcome| test_case(outcome, &name)));
        junit.add_test_suite(suite);
    }
    if let Some(problem) = problem(report) {
        let name = format!("{prefix}coincide");
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(lines(&problem));
        let (mut suite, mut case) = (TestSuite::new(&name), TestCase::new("devices", status));
        case.set_classname(name);
        suite.add_test_case(case);
        junit.add_test_suite(suite);
    }
    junit.serialize(out).map_err(io::Error::other)
}

/// Why the run is not green, where no result shows it.
pub fn problem(report: &Report) -> Option<String> {
    let has_failed = report.results.iter().any(|outcome| outcome.verdict.is_failure());
    let stop = report.status(false).err().filter(|_| !has_failed);
    (report.error.clone())
        .or(report.interrupted.then(|| "the run was interrupted".into()))
        .or(stop.map(|stop| stop.to_string()))
}

/// Escapes a name. A parser would turn a line feed or a tab into a space, which could make two
/// names equal.
fn one_line(text: &str) -> String {
    legal(text).replace('\n', "\\n").replace('\t', "\\t")
}

/// Escapes a message. Tabs become spaces, because the XML writer would drop them.
fn lines(text: &str) -> String {
    legal(text).replace('\t', "    ")
}

fn test_case(outcome: &Outcome, suite: &str) -> TestCase {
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
        status
            .set_message(lines(message))
            .set_description(lines(&OutcomeText(outcome).to_string()));
    }
    let mut case = TestCase::new(one_line(&outcome.case), status);
    case.set_classname(suite)
        .set_time(Duration::try_from_secs_f64(outcome.seconds).unwrap_or_default());
    case
}
