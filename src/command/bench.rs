//! `coincide bench`, which times cases and compares the times with earlier runs.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use coincide_analysis::gate::{Coverage, Gate, GateOptions, absolute_file, find_cases};
use coincide_core::backend::DeviceKind;
use coincide_formats::output::Output;
use coincide_formats::text::printable;
use coincide_report::output_kind::check_apart;
use coincide_report::terminal::{TimesTable, devices, summary};
use coincide_report::{Report, RunKind};
use coincide_runner::case::Case;
use coincide_runner::check::Job;
use coincide_runner::results::Outcome;
use coincide_runner::worker::{WorkerOptions, WorkerPool, parse_seconds};

use super::check::{files_of, group_size};
use super::report_options::ReportOptions;
use super::sharing::SharingOptions;
use super::simulation::SimulationOptions;
use super::{clear_stdout_for, exit_code, interrupt, note, progress, say};
use crate::{Registry, Stop};

const EXAMPLES: &str = "\
Examples:
  coincide bench vertex -b cuda
  coincide bench my-kernel.yaml --json before.json
  coincide bench my-kernel.yaml --baseline before.json
  coincide bench --baseline history.jsonl --history history.jsonl --html bench.html";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Bench {
    /// A chain, one of its workloads, or any case that `check` takes [default: every workload]
    #[arg(value_name = "CHAIN or CASE")]
    cases: Vec<String>,
    /// A backend to run on, named as for `check`; may be repeated [default: all found but the simulator]
    #[arg(short, long = "backend", value_name = "BACKEND")]
    backends: Vec<String>,
    /// List the cases and run nothing
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    reports: ReportOptions,
    /// Exit with 1 if anything is slower than in this history or JSON report, and with 3 if
    /// anything has no baseline there
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Append this run to a history
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// Make this run the history's new baseline for its cases, whatever its times. A new or changed
    /// case needs this once
    #[arg(long, requires = "history")]
    accept: bool,
    /// How much slower a kernel may be even without noise, in per cent. Twice that is allowed end
    /// to end
    #[arg(long, value_name = "PERCENT", default_value_t = 5.0, value_parser = percentage, requires = "baseline")]
    tolerance: f64,
    /// About how long to time each case on each backend
    #[arg(long, value_name = "SECONDS", default_value = "1.5", value_parser = parse_seconds)]
    seconds: Duration,
    /// Work-items in a chain's groups, a power of two from 32 to 1024
    #[arg(long, value_name = "N", value_parser = group_size)]
    group_size: Option<u32>,
    /// Run large cases on every backend, and not only on GPUs
    #[arg(long)]
    large: bool,
    /// Stop a case on a backend after this long [default: when one of its steps takes 300 seconds]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    simulation: SimulationOptions,
    #[command(flatten)]
    sharing: SharingOptions,
}

#[derive(Debug, thiserror::Error)]
#[error("give a number from 0 to 1000")]
struct InvalidPercentage;

fn percentage(text: &str) -> Result<f64, InvalidPercentage> {
    let given = text.trim().trim_end_matches('%').parse().ok();
    given.filter(|given| (0.0..=1000.0).contains(given)).ok_or(InvalidPercentage)
}

