//! The lines on the baseline, the waivers and the coverage, which come before the totals of `check` and `run`.

use coincide_formats::names::counted;
use coincide_runner::baseline::fingerprint;
use coincide_runner::case::waiver::Definition;
use coincide_runner::results::Waived;
use indexmap::IndexSet;

use crate::{Report, gaps};

/// Each paragraph that applies to `report`.
pub fn paragraphs(report: &Report) -> Vec<String> {
    let mut paragraphs = Vec::new();
    if let Some(gone) = &report.gone {
        let old = report.results.iter().flat_map(|outcome| &outcome.old_findings);
        let old =
            IndexSet::<_>::from_iter(old.map(|finding| (fingerprint(finding), finding.lines())));
        let listed = String::from_iter(
            gone.iter().map(|it| format!("\n  gone: {}: {}", it.kind, it.message)),
        );
        paragraphs.push(format!(
            "baseline: {} still there, and {} gone{listed}",
            counted(old.len(), "old finding"),
            gone.len()
        ));
    }
    let unused =
        report.unused_waivers.iter().map(|name| format!("note: {name} matches no finding"));
    paragraphs.extend(Some(Vec::from_iter(unused).join("\n")).filter(|lines| !lines.is_empty()));
    paragraphs.extend(report.coverage.as_ref().map(gaps::summary));
    paragraphs
}

/// Shows a finding of a `job`, and why it is waived.
pub fn waived(job: &str, Waived { finding, reason, .. }: &Waived) -> String {
    format!("\nwaived: {job}\n  {}: {}\n  reason: {reason}", finding.kind, finding.message)
}

/// A file of waivers for all findings of `report`, each of which still needs its reason.
pub fn waivers(report: &Report) -> String {
    let findings = report.results.iter().flat_map(|outcome| &outcome.findings);
    let waivers = findings
        .filter_map(|located| Some(format!("\n  - {}", Definition::covering(&located.finding)?)));
    format!("format: 1\nwaive:{}", String::from_iter(IndexSet::<_>::from_iter(waivers)))
}
