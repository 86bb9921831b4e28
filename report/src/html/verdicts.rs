//! The matrix of cases and backends, and each failure.

use coincide_runner::results::histogram::Bin;
use coincide_runner::results::{LocatedFinding, Outcome, Verdict};
use indexmap::IndexMap;
use maud::{Markup, html};

use super::charts::{self, Datum};
use super::family;
use crate::Report;
use crate::text::Diagnostic;

const VERDICTS: [Verdict; 6] =
    [Verdict::Fail, Verdict::Crash, Verdict::Timeout, Verdict::Pass, Verdict::Known, Verdict::Skip];

pub fn counts<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Markup {
    let verdicts = Vec::from_iter(outcomes.into_iter().map(|outcome| outcome.verdict));
    let counts = VERDICTS
        .map(|verdict| (verdict, verdicts.iter().filter(|&&other| other == verdict).count()));
    html! { @for (verdict, count) in counts { @if count > 0 { span.verdict.(verdict) { (count) " " (verdict) } } } }
}

fn has_details(outcome: &Outcome) -> bool {
    outcome.verdict.is_failure() || outcome.verdict == Verdict::Known
}

/// The verdict of the result at `position` in its report. It links to the details, if there are
/// any.
pub fn badge(position: usize, outcome: &Outcome) -> Markup {
    let link = has_details(outcome).then(|| format!("#result-{position}"));
    html! { a.verdict.(outcome.verdict) href=[link] title=[&outcome.reason] { (outcome.verdict) } }
}

/// A table of verdicts for each folder of cases. A folder without failures starts collapsed.
pub fn matrix(report: &Report) -> Markup {
    let mut families = IndexMap::<&str, IndexMap<&str, Vec<(usize, &Outcome)>>>::new();
    for (position, outcome) in report.results.iter().enumerate() {
        families
            .entry(family(&outcome.case))
            .or_default()
            .entry(&outcome.case)
            .or_default()
            .push((position, outcome));
    }
    let backends = report.backends();
    html! {
        @for (name, rows) in &families {
            @let outcomes = || rows.values().flatten().map(|(_, outcome)| *outcome);
            details.card open[families.len() == 1 || outcomes().any(has_details)] {
                summary { b { (name) } " " (counts(outcomes())) }
                table {
                    thead { tr { th { "case" } @for backend in &backends { th { (backend) } } } }
                    tbody { @for (case, row) in rows { tr {
                        td { (case) }
                        @for backend in &backends { td {
                            @for (position, outcome) in row.iter().filter(|(_, outcome)| outcome.backend == *backend) {
                                (badge(*position, outcome))
                                @if let Some(soaked) = outcome.soaked { span.faint { "×" (soaked) } }
                            }
                        } }
                    } } }
                }
            }
        }
    }
}

pub fn failures(report: &Report) -> Markup {
    let mut failures = Vec::from_iter(
        report.results.iter().enumerate().filter(|(_, outcome)| has_details(outcome)),
    );
    failures.sort_by_key(|(_, outcome)| outcome.verdict == Verdict::Known);
    html! {
        @for (position, outcome) in failures {
            article.card id={ "result-" (position) } {
                h3 { span.verdict.(outcome.verdict) { (outcome.verdict) } " " (outcome.case) " on " (outcome.backend) }
                @for found in &outcome.findings { (finding(found)) }
                @if let Some(reason) = &outcome.reason { pre.prose { (reason) } }
                @if let Some(known) = &outcome.known { p { "Listed as known: " (known.reason) } }
                pre.prose.faint { "replay: " (outcome.replay) }
            }
        }
    }
}

/// The findings that fail nothing because they are old or waived, and the entries that have no finding any more.
pub fn excused(report: &Report) -> Markup {
    let old =
        report.results.iter().flat_map(|outcome| &outcome.old_findings).map(|it| ("old", it, None));
    let waived = report
        .results
        .iter()
        .flat_map(|outcome| &outcome.waived)
        .map(|it| ("waived", &it.finding, Some(&it.reason)));
    let gone = report.gone.iter().flatten().map(|it| ("gone", it, None));
    html! {
        @for (standing, finding, reason) in old.chain(waived).chain(gone) {
            p {
                span.verdict.known { (standing) } b { (finding.kind) ": " } (finding.message)
                @if let Some(reason) = reason { span.faint { " Reason: " (reason) } }
            }
        }
        @for name in &report.unused_waivers { p { span.verdict.known { "unused" } (name) " matches no finding" } }
    }
}

fn finding(located: &LocatedFinding) -> Markup {
    let (finding, lines) = (&located.finding, Diagnostic(&located.finding).excerpt());
    html! {
        p { b { (finding.kind) ": " } (finding.message) }
        @if !lines.is_empty() { pre { (lines) } }
        @if let Some(help) = &finding.help { p.faint { "Help: " (help) } }
        @if let Some(value) = located.value.as_ref().filter(|value| !value.ulp_histogram.is_empty()) {
            (histogram(&value.column, &value.ulp_histogram))
        }
    }
}

fn histogram(column: &str, bins: &[Bin]) -> Markup {
    let bar = |bin: &Bin| Datum {
        value: bin.count as f64,
        tooltip: format!("{} ULP: {} rows", bin.range(), bin.count),
        is_marked: bin.to > 0,
    };
    let label = |(position, bin): (usize, &Bin)| {
        let text = if bin.from < 100 { bin.range() } else { format!("2^{}", bin.from.ilog2()) };
        ((position as f64 + 0.5) / bins.len() as f64, text)
    };
    let labels = Vec::from_iter(bins.iter().enumerate().step_by(bins.len().div_ceil(8)).map(label));
    let title = format!("Rows of `{column}` by their distance from the expected value, in ULP");
    html! { figure { figcaption.faint { (title) } (charts::bars(&title, &Vec::from_iter(bins.iter().map(bar)), &labels)) } }
}
