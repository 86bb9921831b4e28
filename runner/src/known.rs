//! The list of known failures. Listed cases still run, and one that passes fails the run, so the
//! list cannot go stale.

use std::collections::HashMap;

use coincide_core::backend::{DeviceInfo, DeviceKind, FindingKind};
use coincide_formats::InputError;
use coincide_formats::yaml::Document;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use wildmatch::WildMatch;

use crate::case::waiver::given;
use crate::results::{Known, Outcome, StoppedBy, Verdict};

const FORMAT: u32 = 1;
/// A pattern is tried on every run of words in a device's name, so the search of a long name is
/// limited.
const MAX_NAME_BYTES: usize = 200;

/// The entries of a file of known failures.
#[derive(Default)]
pub struct KnownFailures {
    path: String,
    entries: Vec<Entry>,
}

/// A failure that is expected.
#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a known failure, with `reason` and any of `case`, `backend`, `device`, `driver` and `verdict`"
)]
pub(crate) struct Entry {
    /// A pattern for the case's name, or for its leading folders.
    #[serde(default, deserialize_with = "given")]
    case: Option<String>,
    /// A pattern for the backend's name.
    #[serde(default, deserialize_with = "given")]
    backend: Option<String>,
    /// A pattern for some words of the device's name.
    #[serde(default, deserialize_with = "given")]
    device: Option<String>,
    /// A pattern for some words of the driver's name.
    #[serde(default, deserialize_with = "given")]
    driver: Option<String>,
    /// The only way of failing that it excuses.
    verdict: Option<Failure>,
    /// Why it fails.
    reason: String,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Failure {
    Fail,
    Crash,
    Timeout,
}

impl KnownFailures {
    /// Reads and checks the YAML file at `path`.
    pub fn read(path: &str) -> Result<Self, InputError> {
        Self::parse(&Document::read(path)?)
    }

    fn parse(document: &Document) -> Result<Self, InputError> {
        // Format 1 is a bare list, and any later one will be a map that gives its number.
        #[derive(Deserialize)]
        struct Heading {
            format: u32,
        }
        if let Ok(Heading { format }) = document.parse() {
            document.require_format(format, FORMAT)?;
        }
        if document.parse::<HashMap<String, IgnoredAny>>().is_ok_and(|keys| !keys.is_empty()) {
            return Err(document
                .root()
                .error("it must be a list; start each known failure with `- `"));
        }
        let entries: Vec<Entry> = document.parse::<Option<_>>()?.unwrap_or_default();
        for (index, entry) in entries.iter().enumerate() {
            let Entry { case, backend, device, driver, reason, .. } = entry;
            let values =
                [case.as_ref(), backend.as_ref(), device.as_ref(), driver.as_ref(), Some(reason)];
            let mut keys =
                ["case", "backend", "device", "driver", "reason"].into_iter().zip(values);
            if let Some((key, _)) =
                keys.find(|(_, value)| value.is_some_and(|value| value.trim().is_empty()))
            {
                return Err(document.root().index(index).key(key).error("it is empty"));
            }
        }
        Ok(Self { path: document.path.clone(), entries })
    }

