//! The suite under `cargo test` and nextest: one test, `CASE::BACKEND`, for each pair.

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};

use crate::check::{self, Job, Verdict};
use crate::{Registry, Stop, case};

pub fn run(registry: &Registry) -> Result<ExitCode, Stop> {
    let arguments = Arguments::from_args();
    let found = registry.find_from_env()?;
    let mut trials = Vec::new();
    for case in case::find(registry, &[])?.into_iter().map(Arc::new) {
        for target in &found.targets {
            let name = format!("{}::{}", case.name, target.name());
            let is_skipped = check::skip_reason(&case, target.info()).is_some();
            let (case, target) = (case.clone(), target.clone());
            let trial = Trial::test(name, move || {
                let outcome = Job::new(&case, &target).run(&case, &target);
                if outcome.verdict == Verdict::Pass { Ok(()) } else { Err(outcome.into()) }
            });
            trials.push(trial.with_ignored_flag(is_skipped));
        }
        for (driver, why) in found.missing.clone() {
            let trial = Trial::test(format!("{}::{driver}", case.name), move || Err(why.into()));
            trials.push(trial.with_ignored_flag(true));
        }
    }
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}
