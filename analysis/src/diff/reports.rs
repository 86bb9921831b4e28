//! Compares two reports, and lists the cases that the later run has fixed or broken.

use std::collections::HashMap;
use std::fmt;

use coincide_runner::worker::SHUTDOWN;
use indexmap::IndexSet;
use serde::Serialize;

use super::stored_report::{BackendResults, StoredReport, StoredResult};

const FORMAT: u32 = 1;

/// The differences between two reports. It serialises to JSON, and displays as text.
#[derive(Serialize)]
pub struct ReportDiff<'a> {
    format: u32,
    /// Whether both runs were complete, and no result has changed.
    pub equal: bool,
    /// What keeps the runs as a whole from being equal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<String>,
    unchanged: usize,
    backends: Vec<BackendChanges<'a>>,
}

#[derive(Serialize)]
struct BackendChanges<'a> {
    before: Option<BackendRun<'a>>,
    after: Option<BackendRun<'a>>,
    changes: Vec<Change<'a>>,
}

#[derive(Clone, Copy, Serialize)]
struct BackendRun<'a> {
    backend: &'a str,
    device: &'a str,
    driver: &'a str,
    #[serde(skip)]
    stored: &'a BackendResults,
}

#[derive(Serialize)]
struct Change<'a> {
    case: &'a str,
    kind: ChangeKind,
    before: Option<&'a str>,
    after: Option<&'a str>,
    /// The message of the later report, or of the earlier one if the case is fixed.
    message: Option<&'a str>,
    /// For a result that has changed, the details that only the later report has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    added: Vec<String>,
    /// Those that only the earlier one has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    removed: Vec<String>,
}

/// How a result has changed, with the worst kind first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum ChangeKind {
    /// It fails, and did not.
    Broken,
    /// It ran, and is now skipped or missing.
    Lost,
    /// It fails in another way, or passes with other findings waived or fewer checks made.
    Changed,
    Fixed,
    /// It passes, and did not run.
    New,
}

impl<'a> ReportDiff<'a> {
    /// Compares the results of each backend with those of its counterpart in the other report.
    pub fn new(before: &'a StoredReport, after: &'a StoredReport) -> Self {
        let (mut backends, mut unchanged) = (Vec::new(), 0);
        for sides in pair_up(before, after) {
            let cases: IndexSet<&String> =
                sides.iter().flatten().flat_map(|side| side.stored.results.keys()).collect();
            let change = |case: &&'a String| {
                Change::new(case, sides.map(|side| side?.stored.results.get(*case)))
            };
            let mut changes: Vec<_> = cases.iter().filter_map(change).collect();
            changes.sort_by_key(|change| change.kind);
            unchanged += cases.len() - changes.len();
            backends.push(BackendChanges { before: sides[0], after: sides[1], changes });
        }
        let mut problems = [&before.problems[..], &after.problems].concat();
        for (one, other, run) in [(before, after, "earlier"), (after, before, "later")] {
            let broken = one.broken.difference(&other.broken);
            problems.extend(
                broken.map(|backend| format!("`{backend}` could not start in the {run} run")),
            );
        }
        let equal = problems.is_empty() && backends.iter().all(|pair| pair.changes.is_empty());
        Self { format: FORMAT, equal, problems, unchanged, backends }
    }
}

/// Pairs the backends of two reports. Names alone are not enough, because a new driver can renumber
/// devices and a new plug-in has another path.
fn pair_up<'a>(
    before: &'a StoredReport,
    after: &'a StoredReport,
) -> Vec<[Option<BackendRun<'a>>; 2]> {
    let sides = |report: &'a StoredReport| {
        let side = |(backend, stored): (&'a String, &'a BackendResults)| BackendRun {
            backend,
            device: &stored.device.name,
            driver: &stored.device.driver,
            stored,
        };
        Vec::from_iter(report.backends.iter().map(side))
    };
    let mut pairs: Vec<_> = sides(before).into_iter().map(|side| [Some(side), None]).collect();
    let mut later = sides(after);
    let is_one_each = (pairs.len(), later.len()) == (1, 1);
    let tests: [fn(&BackendRun<'_>, &BackendRun<'_>) -> bool; 5] = [
        |a, b| (a.backend, a.device) == (b.backend, b.device),
        |a, b| (a.family(), a.device) == (b.family(), b.device) && !a.device.is_empty(),
        |a, b| a.backend == b.backend,
        |a, b| a.family() == b.family(),
        |_, _| true,
    ];
    for is_match in &tests[..tests.len() - usize::from(!is_one_each)] {
        for [earlier, partner] in pairs.iter_mut().filter(|[_, partner]| partner.is_none()) {
            let position = later
                .iter()
                .position(|side| earlier.is_some_and(|earlier| is_match(&earlier, side)));
            *partner = position.map(|position| later.remove(position));
        }
    }
    pairs.extend(later.into_iter().map(|side| [None, Some(side)]));
    pairs
}

