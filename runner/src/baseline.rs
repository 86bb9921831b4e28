//! The findings of an earlier run, which fail no later one.
//!
//! A finding is known by its kind and its kernel, and for each of its places by the file, the function that the line
//! is in, and the line's text. So it stays the same when lines move, or the project is checked out elsewhere.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use coincide_core::backend::{Finding, Mark};

use crate::case::waiver::can_be_waived;
use crate::results::{Outcome, Verdict};

/// The findings of an earlier run, and those of this one that have been matched with them.
pub struct Baseline {
    /// Each after the name of its case.
    earlier: Vec<(String, Finding)>,
    matched: Mutex<Vec<Finding>>,
}

impl Baseline {
    /// That of a run with these `results`. What was old in that run is old in this one too.
    pub fn new(results: Vec<Outcome>) -> Self {
        let of_outcome = |Outcome { case, findings, old_findings, .. }| {
            let findings = findings.into_iter().map(|located| located.finding).chain(old_findings);
            findings
                .filter(|finding| can_be_waived(finding.kind))
                .map(move |finding| (case.clone(), finding))
        };
        Self {
            earlier: results.into_iter().flat_map(of_outcome).collect(),
            matched: Mutex::default(),
        }
    }

    /// Sets apart the findings of `outcome` that the earlier run had, and judges it by the rest.
    pub fn judge(&self, outcome: &mut Outcome) {
        let mut matched = self.matched.lock().unwrap_or_else(PoisonError::into_inner);
        let old = outcome.findings.extract_if(.., |located| {
            // With no line, only its case tells it from a fault that has the same words.
            let finding = &located.finding;
            let earlier = self
                .earlier
                .iter()
                .filter(|(case, _)| !finding.marks.is_empty() || *case == outcome.case);
            // One function may have several lines that read the same, and then their number must not grow.
            let is_old = places_like(finding, matched.iter().chain([finding]))
                <= places_like(finding, earlier.map(|(_, it)| it));
            matched.extend(is_old.then(|| finding.clone()));
            is_old
        });
        outcome.old_findings = old.map(|located| located.finding).collect();
        if !outcome.old_findings.is_empty()
            && outcome.verdict == Verdict::Fail
            && outcome.reason.is_none()
        {
            outcome.conclude(outcome.require_unoptimised_build());
        }
    }

    /// The earlier findings that `outcomes` lack, of the cases that are `is_checked` anew.
    pub fn gone(
        &self,
        outcomes: &[Outcome],
        is_checked: impl Fn(&str, &Finding) -> bool,
    ) -> Vec<Finding> {
        let checked = self.earlier.iter().filter(|(case, finding)| is_checked(case, finding));
        absent(checked.map(|(_, finding)| finding), outcomes)
    }
}

/// Those of the `earlier` findings that `outcomes` lack, each once.
pub fn absent<'a>(
    earlier: impl Iterator<Item = &'a Finding>,
    outcomes: &[Outcome],
) -> Vec<Finding> {
    let present = Vec::from_iter(outcomes.iter().flat_map(|outcome| {
        let waived = outcome.waived.iter().map(|waived| &waived.finding);
        outcome
            .findings
            .iter()
            .map(|located| &located.finding)
            .chain(&outcome.old_findings)
            .chain(waived)
    }));
    let mut gone = Vec::<Finding>::new();
    for finding in earlier {
        if !present.iter().copied().chain(&gone).any(|other| is_same(finding, other)) {
            gone.push(finding.clone());
        }
    }
    gone
}

/// At how many places `findings` have one that reads like `finding`.
fn places_like<'a>(finding: &Finding, findings: impl Iterator<Item = &'a Finding>) -> usize {
    let lines = |other: &Finding| {
        let mut lines = Vec::from_iter(other.places().iter().map(|mark| mark.line));
        lines.sort_unstable();
        lines
    };
    HashSet::<_>::from_iter(findings.filter(|other| is_same(finding, other)).map(lines)).len()
}

/// The part of a path that stays the same in another checkout.
fn lasting_part(file: &str) -> &Path {
    let start = file.rmatch_indices('/').nth(1).filter(|_| file.starts_with('/'));
    Path::new(start.map_or(file, |(at, _)| &file[at + 1..]).trim_start_matches("./"))
}

fn is_same(one: &Finding, other: &Finding) -> bool {
    let is_among = |mark: &Mark, marks: &[Mark]| {
        // The reports of early releases do not say what a line is in.
        let is_within = |other: &Mark| {
            mark.within.as_ref().zip(other.within.as_ref()).is_none_or(|(a, b)| a == b)
        };
        let is_in_file = |other: &Mark| {
            let [own, other] = [mark, other].map(|it| lasting_part(&it.file));
            own.ends_with(other) || other.ends_with(own)
        };
        marks
            .iter()
            .any(|other| is_within(other) && is_in_file(other) && wording(mark) == wording(other))
    };
    let [own, others] = [one, other].map(Finding::places);
    one.kind == other.kind
        && one.kernel_stem().zip(other.kernel_stem()).is_none_or(|(a, b)| a == b)
        && own.iter().all(|mark| is_among(mark, others))
        && others.iter().all(|mark| is_among(mark, own))
        && (!own.is_empty() || without_numbers(one) == without_numbers(other))
}

/// A text that is the same for a finding in any two runs, wherever its lines have moved.
pub fn fingerprint(finding: &Finding) -> String {
    let part =
        |mark: &Mark| format!("{:?}{:?}{}", lasting_part(&mark.file), mark.within, wording(mark));
    let mut parts = Vec::from_iter(finding.places().iter().map(part));
    parts.extend(parts.is_empty().then(|| without_numbers(finding)));
    parts.sort_unstable();
    blake3::hash(format!("{}{:?}{parts:?}", finding.kind, finding.kernel_stem()).as_bytes())
        .to_hex()[..32]
        .to_owned()
}

/// The line's text, without spaces or a comment. Where the text is not known, its number must do.
fn wording(Mark { line, text, .. }: &Mark) -> String {
    let code = |text: &String| {
        text.split("//").next().unwrap_or_default().replace(char::is_whitespace, "")
    };
    text.as_ref().map_or_else(|| line.to_string(), code)
}

/// Its message, in which only the user's own names keep their digits.
fn without_numbers(finding: &Finding) -> String {
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.replace(|next: char| next.is_ascii_digit(), ""),
        _ => piece.split(['[', '#']).next().unwrap_or(piece).to_owned(),
    };
    finding.message.split('`').enumerate().map(piece).collect()
}