    /// Changes the verdict of an outcome on `device`, if it is listed.
    pub fn judge(&self, outcome: &mut Outcome, device: &DeviceInfo) {
        let mut listed =
            (1..).zip(&self.entries).filter(|(_, entry)| entry.covers(outcome, device));
        let Some((number, entry)) = listed.next().filter(|_| outcome.verdict != Verdict::Skip)
        else {
            return;
        };
        if outcome.verdict == Verdict::Pass && may_have_missed_a_fault(outcome, device) {
            return;
        }
        let (reason, path) = (entry.reason.trim().to_owned(), &self.path);
        outcome.known = Some(Known { verdict: outcome.verdict, reason: reason.clone() });
        if outcome.verdict == Verdict::Pass {
            outcome.verdict = Verdict::Fail;
            outcome.reason = Some(format!(
                "it passes, and entry {number} of {path} expects it to fail: {reason}\nremove the entry, or narrow its patterns"
            ));
            outcome.replay += &format!(" --known {}", crate::check::quoted(path));
        } else {
            (outcome.verdict, outcome.bad_input) = (Verdict::Known, false);
        }
    }
}

impl Entry {
    fn covers(&self, outcome: &Outcome, device: &DeviceInfo) -> bool {
        let holds = |pattern: &Option<String>, test: &dyn Fn(&str) -> bool| {
            pattern.as_deref().map(str::trim).is_none_or(test)
        };
        let is_this_failure = match (self.verdict, outcome.verdict) {
            (None, _) | (_, Verdict::Pass) => true,
            (Some(Failure::Fail), verdict) => verdict == Verdict::Fail,
            (Some(Failure::Crash), verdict) => verdict == Verdict::Crash,
            (Some(Failure::Timeout), verdict) => verdict == Verdict::Timeout,
        };
        is_this_failure
            && may_be_the_backends_fault(outcome)
            && holds(&self.case, &|pattern| starts(&outcome.case, pattern, '/'))
            && holds(&self.backend, &|pattern| starts(&outcome.backend, pattern, ':'))
            && holds(&self.device, &|pattern| has_words(&device.name, pattern))
            && holds(&self.driver, &|pattern| has_words(&device.driver, pattern))
    }
}

/// Whether a check is off that could have failed this job. An entry does not say which fault it
/// expects, so such a pass does not show that the fault is gone.
fn may_have_missed_a_fault(outcome: &Outcome, device: &DeviceInfo) -> bool {
    if device.kind == DeviceKind::Simulator || !outcome.placed_on.is_empty() {
        return !outcome.checks_off.is_empty();
    }
    // On a real device, only a user's own kernels get a check, which is for unwritten memory.
    !outcome.sources.is_empty() && !outcome.looks_for(FindingKind::Uninitialized)
}

/// Of all bad input, only a source that does not compile can be a driver's fault.
fn may_be_the_backends_fault(outcome: &Outcome) -> bool {
    match outcome.stopped_by {
        Some(StoppedBy::Golden | StoppedBy::Setup) => false,
        Some(StoppedBy::Compiler) => true,
        None => !outcome.bad_input,
    }
}

/// Whether `pattern` matches the whole of `name`, or the part before one of its `separator`s.
fn starts(name: &str, pattern: &str, separator: char) -> bool {
    let pattern = WildMatch::new(pattern.trim_start_matches("./").trim_end_matches(separator));
    let name = name.trim_start_matches("./");
    let mut ends = name.match_indices(separator).map(|(end, _)| end).chain([name.len()]);
    ends.any(|end| pattern.matches(&name[..end]))
}

/// Whether `pattern` matches a part of `text` without cutting a word or a number, ignoring case. So
/// `pocl 3.1` is in `pocl 3.1+debian`, but not in `pocl 3.10`.
fn has_words(text: &str, pattern: &str) -> bool {
    let (text, pattern) = (text.to_lowercase(), WildMatch::new(&pattern.to_lowercase()));
    let is_edge = |&at: &usize| {
        text.is_char_boundary(at)
            && !(text[..at].ends_with(char::is_alphanumeric)
                && text[at..].starts_with(char::is_alphanumeric))
    };
    let edges: Vec<usize> =
        (0..text.len().min(MAX_NAME_BYTES)).chain([text.len()]).filter(is_edge).collect();
    (0..edges.len())
        .any(|first| edges[first..].iter().any(|&end| pattern.matches(&text[edges[first]..end])))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(patterns: &str) -> bool {
        let text = format!("- {{{patterns}, reason: why}}");
        let known = KnownFailures::parse(&Document { path: "known.yaml".into(), text }).unwrap();
        let outcome = Outcome {
            case: "vertex/pileup-50".into(),
            backend: "opencl:1".into(),
            ..Outcome::default()
        };
        known.entries[0]
            .covers(&outcome, &DeviceInfo::new("NVIDIA H200", "CUDA 580.10.5", DeviceKind::Gpu))
    }

    #[test]
    fn a_pattern_covers_whole_folders_words_and_numbers() {
        for patterns in [
            "case: vertex",
            "case: vertex/",
            "case: '*/pileup-5?'",
            "backend: opencl",
            "backend: 'opencl:1'",
            "device: h200",
            "device: 'H?00'",
            "driver: 580",
            "driver: 580.10",
            "driver: 'CUDA 5*', case: vertex",
        ] {
            assert!(covers(patterns), "{patterns}");
        }
        for patterns in [
            "case: vertex/pileup-5",
            "case: pileup-50",
            "backend: 'opencl:0'",
            "backend: open",
            "device: H20",
            "driver: 580.1",
            "driver: 80",
            "driver: 580, case: clue",
        ] {
            assert!(!covers(patterns), "{patterns}");
        }
    }
}
