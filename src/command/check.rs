//! `coincide check`, which runs cases on backends and reports their verdicts.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use clap::Args;
use coincide_formats::output::{Output, create_folder, is_stream, require_folder};
use coincide_formats::text::printable;
use coincide_report::output_kind::{OutputKind, check_apart};
use coincide_report::shard::{Part, Shard};
use coincide_report::terminal::{Matrix, devices, summary};
use coincide_report::{Report, RunKind};
use coincide_runner::case::{self, Case};
use coincide_runner::check::{Job, unrun};
use coincide_runner::known::KnownFailures;
use coincide_runner::results::Schedules;
use coincide_runner::soak::{self, Soak, SoakLength};
use coincide_runner::sweep::{Sweep, SweepEvent};
use coincide_runner::timeline::Log;
use coincide_runner::worker::{WorkerOptions, WorkerPool, metric_groups, parse_seconds};
use serde_json::json;

use super::place::PlaceOptions;
use super::recording::{self, RecordingOptions};
use super::report_options::ReportOptions;
use super::review::{Review, ReviewOptions};
use super::sharing::SharingOptions;
use super::simulation::SimulationOptions;
use super::{
    clear_stdout_for, counted, exit_code, interrupt, note, progress, progress_by_share, say,
};
use crate::{Recorder, Registry, Stop, Target};

const EXAMPLES: &str = "\
Examples:
  coincide check                                  every built-in case on every backend found
  coincide check vertex -b cuda --html report.html
  coincide check my/cases -b sim --schedules 8
  coincide check --shard 2/8 --json shard-2.json
  coincide check --soak 10m -b opencl";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// A built-in name or its leading folders, a .yaml file, or a folder of them. Where a name is
    /// both, write builtin:NAME or ./NAME [default: every built-in case]
    #[arg(value_name = "CASE")]
    cases: Vec<String>,
    /// scalar, sim[:PROFILE or FILE], opencl[:INDEX or NAME], cuda[:INDEX] or plugin:PATH[:DEVICE];
    /// may be repeated. The profiles are warp32, wave64, simd16, embedded, t4, a100, l4 and h100
    /// [default: every backend found, with warp32 for the simulator]
    #[arg(short, long = "backend", value_name = "BACKEND")]
    backends: Vec<String>,
    /// List the cases and run nothing
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    reports: ReportOptions,
    /// Run each case this many times; every run must be right
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Work-items in a group, a power of two from 32 to 1024 [default: the case's or the device's]
    #[arg(long, value_name = "N", value_parser = group_size)]
    group_size: Option<u32>,
    /// Orders in which the simulator runs each case: forward, reverse, then seeded ones. With 1 it
    /// also leaves out the unoptimised build [default: 2, or only the forward order if --checks has
    /// neither race nor order-dependence]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    schedules: Option<u32>,
    #[command(flatten)]
    simulation: SimulationOptions,
    #[command(flatten)]
    review: ReviewOptions,
    /// The seed of the runtime suite's inputs, of the order of slices, of a soak, and of the third
    /// schedule; each further schedule uses the next seed [default: 1, and for a soak the time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run only the Ith of N parts of the cases, for `coincide merge`
    #[arg(long, value_name = "I/N", value_parser = Part::parse)]
    shard: Option<Part>,
    /// Give the generated cases fresh events, and compare with the scalar engine: for a time such as
    /// 10m, or for a number of rounds such as 20x
    #[arg(long, value_name = "DURATION", conflicts_with_all = ["known", "dump"])]
    soak: Option<SoakLength>,
    /// Where a soak saves the cases that fail
    #[arg(long, value_name = "DIR", default_value = "soak-failures", requires = "soak")]
    failures: PathBuf,
    /// Run large cases on the simulator too
    #[arg(long)]
    large: bool,
    /// Stop a case on a backend after this long [default: when one of its steps takes 300 seconds]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// A YAML list of expected failures. They still run, and one that passes fails
    #[arg(long, value_name = "FILE")]
    known: Option<String>,
    /// How many backends may work at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Exit with 1 if any case is skipped, or any source is run by no backend
    #[arg(long)]
    no_skips: bool,
    /// Exit with 3 if fewer devices than this are found; the scalar engine counts as one
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    expect_devices: usize,
    #[command(flatten)]
    placement: PlaceOptions,
    #[command(flatten)]
    sharing: SharingOptions,
    #[command(flatten)]
    recording: RecordingOptions,
    /// Write what each stage of a chain has made to DIR/CASE/BACKEND
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
}

