//! `coincide bench`.

use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use coincide_core::backend::DeviceKind;
use indexmap::IndexMap;

use super::check::{files_of, group_size};
use super::report_options::ReportOptions;
use super::sharing::SharingOptions;
use super::{clear_stdout_for, exit_code, interrupt, note, progress, say};
use crate::{Registry, Stop};
use coincide_analysis::gate::baseline::{self, Baseline};
use coincide_analysis::gate::gaps::{Coverage, Gap};
use coincide_analysis::gate::history::{self, History};
use coincide_formats::output::{Output, resolve};
use coincide_formats::text::printable;
use coincide_report::output_kind::check_apart;
use coincide_report::terminal::{TimesTable, devices, summary};
use coincide_report::{Report, RunKind};
use coincide_runner::bench::workloads;
use coincide_runner::case::{self, Case, CaseLocation};
use coincide_runner::check::{Job, quoted};
use coincide_runner::results::Timing;
use coincide_runner::results::{Outcome, Verdict};
use coincide_runner::worker::{WorkerOptions, WorkerPool, parse_seconds};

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
    /// As for `check`; may be repeated [default: all found but the simulator]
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
    /// The slowdown of a kernel that is allowed even without noise, in per cent; twice that end to end
    #[arg(long, value_name = "PERCENT", default_value_t = 5.0, value_parser = percentage, requires = "baseline")]
    tolerance: f64,
    /// About how long to time each case on each backend
    #[arg(long, value_name = "SECONDS", default_value = "1.5", value_parser = parse_seconds)]
    seconds: Duration,
    /// Work-items in a chain's groups, a power of two from 32 to 1024
    #[arg(long, value_name = "N", value_parser = group_size)]
    group_size: Option<u32>,
    /// Run large cases on more than GPUs
    #[arg(long)]
    large: bool,
    /// Stop a case on a backend after this long [default: when one of its steps takes 300]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    sharing: SharingOptions,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let given = text.trim().trim_end_matches('%').parse().ok();
    given.filter(|given| (0.0..=1000.0).contains(given)).ok_or("give a number from 0 to 1000")
}

/// A baseline is found by the case's name, which must not depend on how its path was spelt.
fn plain_name(name: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = Path::new(name).strip_prefix(here).unwrap_or(Path::new(name));
    let parts = path.components().filter(|part| *part != Component::CurDir);
    PathBuf::from_iter(parts).display().to_string()
}

/// The same from every working folder. A link keeps its own name, since a case's files lie beside that.
fn absolute_file(location: &CaseLocation) -> Option<String> {
    let name = location.file.file_name().filter(|_| !location.is_builtin)?;
    let folder = location.beside(".").canonicalize().ok()?;
    Some(folder.join(name).display().to_string())
}

impl Bench {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        let cases = self.find_cases(registry)?;
        if self.list {
            cases.iter().for_each(|case| say(printable(case.name())));
            return Ok(ExitCode::SUCCESS);
        }
        let (other_baseline, history) = self.read_earlier(&cases)?;
        let prints_to_stderr = clear_stdout_for(self.reports.files().map(|(path, _)| path));
        let terms = WorkerOptions {
            timeout: self.timeout,
            halt: interrupt::defer(),
            prints_to_stderr,
            recorder: None,
        };
        let (start, mut report) = (
            Instant::now(),
            Report { kind: RunKind::Bench, accepted: self.accept, ..Report::start() },
        );
        let baseline = match &other_baseline {
            None if self.baseline.is_some() => &history.runs[..],
            other => other.as_deref().unwrap_or_default(),
        };
        let earlier = if self.history.is_some() { &history.runs } else { baseline };
        let mut pool = match self
            .sharing
            .check()
            .and_then(|()| WorkerPool::find(registry, &self.backends, terms.clone()))
        {
            Err(Stop::Unavailable(why)) => {
                report.error = Some(why.clone());
                return Output::commit_all(self.reports.write(&report, earlier)?)
                    .map_err(Stop::from)
                    .and(Err(Stop::Unavailable(why)));
            }
            other => other?,
        };
        // Its times are an interpreter's.
        pool.retain(|target| {
            target.info().kind != DeviceKind::Simulator || !self.backends.is_empty()
        });
        devices::list(&pool.found);
        report.add_devices(&pool.found, &pool.broken);
        if !self.backends.is_empty() {
            report.required = report.backends().into_iter().map(str::to_owned).collect();
        }

        report.results = self.run_all(&cases, &pool, &report, baseline);
        report.results.extend(pool.close().into_iter().map(|(_, outcome)| outcome));
        (report.seconds, report.interrupted) =
            (start.elapsed().as_secs_f64(), terms.halt.is_raised());
        if self.reports.html.is_some() && !report.interrupted {
            report.add_physics(&cases);
        }
        summary::show(&report.results, report.seconds);
        let coverage = Coverage { report: &report, cases: &cases, large: self.large };
        let (problem, code) =
            (self.find_gaps(&coverage, baseline, &history), report.status(false).map(exit_code));
        let is_judged = self.baseline.is_some() && problem.is_none();
        let unjudged = !(is_judged || self.accept || history.is_new);
        report.error.clone_from(&problem);
        let appended = self
            .history
            .iter()
            .filter(|_| !report.interrupted)
            .try_for_each(|path| history::append(path, &report, unjudged));
        Output::commit_all(self.reports.write(&report, earlier)?)
            .map_err(Stop::from)
            .and(appended)?;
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

