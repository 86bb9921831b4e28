//! What one report has fixed and broken since another.

use std::collections::HashMap;
use std::fmt;

use indexmap::IndexSet;
use serde::Serialize;

use super::report::{Backend, Entry, Report};
use coincide_runner::worker::SHUTDOWN;

const FORMAT: u32 = 1;

#[derive(Serialize)]
pub struct Comparison<'a> {
    format: u32,
    pub equal: bool,
    /// What keeps the runs as a whole from being equal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<String>,
    unchanged: usize,
    backends: Vec<Pair<'a>>,
}

#[derive(Serialize)]
struct Pair<'a> {
    before: Option<Side<'a>>,
    after: Option<Side<'a>>,
    changes: Vec<Change<'a>>,
}

#[derive(Clone, Copy, Serialize)]
struct Side<'a> {
    backend: &'a str,
    device: &'a str,
    driver: &'a str,
    #[serde(skip)]
    all: &'a Backend,
}

#[derive(Serialize)]
struct Change<'a> {
    case: &'a str,
    kind: Kind,
    before: Option<&'a str>,
    after: Option<&'a str>,
    /// The later report's, or for what is fixed the earlier one's.
    message: Option<&'a str>,
    /// For a result that has changed, the details that only the later report has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    added: Vec<String>,
    /// Those that only the earlier one has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    removed: Vec<String>,
}

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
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

impl<'a> Comparison<'a> {
    pub fn new(before: &'a Report, after: &'a Report) -> Self {
        let (mut backends, mut unchanged) = (Vec::new(), 0);
        for sides in pair_up(before, after) {
            let cases: IndexSet<&String> =
                sides.iter().flatten().flat_map(|side| side.all.results.keys()).collect();
            let change = |case: &&'a String| {
                Change::new(case, sides.map(|side| side?.all.results.get(*case)))
            };
            let mut changes: Vec<_> = cases.iter().filter_map(change).collect();
            changes.sort_by_key(|change| change.kind);
            unchanged += cases.len() - changes.len();
            backends.push(Pair { before: sides[0], after: sides[1], changes });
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

/// A new driver can renumber devices and a new plug-in has another path, so a name alone would not do.
fn pair_up<'a>(before: &'a Report, after: &'a Report) -> Vec<[Option<Side<'a>>; 2]> {
    let sides = |report: &'a Report| {
        let side = |(backend, all): (&'a String, &'a Backend)| Side {
            backend,
            device: &all.device.name,
            driver: &all.device.driver,
            all,
        };
        Vec::from_iter(report.backends.iter().map(side))
    };
    let mut pairs: Vec<_> = sides(before).into_iter().map(|side| [Some(side), None]).collect();
    let mut later = sides(after);
    let is_one_each = (pairs.len(), later.len()) == (1, 1);
    let tests: [fn(&Side<'_>, &Side<'_>) -> bool; 5] = [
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

impl Side<'_> {
    fn family(&self) -> Option<&str> {
        self.backend.split(':').next()
    }
}

impl<'a> Change<'a> {
    fn new(case: &'a str, entries: [Option<&'a Entry>; 2]) -> Option<Self> {
        let [before, after] = entries.map(|entry| entry.map(Entry::verdict));
        let [old, new] = entries.map(|entry| entry.and_then(Entry::message));
        let details = entries.map(|entry| entry.map(Entry::details).unwrap_or_default());
        let [mut removed, mut added] =
            [0, 1].map(|side| without(&details[side], &details[1 - side]));
        let is_same = before == after && removed.is_empty() && added.is_empty();
        // A backend that ends well has no result for that.
        let absent = if case == SHUTDOWN { "pass" } else { "skip" };
        let kind = match (before.unwrap_or(absent), after.unwrap_or(absent)) {
            ("skip", "skip") => return None,
            _ if is_same => return None,
            (_, "skip") => Kind::Lost,
            ("skip", "pass") => Kind::New,
            ("pass", "pass") => Kind::Changed,
            (_, "pass") => Kind::Fixed,
            ("pass" | "skip", _) => Kind::Broken,
            _ => Kind::Changed,
        };
        if kind != Kind::Changed {
            (removed, added) = Default::default();
        }
        Some(Self {
            case,
            kind,
            before,
            after,
            message: if kind == Kind::Fixed { old } else { new },
            added,
            removed,
        })
    }
}

/// `lines`, less one for each of `others`.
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

impl fmt::Display for Side<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.backend)?;
        match self.device {
            "" => Ok(()),
            device => write!(formatter, ", {device} ({})", self.driver),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Pair { before, after, changes } in &self.backends {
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
        for kind in [Kind::Fixed, Kind::Broken, Kind::Changed, Kind::Lost, Kind::New] {
            let all = self.backends.iter().flat_map(|pair| &pair.changes);
            let count = all.filter(|change| change.kind == kind).count();
            if count > 0 || matches!(kind, Kind::Fixed | Kind::Broken) {
                write!(formatter, "{count} {kind}, ")?;
            }
        }
        write!(formatter, "{} unchanged", self.unchanged)
    }
}