impl BackendRun<'_> {
    fn family(&self) -> Option<&str> {
        self.backend.split(':').next()
    }
}

impl<'a> Change<'a> {
    fn new(case: &'a str, entries: [Option<&'a StoredResult>; 2]) -> Option<Self> {
        let [before, after] = entries.map(|entry| entry.map(StoredResult::verdict));
        let [old, new] = entries.map(|entry| entry.and_then(StoredResult::message));
        let details = entries.map(|entry| entry.map(StoredResult::details).unwrap_or_default());
        let [mut removed, mut added] =
            [0, 1].map(|side| without(&details[side], &details[1 - side]));
        let is_same = before == after && removed.is_empty() && added.is_empty();
        // A backend that ends well has no result for that.
        let absent = if case == SHUTDOWN { "pass" } else { "skip" };
        let kind = match (before.unwrap_or(absent), after.unwrap_or(absent)) {
            ("skip", "skip") => return None,
            _ if is_same => return None,
            (_, "skip") => ChangeKind::Lost,
            ("skip", "pass") => ChangeKind::New,
            ("pass", "pass") => ChangeKind::Changed,
            (_, "pass") => ChangeKind::Fixed,
            ("pass" | "skip", _) => ChangeKind::Broken,
            _ => ChangeKind::Changed,
        };
        if kind != ChangeKind::Changed {
            (removed, added) = Default::default();
        }
        Some(Self {
            case,
            kind,
            before,
            after,
            message: if kind == ChangeKind::Fixed { old } else { new },
            added,
            removed,
        })
    }
}

/// Removes from `lines` one occurrence of each line in `others`.
fn without(lines: &[String], others: &[String]) -> Vec<String> {
    let mut counts = HashMap::<&str, isize>::new();
    others.iter().for_each(|line| *counts.entry(line).or_default() += 1);
    let is_extra = |line: &&String| {
        counts.get_mut(line.as_str()).is_none_or(|count| {
            *count -= 1;
            *count < 0
        })
    };
    lines.iter().filter(is_extra).cloned().collect()
}

impl fmt::Display for BackendRun<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.backend)?;
        match self.device {
            "" => Ok(()),
            device => write!(formatter, ", {device} ({})", self.driver),
        }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for ReportDiff<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for BackendChanges { before, after, changes } in &self.backends {
            let [before, after] = [before, after]
                .map(|side| side.map_or("no such backend".into(), |side| side.to_string()));
            if before != after {
                writeln!(formatter, "before: {before}\nafter:  {after}")?;
            } else if changes.is_empty() {
                continue;
            } else {
                writeln!(formatter, "{after}")?;
            }
            for Change { case, kind, before, after, message, added, removed } in changes {
                let [before, after] = [before, after].map(|verdict| verdict.unwrap_or("absent"));
                writeln!(formatter, "  {kind}: {case} ({before} -> {after})")?;
                let message = message.filter(|_| added.is_empty() && removed.is_empty());
                for line in message.iter().flat_map(|message| message.lines()).take(2) {
                    writeln!(formatter, "    {line}")?;
                }
                for (sign, details) in [('-', removed), ('+', added)] {
                    for detail in details {
                        writeln!(formatter, "    {sign} {}", detail.replace('\n', "\n      "))?;
                    }
                }
            }
            writeln!(formatter)?;
        }
        self.problems.iter().try_for_each(|problem| writeln!(formatter, "not equal: {problem}"))?;
        for kind in [
            ChangeKind::Fixed,
            ChangeKind::Broken,
            ChangeKind::Changed,
            ChangeKind::Lost,
            ChangeKind::New,
        ] {
            let all = self.backends.iter().flat_map(|pair| &pair.changes);
            let count = all.filter(|change| change.kind == kind).count();
            if count > 0 || matches!(kind, ChangeKind::Fixed | ChangeKind::Broken) {
                write!(formatter, "{count} {kind}, ")?;
            }
        }
        write!(formatter, "{} unchanged", self.unchanged)
    }
}