    fn find_cases(&self, registry: &Registry) -> Result<Vec<Case>, Stop> {
        let mut locations = IndexMap::<String, CaseLocation>::new();
        locations.extend(
            workloads::all().filter(|_| self.cases.is_empty()).map(|one| (one.name.clone(), one)),
        );
        for name in &self.cases {
            for one in case::locate_for_timing(name)? {
                let (is_named, one) =
                    (one.is_named, CaseLocation { name: plain_name(&one.name), ..one });
                locations.entry(one.name.clone()).or_insert(one).is_named |= is_named;
            }
        }
        let load = |location| match Case::load(registry, location)? {
            Case::Runtime(case) => {
                Err(Stop::at(case.location.name, "the runtime suite has nothing to time"))
            }
            case => Ok(case),
        };
        locations.into_values().map(load).collect()
    }

    /// The runs of `--baseline`, unless that is the history too, and `--history`.
    fn read_earlier(&self, cases: &[Case]) -> Result<(Option<Vec<Report>>, History), Stop> {
        let files = files_of(cases)?;
        let mut inputs = Vec::from_iter(files.iter().map(|file| (&**file, "part of a case")));
        inputs.extend(self.history.iter().map(|path| (&**path, "the history")));
        inputs.extend(self.baseline.iter().map(|path| (&**path, "the baseline")));
        check_apart(self.reports.files(), &inputs)?;
        let other = self
            .baseline
            .as_deref()
            .filter(|_| !self.is_own_baseline())
            .map(history::read)
            .transpose()?;
        let history = self.history.as_deref().map(history::open).transpose()?.unwrap_or_default();
        Ok((other, history))
    }

    fn is_own_baseline(&self) -> bool {
        self.baseline
            .as_ref()
            .zip(self.history.as_ref())
            .is_some_and(|(one, other)| resolve(one) == resolve(other))
    }

    /// One at a time, so that none disturbs another.
    fn run_all(
        &self,
        cases: &[Case],
        pool: &WorkerPool,
        report: &Report,
        baseline: &[Report],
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
                let outcome = self.gate(run(), report, baseline, || {
                    // Where a process's memory lies can by itself make it slow.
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

    fn gate(
        &self,
        outcome: Outcome,
        report: &Report,
        earlier: &[Report],
        again: impl Fn() -> Outcome,
    ) -> Outcome {
        let baseline = Baseline::find(earlier, report, &outcome, self.tolerance / 100.0);
        let Some((baseline, timing)) = baseline.zip(outcome.timing.clone()) else { return outcome };
        let measure = || match again() {
            Outcome { timing: Some(timing), .. } => Ok(timing),
            other => Err(Box::new(other)),
        };
        let (timing, slowdowns) = match if self.accept {
            Ok((timing, Vec::new()))
        } else {
            baseline.judge(timing, measure)
        } {
            Ok(judged) => judged,
            Err(other) => return *other,
        };
        let reason = Some(Vec::from_iter(slowdowns.iter().map(baseline::describe)).join("\n"))
            .filter(|lines| !lines.is_empty());
        let mut outcome = Outcome {
            timing: Some(Timing { baseline: baseline.end_to_end(), slowdowns, ..timing }),
            ..outcome
        };
        if reason.is_some() {
            (outcome.verdict, outcome.reason) = (Verdict::Fail, reason);
            let (path, tolerance) = (self.baseline.clone().unwrap_or_default(), self.tolerance);
            outcome.replay +=
                &format!(" --baseline {} --tolerance {tolerance}", quoted(&path.to_string_lossy()));
        }
        outcome
    }

    /// Says what keeps a run from being green, apart from its verdicts.
    fn find_gaps(
        &self,
        coverage: &Coverage<'_>,
        baseline: &[Report],
        history: &History,
    ) -> Option<String> {
        if coverage.report.interrupted {
            return None;
        }
        let list = |gaps: &[Gap]| String::from_iter(gaps.iter().map(|gap| format!("\n  {gap}")));
        let (tolerance, mut problems) = (self.tolerance / 100.0, Vec::new());
        let untimed = coverage.untimed();
        if !untimed.is_empty() {
            problems.push(format!("not everything was timed{}", list(&untimed)));
        }
        let how_to_accept = |path: &Path| {
            let path = path.to_string_lossy();
            format!(
                "if that is meant, run those cases once with --history {} --accept",
                quoted(&path)
            )
        };
        match (&self.baseline, &self.history) {
            _ if self.accept => {}
            (None, Some(_)) if history.is_new => {}
            // A history that was lost or mistyped looks just like one that has not been started.
            (Some(path), _) if history.is_new && self.is_own_baseline() => problems.push(format!(
                "{}: nothing was compared, because this run starts the history\n\
                 if that is meant, give --accept with a first run; if not, restore the earlier file",
                path.display()
            )),
            (Some(path), _) => {
                let mut gaps = coverage.without_baseline(baseline, tolerance);
                gaps.extend(coverage.no_longer_timed(baseline));
                if !gaps.is_empty() {
                    let help = match baseline {
                        [_] if !self.is_own_baseline() => {
                            "if that is meant, record a new baseline".into()
                        }
                        _ => how_to_accept(path),
                    };
                    let (path, gaps) = (path.display(), list(&gaps));
                    problems
                        .push(format!("{path}: not everything could be compared{gaps}\n{help}"));
                }
            }
            (None, Some(path)) => {
                let gaps = coverage.without_baseline(&history.runs, tolerance);
                if !gaps.is_empty() {
                    let (gaps, help) = (list(&gaps), how_to_accept(path));
                    note(format!(
                        "note: this run is recorded, and starts no baseline{gaps}\n{help}"
                    ));
                }
            }
            (None, None) => {}
        }
        (!problems.is_empty()).then(|| problems.join("\n"))
    }
}
