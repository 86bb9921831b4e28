//! The findings as SARIF 2.1.0, which code hosts show on a pull request.

use std::io::{self, Write};

use coincide_core::backend::{Finding, Mark};
use coincide_runner::baseline::fingerprint;
use coincide_runner::results::{Outcome, Verdict};
use indexmap::{IndexMap, IndexSet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::Report;

/// The value of the key `$schema`.
pub const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// What a finding means for its run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Standing<'a> {
    Fault,
    Old,
    /// It is waived or is a known failure, for this reason.
    Excused(&'a str),
    Note,
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // A line's fault is one result, however many cases and backends have it.
    let mut found = IndexMap::new();
    for outcome in &report.results {
        for (finding, standing) in findings(outcome) {
            let case = finding.marks.is_empty().then_some(&outcome.case);
            found
                .entry((fingerprint(finding), finding.lines(), case, standing))
                .or_insert((finding, outcome));
        }
    }
    let kinds =
        IndexSet::<_>::from_iter(found.values().map(|(finding, _)| finding.kind.to_string()));
    let rules = Vec::from_iter(
        kinds.iter().map(|kind| json!({"id": kind, "shortDescription": {"text": kind}})),
    );
    let results = found
        .iter()
        .map(|((.., standing), (finding, outcome))| result(report, outcome, finding, *standing));
    let problems = problems(report);
    let notifications =
        problems.iter().map(|problem| json!({"level": "error", "message": message(problem)}));
    let run = json!({
        "tool": {"driver": {"name": "coincide", "version": report.version, "rules": rules}},
        "invocations": [{
            "executionSuccessful": problems.is_empty(),
            "toolExecutionNotifications": Vec::from_iter(notifications),
        }],
        "results": Vec::from_iter(results),
    });
    writeln!(out, "{:#}", json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}))
}

fn findings(outcome: &Outcome) -> impl Iterator<Item = (&Finding, Standing<'_>)> {
    let known = outcome.known.as_ref().filter(|_| outcome.verdict == Verdict::Known);
    let standing = known.map_or(Standing::Fault, |known| Standing::Excused(&known.reason));
    (outcome.findings.iter().map(move |located| (&located.finding, standing)))
        .chain(outcome.old_findings.iter().map(|finding| (finding, Standing::Old)))
        .chain(
            outcome
                .waived
                .iter()
                .map(|waived| (&waived.finding, Standing::Excused(&waived.reason))),
        )
        .chain(outcome.notes.iter().map(|finding| (finding, Standing::Note)))
}

/// Why the run has failed or is incomplete, apart from its findings.
fn problems(report: &Report) -> Vec<String> {
    let failures = report.results.iter().filter(|outcome| outcome.verdict.is_failure());
    let reasons = failures
        .filter_map(|it| Some(format!("{} on {}: {}", it.case, it.backend, it.reason.as_ref()?)));
    reasons.chain(crate::junit::problem(report)).collect()
}

fn result(report: &Report, outcome: &Outcome, finding: &Finding, standing: Standing<'_>) -> Value {
    let help = finding.help.iter().map(|help| format!("Help: {help}"));
    let lines = [finding.message.clone()].into_iter().chain(finding.context.clone()).chain(help);
    let text = Vec::from_iter(lines.chain([format!("Replay: {}", outcome.replay)])).join("\n");
    let related = finding.marks.iter().enumerate().skip(1).map(|(id, mark)| {
        json!({"id": id, "physicalLocation": location(mark), "message": message(&mark.label)})
    });
    // Code hosts show no result that has no place.
    let own = finding
        .marks
        .first()
        .map_or_else(|| json!({"artifactLocation": artifact(&outcome.case)}), location);
    let mut result = json!({
        "ruleId": finding.kind,
        "level": match standing {
            Standing::Fault | Standing::Excused(_) => "error",
            Standing::Old => "warning",
            Standing::Note => "note",
        },
        "message": message(&text),
        "locations": [{"physicalLocation": own}],
        "relatedLocations": Vec::from_iter(related),
        "partialFingerprints": {"coincide/v1": fingerprint(finding)},
    });
    match standing {
        Standing::Fault if report.gone.is_some() => result["baselineState"] = json!("new"),
        Standing::Old => result["baselineState"] = json!("unchanged"),
        Standing::Excused(reason) => {
            result["suppressions"] = json!([{"kind": "external", "justification": reason}])
        }
        _ => {}
    }
    result
}

fn location(mark: &Mark) -> Value {
    json!({"artifactLocation": artifact(&mark.file), "region": {"startLine": mark.line.max(1)}})
}

fn artifact(path: &str) -> Value {
    let uri = utf8_percent_encode(path.trim_start_matches("./"), ESCAPED_IN_PATHS);
    if path.starts_with('/') {
        json!({"uri": format!("file://{uri}")})
    } else {
        json!({"uri": uri.to_string()})
    }
}

/// In SARIF's text, `[words](target)` would be a link, and braces would be placeholders.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (").replace('{', "{{").replace('}', "}}")})
}
