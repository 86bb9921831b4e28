//! What the results of a recording come to.

use coincide_core::backend::FindingKind;
use coincide_runner::results::{Outcome, RecordedLaunch, Verdict};
use indexmap::IndexMap;

use super::programs::launches;

/// A paragraph on what was not compared, and for each backend one on the first launch that differs there.
pub fn paragraphs(outcomes: &[Outcome]) -> Vec<String> {
    let recorded =
        || outcomes.iter().filter_map(|outcome| Some((outcome, outcome.launch.as_ref()?)));
    let mut left_out = IndexMap::<_, Vec<&str>>::new();
    let mut differing = IndexMap::<&str, Vec<(&Outcome, &RecordedLaunch)>>::new();
    for (outcome, launch) in recorded() {
        for sentence in &outcome.not_compared {
            left_out.entry((&launch.kernel, sentence)).or_default().push(&outcome.case);
        }
        if difference(outcome).is_some() {
            differing.entry(&outcome.backend).or_default().push((outcome, launch));
        }
    }
    let notes = left_out.into_iter().map(|((kernel, sentence), mut cases)| {
        cases.dedup();
        format!("note: in {} of `{kernel}`, {sentence}", launches(cases.len() as u64))
    });
    let firsts = differing.into_iter().filter_map(|(backend, all)| {
        let (outcome, launch) = all.first()?;
        let others =
            (all.len() > 1).then(|| format!("\n  {} differ in all", launches(all.len() as u64)));
        Some(format!(
            "the first launch that differs on {backend} is {launch}\n  {}\n  case: {}{}",
            difference(outcome)?,
            outcome.case,
            others.unwrap_or_default()
        ))
    });
    let notes = Vec::from_iter(notes).join("\n");
    (!notes.is_empty()).then_some(notes).into_iter().chain(firsts).collect()
}

/// How a launch differs from its recording, if it does. A fault that the simulator finds in it is no difference.
fn difference(outcome: &Outcome) -> Option<String> {
    let mut findings = outcome.findings.iter().map(|located| &located.finding);
    let mismatch = findings.find(|finding| finding.kind == FindingKind::Mismatch);
    let described = mismatch.map(|finding| {
        [std::slice::from_ref(&finding.message), &finding.context].concat().join("\n  ")
    });
    let has_failed = outcome.verdict.is_failure() && !outcome.bad_input;
    described.or(outcome.reason.clone()).filter(|_| has_failed && outcome.verdict != Verdict::Known)
}
