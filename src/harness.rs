//! The suite under `cargo test` and nextest: one test, `CASE::BACKEND`, for each pair.

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Trial};

use crate::case::{Case, Location};
use crate::check::{Job, Verdict};
use crate::{Registry, Stop};

pub fn run(registry: &Registry, cases: Vec<Location>) -> Result<ExitCode, Stop> {
    let arguments = Arguments::from_args();
    let runs_ignored = arguments.ignored || arguments.include_ignored;
    let found = registry.find_from_env()?;
    let (mut trials, mut reasons) = (Vec::new(), Vec::new());
    for location in cases {
        let case = Arc::new(Case::load(registry, location)?);
        for target in &found.targets {
            let (name, job) =
                (format!("{}::{}", case.name(), target.name()), Job::new(case.name(), target));
            let reason = job.skip_reason(&case, target.info());
            let (case, target) = (case.clone(), target.clone());
            let trial = Trial::ignorable_test(&name, move || {
                // A large case is ignored on a simulator, and so runs there only when asked for.
                let outcome = Job { large: true, ..job }.run(&case, &target);
                match outcome.verdict {
                    Verdict::Pass => Ok(Completion::Completed),
                    Verdict::Skip if !runs_ignored => {
                        Ok(Completion::Ignored { reason: outcome.reason })
                    }
                    _ => Err(outcome.into()),
                }
            });
            trials.push(trial.with_ignored_flag(reason.is_some()));
            reasons.push(reason.map(|reason| format!("\n  {name}: {reason}")));
        }
        for (driver, why) in found.missing.clone() {
            let trial = Trial::test(format!("{}::{driver}", case.name()), move || Err(why.into()));
            trials.push(trial.with_ignored_flag(true));
        }
    }
    match reasons.into_iter().collect::<Option<String>>() {
        Some(reasons) if !runs_ignored => {
            Err(Stop::Unavailable(format!("nothing could run:{reasons}")))
        }
        _ => Ok(libtest_mimic::run(&arguments, trials).exit_code()),
    }
}
