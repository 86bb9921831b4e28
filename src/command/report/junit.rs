//! The report as JUnit XML, with one test suite for each backend.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Report;
use crate::check::{Outcome, Verdict};

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut junit = quick_junit::Report::new("coincide");
    for backend in report.backends() {
        let mut suite = TestSuite::new(backend);
        for info in report.devices_of(backend) {
            suite
                .add_properties([("device", info.name.as_str()), ("driver", info.driver.as_str())]);
        }
        suite.add_test_cases(
            report.results.iter().filter(|outcome| outcome.backend == backend).map(test_case),
        );
        junit.add_test_suite(suite);
    }
    if let Some(error) = &report.error {
        let (mut suite, mut status) =
            (TestSuite::new("coincide"), TestCaseStatus::non_success(NonSuccessKind::Error));
        status.set_message(error);
        suite.add_test_case(TestCase::new("devices", status));
        junit.add_test_suite(suite);
    }
    junit.serialize(out).map_err(io::Error::other)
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
    case.set_classname(&outcome.backend)
        .set_time(Duration::try_from_secs_f64(outcome.seconds).unwrap_or_default());
    case
}
