//! Prints the details and the totals that follow the matrix of verdicts.

use coincide_formats::names::counted;
use coincide_formats::text::printable;
use coincide_runner::results::{Outcome, Verdict};
use indexmap::IndexMap;

use super::{recording, review, say};
use crate::Report;
use crate::text::{Diagnostic, OutcomeText};

/// How many of `outcomes` have this `verdict`.
pub fn count(outcomes: &[Outcome], verdict: Verdict) -> usize {
    outcomes.iter().filter(|outcome| outcome.verdict == verdict).count()
}

/// Prints the skips, the notes and the failures, and then the number of results with each verdict
/// and the checks that were off.
pub fn show(report: &Report) {
    let (outcomes, seconds) = (&report.results, report.seconds);
    show_details(outcomes);
    let paragraphs = [review::paragraphs(report), recording::paragraphs(outcomes)].concat();
    paragraphs.iter().for_each(|text| say(printable(&format!("\n{text}"))));
    let counts = [
        (Verdict::Pass, "passed", true),
        (Verdict::Fail, "failed", true),
        (Verdict::Crash, "crashed", false),
        (Verdict::Timeout, "timed out", false),
        (Verdict::Known, "known to fail", false),
        (Verdict::Skip, "skipped", true),
    ]
    .map(|(verdict, word, is_usual)| {
        let count = count(outcomes, verdict);
        (is_usual || count > 0).then(|| format!("{count} {word}"))
    });
    let soaked: u64 =
        outcomes.iter().filter_map(|outcome| outcome.soaked).fold(0, u64::saturating_add);
    if soaked > 0 {
        say(format!("\n{} with fresh events", counted(soaked as usize, "run")));
    }
    let counts = Vec::from_iter(counts.into_iter().flatten()).join(", ");
    let off = report.names_of_checks_off().map(|off| format!(", with these checks off: {off}"));
    say(format!("\n{counts} in {seconds:.1} s{}", off.unwrap_or_default()));
}

/// Prints why cases were skipped, once for each backend and reason, what was waived or noted,
/// and each failure.
fn show_details(outcomes: &[Outcome]) {
    let mut skips = IndexMap::<_, Vec<&str>>::new();
    for Outcome { case, backend, reason, .. } in
        outcomes.iter().filter(|outcome| outcome.verdict == Verdict::Skip)
    {
        skips.entry((backend, reason.as_deref().unwrap_or_default())).or_default().push(case);
    }
    for ((backend, reason), cases) in skips {
        let cases =
            if let [case] = cases[..] { case.to_owned() } else { counted(cases.len(), "case") };
        say(printable(&format!("\nskip: {cases} on {backend}\n  {reason}")));
    }
    for outcome in outcomes {
        let job = format!("{} on {}", outcome.case, outcome.backend);
        for waived in &outcome.waived {
            say(printable(&review::waived(&job, waived)));
        }
        for note in &outcome.notes {
            say(printable(&format!("\nnote: {job}\n{}", Diagnostic(note))));
        }
        // Where that has made it a skip, the reason has been shown already.
        if let Some(why) = outcome.unchecked.as_ref().filter(|_| outcome.verdict != Verdict::Skip) {
            let why = why.replace('\n', "\n  ");
            say(printable(&format!(
                "\nnote: {job}\n  the unoptimised build was not checked: {why}"
            )));
        }
        if outcome.verdict.is_failure() || outcome.verdict == Verdict::Known {
            say(printable(&format!("\n{}", OutcomeText(outcome))));
        }
    }
}
