//! Says what a run has not reached.

use coincide_core::coverage::{Coverage, Line};

/// In one line, a gap names at most so many of its places.
const NAMED_PLACES: usize = 2;

/// Some things of one sort that a run has not shown to be sound.
pub struct Gap {
    /// What they are, with their number.
    pub heading: String,
    /// Their places or their names.
    pub items: Vec<String>,
}

/// The gaps that matter most, if there are any.
pub fn of(coverage: &Coverage) -> Vec<Gap> {
    let places = |is_gap: fn(&Line) -> bool| {
        let gaps = coverage.lines().filter(|(.., line)| is_gap(line));
        Vec::from_iter(gaps.map(|(path, number, _)| format!("{path}:{number}")))
    };
    let unlaunched = coverage.kernels.iter().filter(|(_, kernel)| kernel.launches == 0);
    let gaps = [
        ("barrier", "never reached", places(|line| line.barrier == Some(false))),
        ("atomic", "never reached", places(|line| line.atomic == Some(false))),
        ("barrier", "in a loop that never ran twice", places(is_never_repeated)),
        ("kernel", "never launched", unlaunched.map(|(name, _)| format!("`{name}`")).collect()),
    ];
    let gap = |(noun, what, items): (&str, &str, Vec<String>)| Gap {
        heading: format!("{} {what}", coincide_formats::names::counted(items.len(), noun)),
        items,
    };
    gaps.into_iter().map(gap).filter(|gap| !gap.items.is_empty()).collect()
}

pub fn is_never_repeated(line: &Line) -> bool {
    line.repeated == Some(false) && line.count > 0 && line.barrier != Some(false)
}

/// Such as "3 of 4 lines (75.0%) and 1 of 2 branches". The share is rounded down, so that only all is 100%.
pub fn totals<'a>(lines: impl Iterator<Item = &'a Line>) -> String {
    let lines = Vec::from_iter(lines);
    let reached = lines.iter().filter(|line| line.count > 0).count();
    let ways = || lines.iter().flat_map(|line| line.branches.as_flattened());
    let (share, taken) = (
        (1000 * reached / lines.len().max(1)) as f64 / 10.0,
        ways().filter(|&&count| count > 0).count(),
    );
    format!(
        "{reached} of {} lines ({share:.1}%) and {taken} of {} branches",
        lines.len(),
        ways().count()
    )
}

/// All of that in one line.
pub fn summary(coverage: &Coverage) -> String {
    let totals = match coverage.files.is_empty() {
        true => "no lines were counted, which needs the simulator, and a program built with -G or -lineinfo".into(),
        false => totals(coverage.lines().map(|(.., line)| line)),
    };
    let gap = |Gap { heading, items }: Gap| {
        let more = if items.len() > NAMED_PLACES { ", ..." } else { "" };
        format!("; {heading} ({}{more})", items[..items.len().min(NAMED_PLACES)].join(", "))
    };
    format!("coverage: {totals}{}", String::from_iter(of(coverage).into_iter().map(gap)))
}
