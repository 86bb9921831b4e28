//! Runs cases under `cargo test` and nextest, with one test named `CASE::BACKEND` for each pair.

use std::collections::HashMap;
use std::env;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use coincide_report::text::OutcomeText;
use coincide_runner::case::{Case, CaseLocation};
use coincide_runner::check::{Job, unrun};
use coincide_runner::known::KnownFailures;
use coincide_runner::registry::names_from_env;
use coincide_runner::results::{Outcome, Verdict};
use coincide_runner::worker::{WorkerOptions, WorkerPool, parse_seconds};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::{Registry, Stop};

/// What the tests of one process share.
struct Suite {
    pool: WorkerPool,
    known: KnownFailures,
    runs_ignored: bool,
    /// Why each skipped test is skipped, by its name. Some find that out only as they run.
    skips: Mutex<HashMap<String, String>>,
}

pub fn run(registry: &Registry, cases: Vec<CaseLocation>) -> Result<ExitCode, Stop> {
    let (arguments, named) = (Arguments::from_args(), names_from_env());
    let known = variable("COINCIDE_KNOWN").map(|path| KnownFailures::read(&path)).transpose()?;
    let timeout = variable("COINCIDE_TIMEOUT").map(|text| parse_seconds(&text)).transpose();
    let timeout = timeout.map_err(|problem| Stop::at("COINCIDE_TIMEOUT", problem))?;
    let suite = Arc::new(Suite {
        pool: WorkerPool::find(
            registry,
            &named,
            WorkerOptions { timeout, ..WorkerOptions::default() },
        )?,
        known: known.unwrap_or_default(),
        runs_ignored: arguments.ignored || arguments.include_ignored,
        skips: Mutex::default(),
    });

    // The names of each backend's tests: all of them, and those that the arguments select.
    let mut all = vec![Vec::new(); suite.pool.found.targets.len()];
    let (mut trials, mut selected) = (Vec::new(), all.clone());
    for location in cases {
        let case = Arc::new(Case::load(registry, location)?);
        for position in 0..all.len() {
            let trial = suite.trial(&case, position);
            all[position].push(trial.name().to_owned());
            if !arguments.is_filtered_out(&trial) {
                selected[position].push(trial.name().to_owned());
            }
            trials.push(trial);
        }
        trials.extend(suite.trials_that_cannot_run(&case));
    }
    // nextest starts no ignored test, so this must show when it lists them.
    suite.require_a_run(&all, !named.is_empty())?;

    let conclusion = libtest_mimic::run(&arguments, trials);
    for (target, mut outcome) in suite.pool.close() {
        suite.known.judge(&mut outcome, target.info());
        if outcome.verdict.is_failure() {
            return Err(Stop::Failed(OutcomeText(&outcome).to_string()));
        }
    }
    if !arguments.list && !conclusion.has_failed() {
        suite.require_a_run(&selected, !named.is_empty())?;
    }
    Ok(conclusion.exit_code())
}

impl Suite {
    /// The test of `case` on the target at `position`.
    fn trial(self: &Arc<Self>, case: &Arc<Case>, position: usize) -> Trial {
        let target = &self.pool.found.targets[position];
        let job = Job::new(case.name(), target);
        let (name, reason) = (test_name(&job.outcome()), job.skip_reason(case, target.info()));
        let is_ignored = reason.is_some();
        self.skips().extend(reason.map(|reason| (name.clone(), reason)));
        let (suite, case) = (self.clone(), case.clone());
        // A large case is ignored on a simulator, and so runs there only when asked for.
        let test = move || suite.run(&case, position, Job { large: true, ..job });
        Trial::ignorable_test(name, test).with_ignored_flag(is_ignored)
    }

    fn run(&self, case: &Case, position: usize, job: Job) -> Result<Completion, Failed> {
        let mut outcome = self.pool.run(case, position, job, None);
        self.known.judge(&mut outcome, self.pool.found.targets[position].info());
        match (outcome.verdict, &outcome.known) {
            (Verdict::Pass, _) => Ok(Completion::Completed),
            (Verdict::Known, Some(known)) => {
                Ok(Completion::Ignored { reason: Some(format!("known: {}", known.reason)) })
            }
            (Verdict::Skip, _) if !self.runs_ignored => {
                self.skips()
                    .insert(test_name(&outcome), outcome.reason.clone().unwrap_or_default());
                Ok(Completion::Ignored { reason: outcome.reason })
            }
            _ => Err(OutcomeText(&outcome).into()),
        }
    }

    /// Tests that fail if they are run: one for each missing backend, and for each source of `case`
    /// that no backend runs. They are ignored, unless the backend is broken.
    fn trials_that_cannot_run(&self, case: &Case) -> Vec<Trial> {
        let WorkerPool { found, broken, .. } = &self.pool;
        let runs_case = |position: usize| {
            let target = &found.targets[position];
            let job = Job { large: true, ..Job::new(case.name(), target) };
            job.skip_reason(case, target.info()).is_none()
        };
        let sources = unrun::skips(case, &found.targets, runs_case).into_iter().flatten();
        let sources = sources.map(|skip| {
            Trial::test(test_name(&skip), move || Err(OutcomeText(&skip).into()))
                .with_ignored_flag(true)
        });
        let backends = found.missing.iter().cloned().map(|(driver, why)| {
            Trial::test(format!("{}::{driver}", case.name()), move || Err(why.into()))
                .with_ignored_flag(!broken.contains(&driver))
        });
        sources.chain(backends).collect()
    }

    /// Fails if all `tests` are skipped, or if the backends `are_named` and one of them skips all
    /// its tests. `tests` has a list of names for each target.
    fn require_a_run(&self, tests: &[Vec<String>], are_named: bool) -> Result<(), Stop> {
        if self.runs_ignored {
            return Ok(());
        }
        let skips = self.skips();
        let reasons = |names: &[String]| {
            let line = |name: &String| Some(format!("\n  {name}: {}", skips.get(name)?));
            names.iter().map(line).collect::<Option<String>>().filter(|_| !names.is_empty())
        };
        if let Some(reasons) = reasons(&tests.concat()).or(tests.is_empty().then(String::new)) {
            return Err(Stop::Unavailable(format!("nothing could run:{reasons}")));
        }
        let mut named = self.pool.found.targets.iter().zip(tests).filter(|_| are_named);
        match named.find_map(|(target, names)| Some((target.name(), reasons(names)?))) {
            Some((backend, reasons)) => Err(Stop::Unavailable(format!(
                "COINCIDE_BACKENDS asks for `{backend}`, which skips every case:{reasons}"
            ))),
            None => Ok(()),
        }
    }

    fn skips(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.skips.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn test_name(outcome: &Outcome) -> String {
    format!("{}::{}", outcome.case, outcome.backend)
}

fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(|value| value.to_string_lossy().into_owned())
}
