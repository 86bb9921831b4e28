//! Joins the reports of the shards that `check --shard I/N` splits a run into.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use coincide_formats::source::Source;
use coincide_report::shard::{Part, Shard};
use coincide_report::{Report, read};
use coincide_runner::worker::SHUTDOWN;
use coincide_runner::{Stop, baseline};

/// Why a shard's report cannot be part of the whole run. `first` is the first report's path.
#[derive(Debug, thiserror::Error)]
enum ShardProblem {
    #[error("cannot be")]
    ImpossibleNumber,
    #[error("could not run: {0}")]
    NotRun(String),
    #[error("was interrupted")]
    Interrupted,
    #[error("does not have one result of {case} for each backend")]
    MissingResult { case: String },
    #[error("is foreign: {first} is one of {count}")]
    OtherCount { first: PathBuf, count: usize },
    #[error("is foreign: it ran with other --checks than {first}")]
    OtherChecks { first: PathBuf },
    #[error("is foreign: its cases, files, kernels, options or version are not those of {first}")]
    OtherPlan { first: PathBuf },
    #[error("is foreign: it ran at commit {found}, and {first} at {expected}")]
    OtherCommit { first: PathBuf, found: String, expected: String },
    #[error("is foreign: it ran on {found}, and {first} on {expected}")]
    OtherBackends { first: PathBuf, found: String, expected: String },
    #[error("is doubled: {other} is it too")]
    Duplicate { other: PathBuf },
}

/// Reads the reports at `paths`, of which there must be at least one. Returns the shards'
/// description of the whole run, and the report that an unsplit run would have given.
pub fn join(paths: &[PathBuf]) -> Result<(Shard, Report), Stop> {
    let (plan, shards) = read_all(paths)?;
    let mut merged = Report::default();
    for (position, shard) in shards.into_iter().enumerate() {
        if position == 0 {
            merged = Report { shard: None, ..shard };
        } else {
            absorb(&mut merged, shard);
        }
    }
    // A result that belongs to no case, such as a crash at shutdown, comes last.
    let positions = BTreeMap::from_iter(plan.cases.iter().zip(0..));
    merged.results.sort_by_key(|outcome| {
        let case = outcome.source_of.as_ref().unwrap_or(&outcome.case);
        positions.get(case).copied().unwrap_or(usize::MAX)
    });
    merged.physics.sort_by_key(|physics| positions.get(&physics.case).copied());
    merged.drop_used_waivers();
    merged.gone = merged.gone.take().map(|gone| baseline::absent(gone.iter(), &merged.results));
    merged.error = merged.idle_backend();
    Ok((plan, merged))
}

/// Reads one shard's report. It refuses other reports, and a shard that did not run to its end.
pub fn read_shard(path: &Path) -> Result<(Shard, Report), Stop> {
    let source = Source::open_given(path)?;
    let report: Report = read::parse(&read::text(&source)?, &source.shown, 0)?;
    let shard = report
        .shard
        .clone()
        .ok_or_else(|| source.error("it is no shard; `check --shard I/N` writes those"))?;
    let Part { index, count } = shard.part;
    let has_result = |case: &String| {
        let results = report.results.iter().filter(|outcome| outcome.case == *case);
        results.map(|outcome| &*outcome.backend).eq(report.backends())
    };
    let is_a_part = (1..=count).contains(&index) && count <= shard.cases.len();
    let lost =
        is_a_part.then(|| shard.part.of(&shard.cases).find(|case| !has_result(case)).cloned());
    let problem = match (&report.error, lost) {
        (_, None) => ShardProblem::ImpossibleNumber,
        (Some(why), _) => ShardProblem::NotRun(why.clone()),
        _ if report.interrupted => ShardProblem::Interrupted,
        (_, Some(Some(case))) => ShardProblem::MissingResult { case },
        (_, Some(None)) => return Ok((shard, report)),
    };
    Err(source.error(format!("shard {index}/{count} {problem}")).into())
}

/// Reads all shards of one run, and returns their reports in the order of their numbers.
fn read_all(paths: &[PathBuf]) -> Result<(Shard, Vec<Report>), Stop> {
    let (plan, first) = read_shard(&paths[0])?;
    let backends = Vec::from_iter(first.backends()).join(", ");
    let (commit, checks_off) = (first.origin.commit.clone(), first.checks_off.clone());
    let mut shards = BTreeMap::from([(plan.part.index, (&paths[0], first))]);
    for path in &paths[1..] {
        let (Shard { part: Part { index, count }, plan: its_plan, .. }, report) = read_shard(path)?;
        let its_backends = Vec::from_iter(report.backends()).join(", ");
        let first = paths[0].clone();
        let problem = if count != plan.part.count {
            ShardProblem::OtherCount { first, count: plan.part.count }
        } else if report.checks_off != checks_off {
            ShardProblem::OtherChecks { first }
        } else if its_plan != plan.plan {
            ShardProblem::OtherPlan { first }
        } else if let (Some(its), Some(commit)) = (&report.origin.commit, &commit)
            && its != commit
        {
            ShardProblem::OtherCommit { first, found: its.clone(), expected: commit.clone() }
        } else if its_backends != backends {
            ShardProblem::OtherBackends { first, found: its_backends, expected: backends }
        } else if let Some((other, _)) = shards.insert(index, (path, report)) {
            ShardProblem::Duplicate { other: other.clone() }
        } else {
            continue;
        };
        return Err(Stop::at(path.display(), format!("shard {index}/{count} {problem}")));
    }
    let missing = (1..=plan.part.count).filter(|index| !shards.contains_key(index));
    let missing = Vec::from_iter(missing.map(|index| format!("{index}/{}", plan.part.count)));
    if !missing.is_empty() {
        return Err(Stop::BadInput(format!("missing shards: {}", missing.join(", "))));
    }
    Ok((plan, shards.into_values().map(|(_, report)| report).collect()))
}

/// Adds the devices and results of `shard` to `merged`.
fn absorb(merged: &mut Report, shard: Report) {
    merged.seconds += shard.seconds;
    for device in shard.devices {
        let (name, driver) = (&device.info.name, &device.info.driver);
        if merged
            .devices_of(&device.backend)
            .all(|known| (&known.name, &known.driver) != (name, driver))
        {
            merged.devices.push(device);
        }
    }
    for missing in shard.unavailable {
        if !merged.unavailable.contains(&missing) {
            merged.unavailable.push(missing);
        }
    }
    // A report has one result for each case and backend, and every shard has a shutdown.
    for outcome in shard.results {
        let earlier = merged.results.iter_mut().find(|earlier| {
            outcome.case == SHUTDOWN
                && earlier.case == SHUTDOWN
                && earlier.backend == outcome.backend
        });
        match earlier {
            None => merged.results.push(outcome),
            // A known failure in one shard must not hide a new failure in another.
            Some(earlier) if !earlier.verdict.is_failure() => *earlier = outcome,
            Some(_) => {}
        }
    }
    merged.physics.extend(shard.physics);
    merged.unused_waivers.extend(shard.unused_waivers);
    merged.gone.iter_mut().zip(shard.gone).for_each(|(all, own)| all.extend(own));
    merged.coverage.iter_mut().zip(shard.coverage).for_each(|(all, own)| all.add(own));
    if let Some(tables) = shard.metrics {
        merged.metrics.get_or_insert_default().extend(tables);
    }
}