/// The files on disk that `cases` consist of.
pub fn files_of(cases: &[Case]) -> Result<Vec<PathBuf>, Stop> {
    let files: Vec<PathBuf> = cases.iter().flat_map(Case::files).collect();
    let problem = "each backend reads a case anew, so it cannot come from a pipe; save it first";
    match files.iter().find(|file| is_stream(file)) {
        Some(file) => Err(Stop::at(file.display(), problem)),
        None => Ok(files),
    }
}

pub fn group_size(text: &str) -> Result<u32, case::chain::BadGroupSize> {
    case::chain::check_group_size(text.parse().unwrap_or(0))
}

/// Only a simulator's run to its end shows that a finding has gone, or that a waiver is of no use.
fn conclude_review(review: &Review, cases: &[Case], report: &mut Report) {
    let is_checked = |report: &Report, case: &str| {
        report
            .results
            .iter()
            .any(|it| it.case == case && it.schedules.is_some() && it.reason.is_none())
    };
    let checked = Vec::from_iter(cases.iter().filter(|case| is_checked(report, case.name())));
    let waivers = checked.iter().flat_map(|case| case.waivers());
    review.conclude(report, waivers, is_checked);
}

impl Check {
    pub fn run(mut self, registry: &Registry) -> Result<ExitCode, Stop> {
        self.reports.coverage.clone_from(&self.review.coverage);
        let (cases, shard) = self.select(registry, self.shard)?;
        if self.list {
            cases.iter().for_each(|case| say(printable(case.name())));
            return Ok(ExitCode::SUCCESS);
        }
        self.check_paths(&cases)?;
        let (known, review) = (self.known()?, self.review.read()?);
        let is_seeded = self.schedule_count() > 2
            || self.soak.is_some()
            || self.sharing.with_seed(self.seed()).slice.is_some()
            || cases.iter().any(|case| matches!(case, Case::Runtime(_)));
        if self.seed() != Schedules::DEFAULT.seed && !is_seeded {
            note("note: --seed changes nothing unless --schedules is 3 or more".into());
        }
        let prints_to_stderr = clear_stdout_for(self.outputs().map(|(path, _)| path));
        let (halt, recorder) = (interrupt::defer(), self.recording.recorder());
        let worker_options =
            WorkerOptions { timeout: self.timeout, halt, prints_to_stderr, recorder };
        let (recorder, mut report) =
            (worker_options.recorder.as_ref(), Report { shard, ..Report::start() });
        report.kind = if self.soak.is_some() { RunKind::Soak } else { RunKind::Check };
        report.checks_off = self.simulation.get().checks.off();
        let (pool, placed) = match self.prepare(registry, &cases, &worker_options) {
            // A run that finds no device must not leave the previous run's passing reports in place.
            Err(Stop::Unavailable(why)) => {
                (report.interrupted, report.error) =
                    (worker_options.halt.is_raised(), Some(why.clone()));
                return self.write_reports(&report, recorder).and(Err(Stop::Unavailable(why)));
            }
            other => other?,
        };

        let start = Instant::now();
        report.add_devices(&pool.found, &pool.broken);
        let named = pool.found.targets.iter().filter(|_| !self.backends.is_empty());
        let required = named.chain(placed.iter().map(|(_, target)| target));
        report.required = required.map(|target| target.name().to_owned()).collect();
        let job = |case: &Case, target: &Target| Job {
            waivers: review.waivers.clone(),
            ..self.job(case, target, &placed)
        };
        let sweep = Sweep {
            pool: &pool,
            known: &known,
            baseline: review.baseline.as_ref(),
            dump: self.dump.as_deref(),
            job: &job,
        };
        report.results = match self.soak {
            Some(length) => {
                let seed =
                    self.seed.unwrap_or_else(|| UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
                say(format!("\nsoaking with --seed {seed}"));
                let soak = Soak {
                    registry,
                    length,
                    seed,
                    large: self.large,
                    failures: &self.failures,
                    cancellation: &worker_options.halt,
                    on_progress: &progress_by_share(),
                    on_saved: &|case, file| {
                        let file = file.display();
                        note(format!(
                            "{case} has failed with fresh events, which are saved as {file}"
                        ));
                    },
                };
                let run = |case: &Case| sweep.run(std::slice::from_ref(case), |_| ());
                soak.run(&cases, &Vec::from_iter(report.backends()), run)?
            }
            None => {
                let sources = Vec::from_iter(cases.iter().flat_map(unrun::names));
                let names = cases.iter().map(Case::name).chain(sources.iter().map(String::as_str));
                let matrix = Matrix::start(names, report.backends());
                let bar = progress((cases.len() * pool.found.targets.len()) as u64);
                sweep.run(&cases, |event| match event {
                    SweepEvent::Waiting { case, backend } => {
                        bar.set_message(printable(&format!("{case} on {backend}")));
                    }
                    SweepEvent::JobEnded => bar.inc(1),
                    SweepEvent::CaseEnded(outcomes) => bar.suspend(|| matrix.rows(outcomes)),
                })
            }
        };
        for (target, mut outcome) in pool.close() {
            known.judge(&mut outcome, target.info());
            report.results.push(outcome);
        }
        (report.seconds, report.interrupted) =
            (start.elapsed().as_secs_f64(), worker_options.halt.is_raised());
        report.error = report.idle_backend();
        report.coverage = self.review.coverage.is_some().then(Default::default);
        conclude_review(&review, &cases, &mut report);
        if self.soak.is_some() {
            Matrix::show(&report);
        } else if (self.reports.html.is_some() || self.shard.is_some()) && !report.interrupted {
            report.add_physics(&cases, note);
        }
        let tables = recorder.map(Recorder::tables);
        recording::show(tables.as_deref().unwrap_or_default());
        report.metrics = tables.map(|tables| tables.iter().map(|table| json!(table)).collect());
        summary::show(&report);
        if self.review.print_waivers {
            say(printable(&format!("\n{}", coincide_report::terminal::review::waivers(&report))));
        }
        self.write_reports(&report, recorder)?;
        pool.dump_failure
            .get()
            .cloned()
            .map_or_else(|| report.status(self.no_skips).map(exit_code), Err)
    }

    /// Refuses options that would make all `count` shards fail, or make them write to the same file.
    pub fn check_for_shards(&self, registry: &Registry, count: usize) -> Result<(), Stop> {
        if self.list
            || self.shard.is_some()
            || self.outputs().next().is_some()
            || self.review.coverage.is_some()
        {
            let problem =
                "each shard gets its own --shard and --json, and takes no --list, report or trace";
            return Err(Stop::BadInput(format!("{problem}; ask for reports before the `--`")));
        }
        registry.expand(&self.backends).and(self.known()).and(self.review.read())?;
        self.select(registry, Some(Part { index: 1, count })).map(drop)
    }

    fn select(
        &self,
        registry: &Registry,
        part: Option<Part>,
    ) -> Result<(Vec<Case>, Option<Shard>), Stop> {
        let mut cases = case::find(registry, &self.cases)?;
        if self.soak.is_some() {
            soak::keep_generated(&mut cases, self.large)?;
            require_folder(&self.failures, "--failures")?;
        }
        let Some(part) = part else { return Ok((cases, None)) };
        if self.soak.is_some() && self.seed.is_none() {
            return Err(Stop::at("--soak", "its shards must share a --seed; give one"));
        }
        let known = self.known.as_ref().map(|path| std::fs::read(path).unwrap_or_default());
        // The number of threads cannot change a verdict, so shards may differ in it.
        let checks = self.simulation.get().checks;
        let schedules = self.schedules.or(checks.need_schedules().then(|| self.schedule_count()));
        let options = (
            (&self.backends, self.repeat, self.group_size, schedules, self.seed, self.large),
            (
                self.timeout,
                known,
                self.soak,
                self.sharing.with_seed(0).slice,
                &self.placement.place,
                checks,
            ),
            (
                self.review.apply_to(Default::default()),
                Vec::from_iter(self.review.inputs().map(|(path, _)| std::fs::read(path).ok())),
            ),
        );
        let shard = Shard::new(part, &cases, options, self.no_skips)?;
        Ok((part.of(cases).collect(), Some(shard)))
    }

    fn schedule_count(&self) -> u32 {
        self.schedules.unwrap_or(Schedules::DEFAULT.count)
    }

    fn seed(&self) -> u64 {
        self.seed.unwrap_or(Schedules::DEFAULT.seed)
    }

    fn known(&self) -> Result<KnownFailures, Stop> {
        Ok(self.known.as_deref().map(KnownFailures::read).transpose()?.unwrap_or_default())
    }

    /// Finds the devices that run the cases, and those that `--place` names.
    fn prepare(
        &self,
        registry: &Registry,
        cases: &[Case],
        worker_options: &WorkerOptions,
    ) -> Result<(WorkerPool, Vec<(String, Target)>), Stop> {
        self.sharing.check()?;
        let find = |names: &[String]| WorkerPool::find(registry, names, worker_options.clone());
        let stages = cases.iter().flat_map(Case::stages);
        let placed = self.placement.find(|name| Ok(find(&[name.to_owned()])?.found), stages)?;
        if let Some(folder) = &self.dump {
            require_folder(folder, "--dump").and_then(|()| create_folder(folder))?;
        }
        let mut pool = find(&self.backends)?;
        pool.limit_jobs(self.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from));
        devices::list(&pool.found);
        let (expected, found) = (self.expect_devices, pool.found.targets.len());
        if found < expected {
            return Err(Stop::Unavailable(format!(
                "expected {}, and found {found}",
                counted(expected, "device")
            )));
        }
        let targets = || pool.found.targets.iter().chain(placed.iter().map(|(_, target)| target));
        self.recording.check_group(targets(), |targets| metric_groups(targets, worker_options))?;
        if let Some(recorder) = &worker_options.recorder {
            // The tables come in this order, whichever backend is the quickest.
            targets().for_each(|target| recorder.add(target.name(), Log::default()));
        }
        Ok((pool, placed))
    }

