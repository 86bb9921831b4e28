//! The end of `coincide run`. All of it goes to standard error, since standard output is the program's.

use coincide_formats::names::counted;
use coincide_runner::results::{Outcome, Verdict};

use super::{note, review};
use crate::Report;
use crate::text::{Diagnostic, OutcomeText};

/// Such as "3 launches".
pub fn launches(count: u64) -> String {
    format!("{count} launch{}", if count == 1 { "" } else { "es" })
}

/// Prints each note and each failure, and then one line for the whole run with its `launch_count`.
pub fn show(report: &Report, launch_count: u64) {
    for outcome in &report.results {
        outcome.waived.iter().for_each(|waived| note(review::waived(&outcome.case, waived)));
        for finding in &outcome.notes {
            note(format!("\nnote: {}\n{}", outcome.case, Diagnostic(finding).without_kind()));
        }
        // The reason of the first refusal is the run's error.
        let is_shown_later = report.results.iter().find(|it| it.bad_input) == Some(outcome);
        if outcome.verdict.is_failure() && !(is_shown_later && outcome.findings.is_empty()) {
            let reason = outcome.reason.clone().filter(|_| !is_shown_later);
            note(format!("\n{}", OutcomeText(&Outcome { reason, ..outcome.clone() })));
        }
    }
    if report.error.is_none() {
        review::paragraphs(report).iter().for_each(|text| note(format!("\n{text}")));
        let count = |is_counted: fn(Verdict) -> bool| {
            report.results.iter().filter(|it| is_counted(it.verdict)).count()
        };
        let (passed, failed) =
            (count(|verdict| verdict == Verdict::Pass), count(Verdict::is_failure));
        let findings =
            counted(report.results.iter().map(|outcome| outcome.findings.len()).sum(), "finding");
        let off = report
            .names_of_checks_off()
            .map(|off| format!(", with these checks off: {off}"))
            .unwrap_or_default();
        let processes = if passed == 1 { "process" } else { "processes" };
        note(format!(
            "\ncoincide: {passed} {processes} passed, {failed} failed; {findings} in {}, {:.1} s{off}",
            launches(launch_count),
            report.seconds
        ));
    }
}
