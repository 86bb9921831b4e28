//! Joins the reports of the shards that `check --shard I/N` splits a run into.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use coincide_formats::source::Source;
use coincide_report::shard::{Part, Shard};
use coincide_report::{Report, read};
use coincide_runner::Stop;
use coincide_runner::worker::SHUTDOWN;

/// Returns the first shard's description of the run, and the report of the whole run.
pub fn join(paths: &[PathBuf]) -> Result<(Shard, Report), Stop> {
    let (plan, shards) = read_all(paths)?;
    let mut whole = Report::default();
    for (position, shard) in shards.into_iter().enumerate() {
        if position == 0 {
            whole = Report { shard: None, ..shard };
        } else {
            absorb(&mut whole, shard);
        }
    }
    // What is no case, such as a crash at the end, comes last.
    let places = BTreeMap::from_iter(plan.cases.iter().zip(0..));
    whole.results.sort_by_key(|outcome| {
        let case = outcome.source_of.as_ref().unwrap_or(&outcome.case);
        places.get(case).copied().unwrap_or(usize::MAX)
    });
    whole.physics.sort_by_key(|physics| places.get(&physics.case).copied());
    whole.error = whole.idle_backend();
    Ok((plan, whole))
}

/// Refuses a report that is no shard, or not one that has run to its end.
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
        (_, None) => "cannot be".into(),
        (Some(why), _) => format!("could not run: {why}"),
        _ if report.interrupted => "was interrupted".into(),
        (_, Some(Some(case))) => format!("does not have one result of {case} for each backend"),
        (_, Some(None)) => return Ok((shard, report)),
    };
    Err(source.error(format!("shard {index}/{count} {problem}")).into())
}

/// In their order. There is at least one path.
fn read_all(paths: &[PathBuf]) -> Result<(Shard, Vec<Report>), Stop> {
    let (plan, first) = read_shard(&paths[0])?;
    let backends = Vec::from_iter(first.backends()).join(", ");
    let commit = first.origin.commit.clone();
    let mut shards = BTreeMap::from([(plan.part.index, (&paths[0], first))]);
    for path in &paths[1..] {
        let (Shard { part: Part { index, count }, plan: its_plan, .. }, report) = read_shard(path)?;
        let (its_backends, other) =
            (Vec::from_iter(report.backends()).join(", "), paths[0].display());
        let problem = if count != plan.part.count {
            format!("is foreign: {other} is one of {}", plan.part.count)
        } else if its_plan != plan.plan {
            format!(
                "is foreign: its cases, files, kernels, options or version are not those of {other}"
            )
        } else if let (Some(its), Some(commit)) = (&report.origin.commit, &commit)
            && its != commit
        {
            format!("is foreign: it ran at commit {its}, and {other} at {commit}")
        } else if its_backends != backends {
            format!("is foreign: it ran on {its_backends}, and {other} on {backends}")
        } else if let Some((twin, _)) = shards.insert(index, (path, report)) {
            format!("is doubled: {} is it too", twin.display())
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

fn absorb(whole: &mut Report, shard: Report) {
    whole.seconds += shard.seconds;
    for device in shard.devices {
        let (name, driver) = (&device.info.name, &device.info.driver);
        if whole
            .devices_of(&device.backend)
            .all(|known| (&known.name, &known.driver) != (name, driver))
        {
            whole.devices.push(device);
        }
    }
    for missing in shard.unavailable {
        if !whole.unavailable.contains(&missing) {
            whole.unavailable.push(missing);
        }
    }
    // A report has one result for each case and backend, and every shard has a shutdown.
    for outcome in shard.results {
        let earlier = whole.results.iter_mut().find(|earlier| {
            outcome.case == SHUTDOWN
                && earlier.case == SHUTDOWN
                && earlier.backend == outcome.backend
        });
        match earlier {
            None => whole.results.push(outcome),
            // One that is known must not stand for another that is not.
            Some(earlier) if !earlier.verdict.is_failure() => *earlier = outcome,
            Some(_) => {}
        }
    }
    whole.physics.extend(shard.physics);
    if let Some(tables) = shard.metrics {
        whole.metrics.get_or_insert_default().extend(tables);
    }
}