    /// The files to write, and what each is.
    fn outputs(&self) -> impl Iterator<Item = (&PathBuf, OutputKind)> {
        self.reports
            .files()
            .chain(self.recording.trace.iter().map(|path| (path, OutputKind::Trace)))
    }

    fn write_reports(&self, report: &Report, recorder: Option<&Recorder>) -> Result<(), Stop> {
        let mut outputs = self.reports.write(report, &[])?;
        outputs.extend(self.recording.write_trace(recorder)?);
        Ok(Output::commit_all(outputs)?)
    }

    fn check_paths(&self, cases: &[Case]) -> Result<(), Stop> {
        let files = files_of(cases)?;
        let mut inputs = Vec::from_iter(files.iter().map(|file| (&**file, "part of a case")));
        inputs.extend(
            self.known.iter().map(|known| (Path::new(known), "the list of known failures")),
        );
        inputs.extend(self.review.inputs());
        Ok(check_apart(self.outputs(), &inputs)?)
    }

    /// The job that runs `case` on `target` with this command's options.
    fn job(&self, case: &Case, target: &Target, placed: &[(String, Target)]) -> Job {
        let mut placed = placed.to_vec();
        placed.retain(|(name, _)| case.stages().iter().any(|stage| stage.name() == name));
        Job {
            repeat: self.repeat,
            group_size: self.group_size,
            large: self.large,
            schedules: Schedules { count: self.schedule_count(), seed: self.seed() },
            forces_schedules: self.schedules.is_some(),
            simulation: self.review.apply_to(self.simulation.get()),
            sharing: self.sharing.with_seed(self.seed()),
            placed,
            ..Job::new(case.name(), target)
        }
    }
}
