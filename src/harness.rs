//! The suite under `cargo test` and nextest: one test, `CASE::BACKEND`, for each pair.

use std::env;
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Trial};

use crate::case::{Case, Location};
use crate::check::{Job, Verdict};
use crate::known::KnownFailures;
use crate::registry::names_from_env;
use crate::worker::{Farm, Terms, parse_seconds};
use crate::{Registry, Stop};

pub fn run(registry: &Registry, cases: Vec<Location>) -> Result<ExitCode, Stop> {
    let arguments = Arguments::from_args();
    let runs_ignored = arguments.ignored || arguments.include_ignored;
    let known = variable("COINCIDE_KNOWN").map(|path| KnownFailures::read(&path)).transpose()?;
    let timeout = variable("COINCIDE_TIMEOUT").map(|text| parse_seconds(&text)).transpose();
    let timeout = timeout.map_err(|problem| Stop::at("COINCIDE_TIMEOUT", problem))?;
    let farm =
        Arc::new(Farm::find(registry, &names_from_env(), Terms { timeout, ..Terms::default() })?);
    let known = Arc::new(known.unwrap_or_default());

    let (mut trials, mut reasons) = (Vec::new(), Vec::new());
    for location in cases {
        let case = Arc::new(Case::load(registry, location)?);
        for (position, target) in farm.found.targets.iter().enumerate() {
            let (name, job) =
                (format!("{}::{}", case.name(), target.name()), Job::new(case.name(), target));
            let reason = job.skip_reason(&case, target.info());
            let (case, farm, known) = (case.clone(), farm.clone(), known.clone());
            let trial = Trial::ignorable_test(&name, move || {
                // A large case is ignored on a simulator, and so runs there only when asked for.
                let mut outcome = farm.run(&case, position, Job { large: true, ..job }, None);
                known.judge(&mut outcome, farm.found.targets[position].info());
                match (outcome.verdict, &outcome.known) {
                    (Verdict::Pass, _) => Ok(Completion::Completed),
                    (Verdict::Known, Some(known)) => {
                        Ok(Completion::Ignored { reason: Some(format!("known: {}", known.reason)) })
                    }
                    (Verdict::Skip, _) if !runs_ignored => {
                        Ok(Completion::Ignored { reason: outcome.reason })
                    }
                    _ => Err(outcome.into()),
                }
            });
            trials.push(trial.with_ignored_flag(reason.is_some()));
            reasons.push(reason.map(|reason| format!("\n  {name}: {reason}")));
        }
        for (driver, why) in farm.found.missing.clone() {
            let trial = Trial::test(format!("{}::{driver}", case.name()), move || Err(why.into()));
            trials.push(trial.with_ignored_flag(!farm.broken.contains(&driver)));
        }
    }
    if let Some(reasons) = reasons.into_iter().collect::<Option<String>>().filter(|_| !runs_ignored)
    {
        return Err(Stop::Unavailable(format!("nothing could run:{reasons}")));
    }
    let conclusion = libtest_mimic::run(&arguments, trials);
    for (target, mut outcome) in farm.close() {
        known.judge(&mut outcome, target.info());
        if outcome.verdict.is_failure() {
            return Err(Stop::Failed(outcome.to_string()));
        }
    }
    Ok(conclusion.exit_code())
}

fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(|value| value.to_string_lossy().into_owned())
}