impl Bench {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        let cases = find_cases(registry, &self.cases)?;
        if self.list {
            cases.iter().for_each(|case| say(printable(case.name())));
            return Ok(ExitCode::SUCCESS);
        }
        self.check_paths(&cases)?;
        let options = GateOptions {
            baseline: self.baseline.clone(),
            history: self.history.clone(),
            accept: self.accept,
            tolerance_percent: self.tolerance,
        };
        let gate = Gate::open(options, note)?;
        let prints_to_stderr = clear_stdout_for(self.reports.files().map(|(path, _)| path));
        let worker_options = WorkerOptions {
            timeout: self.timeout,
            halt: interrupt::defer(),
            prints_to_stderr,
            recorder: None,
        };
        let (start, mut report) = (
            Instant::now(),
            Report { kind: RunKind::Bench, accepted: self.accept, ..Report::start() },
        );
        report.checks_off = self.simulation.get().checks.off();
        let earlier = gate.earlier_runs();
        let mut pool = match self
            .sharing
            .check()
            .and_then(|()| WorkerPool::find(registry, &self.backends, worker_options.clone()))
        {
            Err(Stop::Unavailable(why)) => {
                report.error = Some(why.clone());
                return Output::commit_all(self.reports.write(&report, earlier)?)
                    .map_err(Stop::from)
                    .and(Err(Stop::Unavailable(why)));
            }
            other => other?,
        };
        // The simulator's times say nothing about a GPU, so it runs only if it is named.
        pool.retain(|target| {
            target.info().kind != DeviceKind::Simulator || !self.backends.is_empty()
        });
        devices::list(&pool.found);
        report.add_devices(&pool.found, &pool.broken);
        if !self.backends.is_empty() {
            report.required = report.backends().into_iter().map(str::to_owned).collect();
        }

        report.results = self.run_all(&cases, &pool, &report, &gate);
        report.results.extend(pool.close().into_iter().map(|(_, outcome)| outcome));
        (report.seconds, report.interrupted) =
            (start.elapsed().as_secs_f64(), worker_options.halt.is_raised());
        if self.reports.html.is_some() && !report.interrupted {
            report.add_physics(&cases, note);
        }
        summary::show(&report);
        let coverage = Coverage { report: &report, cases: &cases, large: self.large };
        let (problem, code) = (gate.find_gaps(&coverage), report.status(false).map(exit_code));
        report.error.clone_from(&problem);
        let appended = gate.record(&report);
        Output::commit_all(self.reports.write(&report, earlier)?).and(appended)?;
        match problem {
            Some(problem) if matches!(code, Ok(ExitCode::SUCCESS)) => {
                Err(Stop::Unavailable(problem))
            }
            Some(problem) => {
                note(format!("note: {problem}"));
                code
            }
            None => code,
        }
    }

    /// Refuses a report that would replace one of the inputs.
    fn check_paths(&self, cases: &[Case]) -> Result<(), Stop> {
        let files = files_of(cases)?;
        let mut inputs = Vec::from_iter(files.iter().map(|file| (&**file, "part of a case")));
        inputs.extend(self.history.iter().map(|path| (&**path, "the history")));
        inputs.extend(self.baseline.iter().map(|path| (&**path, "the baseline")));
        check_apart(self.reports.files(), &inputs)?;
        Ok(())
    }

    /// Times one case on one backend at a time, so that no job disturbs another.
    fn run_all(
        &self,
        cases: &[Case],
        pool: &WorkerPool,
        report: &Report,
        gate: &Gate,
    ) -> Vec<Outcome> {
        let (targets, mut outcomes) = (&pool.found.targets, Vec::new());
        let (bar, table) =
            (progress((cases.len() * targets.len()) as u64), TimesTable::start(cases, report));
        for case in cases {
            for (position, target) in targets.iter().enumerate() {
                bar.set_message(printable(&format!("{} on {}", case.name(), target.name())));
                let job = Job {
                    timed_for: Some(self.seconds),
                    group_size: self.group_size,
                    large: self.large,
                    simulation: self.simulation.get(),
                    sharing: self.sharing.with_seed(1),
                    ..Job::new(case.name(), target)
                };
                let run = || {
                    let mut outcome = pool.run(case, position, job.clone(), None);
                    if let Some(timing) = &mut outcome.timing {
                        timing.file = absolute_file(case.location());
                    }
                    outcome
                };
                let outcome = gate.judge(run(), report, || {
                    // Use a new worker, because a process's memory layout alone can make it slow.
                    pool.retire(position);
                    run()
                });
                bar.suspend(|| table.row(&outcome));
                bar.inc(1);
                outcomes.push(outcome);
            }
            pool.forget(case);
        }
        outcomes
    }
}
