//! `coincide check`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;

use super::matrix::Matrix;
use super::place::PlaceOptions;
use super::recording::{self, RecordingOptions};
use super::reports::Run;
use super::sharing::SharingOptions;
use super::{
    clear_stdout_for, counted, devices, interrupt, is_stdout, note, progress, say, summary,
};
use crate::case::{self, Case};
use crate::check::{Job, Outcome, Schedules, Verdict};
use crate::files::dump;
use crate::files::output::{Output, create_folder, is_stream, keep_apart, require_folder};
use crate::known::KnownFailures;
use crate::stop::printable;
use crate::timeline::Log;
use crate::worker::{Farm, Terms, metric_groups, parse_seconds};
use crate::{Found, Recorder, Registry, Stop, Target};

#[derive(Args)]
pub struct Check {
    /// A built-in name or its leading folders, a .yaml file, or a folder of them [default: every
    /// built-in case]
    #[arg(value_name = "CASE")]
    cases: Vec<String>,
    /// scalar, sim[:PROFILE or FILE], opencl[:INDEX or NAME], cuda[:INDEX] or plugin:PATH[:DEVICE];
    /// may be repeated. The profiles are warp32, wave64, simd16 and embedded [default: all found,
    /// and of those warp32]
    #[arg(short, long = "backend", value_name = "BACKEND")]
    backends: Vec<String>,
    /// List the cases and run nothing
    #[arg(long)]
    list: bool,
    /// Write a JSON report
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run each case this many times; every run must be right
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Work-items in a group, a power of two from 32 to 1024 [default: the case's or the device's]
    #[arg(long, value_name = "N", value_parser = group_size)]
    group_size: Option<u32>,
    /// Orders in which the simulator runs each case: forward, reverse, then seeded ones. With 1 it
    /// also leaves out the unoptimised build
    #[arg(long, value_name = "N", default_value_t = Schedules::DEFAULT.count, value_parser = clap::value_parser!(u32).range(1..))]
    schedules: u32,
    /// The seed of the runtime suite's inputs, of the order of slices, and of the third schedule; each further one has the next
    #[arg(long, value_name = "N", default_value_t = Schedules::DEFAULT.seed)]
    seed: u64,
    /// Run large cases on the simulator too
    #[arg(long)]
    large: bool,
    /// Stop a case on a backend after this long [default: when one of its steps takes 300]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// A YAML list of expected failures. They still run, and one that passes fails
    #[arg(long, value_name = "FILE")]
    known: Option<String>,
    /// How many backends may work at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Exit with 1 if any case is skipped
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

pub fn group_size(text: &str) -> Result<u32, String> {
    case::chain::check_group_size(text.parse().unwrap_or(0))
}

impl Check {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        let cases = case::find(registry, &self.cases)?;
        if self.list {
            cases.iter().for_each(|case| say(printable(case.name())));
            return Ok(ExitCode::SUCCESS);
        }
        self.check_paths(&cases)?;
        let known = self.known.as_deref().map(KnownFailures::read).transpose()?.unwrap_or_default();
        let is_seeded = self.schedules > 2
            || self.sharing.with_seed(self.seed).slice.is_some()
            || cases.iter().any(|case| matches!(case, Case::Runtime(_)));
        if self.seed != Schedules::DEFAULT.seed && !is_seeded {
            note("note: --seed changes nothing unless --schedules is 3 or more".into());
        }
        let prints_to_stderr = clear_stdout_for(self.reports().map(|(path, _)| path));
        let (halt, recorder) = (interrupt::defer(), self.recording.recorder());
        let terms = Terms { timeout: self.timeout, halt, prints_to_stderr, recorder };
        let recorder = terms.recorder.as_ref();
        let mut run = Run {
            found: &Found::default(),
            results: &[],
            metrics: None,
            seconds: 0.0,
            interrupted: false,
            error: None,
        };
        let (farm, placed) = match self.prepare(registry, &cases, &terms) {
            // A night on which no device was there must not leave the last one's green reports.
            Err(Stop::Unavailable(why)) => {
                (run.interrupted, run.error) = (terms.halt.is_raised(), Some(why.as_str()));
                return self.write_reports(&run, recorder).and(Err(Stop::Unavailable(why)));
            }
            other => other?,
        };

        let start = Instant::now();
        let mut outcomes = self.run_all(&cases, &farm, &placed, &known);
        for (target, mut outcome) in farm.close() {
            known.judge(&mut outcome, target.info());
            outcomes.push(outcome);
        }
        (run.found, run.results) = (&farm.found, &outcomes);
        (run.seconds, run.interrupted) = (start.elapsed().as_secs_f64(), terms.halt.is_raised());
        let tables = recorder.map(Recorder::tables);
        run.metrics = tables.as_deref();
        recording::show(run.metrics.unwrap_or_default());
        summary::show(&outcomes, run.seconds);
        self.write_reports(&run, recorder)?;
        self.exit_code(&outcomes, &farm)
    }

    /// The devices, and those for `--place`.
    fn prepare(
        &self,
        registry: &Registry,
        cases: &[Case],
        terms: &Terms,
    ) -> Result<(Farm, Vec<(String, Target)>), Stop> {
        self.sharing.check()?;
        let find = |names: &[String]| Farm::find(registry, names, terms.clone());
        let stages = cases.iter().flat_map(Case::stages);
        let placed = self.placement.find(|name| Ok(find(&[name.to_owned()])?.found), stages)?;
        if let Some(folder) = &self.dump {
            require_folder(folder, "--dump").and_then(|()| create_folder(folder))?;
        }
        let mut farm = find(&self.backends)?;
        farm.limit_jobs(self.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from));
        devices::list(&farm.found);
        let (expected, there) = (self.expect_devices, farm.found.targets.len());
        if there < expected {
            return Err(Stop::Unavailable(format!(
                "expected {}, and found {there}",
                counted(expected, "device")
            )));
        }
        let targets = || farm.found.targets.iter().chain(placed.iter().map(|(_, target)| target));
        self.recording.check_group(targets(), |targets| metric_groups(targets, terms))?;
        if let Some(recorder) = &terms.recorder {
            // The tables come in this order, whichever backend is the quickest.
            targets().for_each(|target| recorder.add(target.name(), Log::default()));
        }
        Ok((farm, placed))
    }

    /// The files to write, and what each is.
    fn reports(&self) -> impl Iterator<Item = (&PathBuf, &str)> {
        let paths = [&self.json, &self.junit, &self.recording.trace];
        let named = paths.into_iter().zip(["the JSON report", "the JUnit report", "the trace"]);
        named.filter_map(|(path, what)| Some((path.as_ref()?, what)))
    }

    fn write_reports(&self, run: &Run<'_>, recorder: Option<&Recorder>) -> Result<(), Stop> {
        let json = self.json.iter().map(|path| Output::write(path, |out| run.json(out)));
        let junit = self.junit.iter().map(|path| Output::write(path, |out| run.junit(out)));
        let mut outputs: Vec<_> = json.chain(junit).collect::<Result<_, _>>()?;
        outputs.extend(self.recording.write_trace(recorder)?);
        Output::commit_all(outputs)
    }

    fn exit_code(&self, outcomes: &[Outcome], farm: &Farm) -> Result<ExitCode, Stop> {
        let skipped = summary::count(outcomes, Verdict::Skip);
        let bad_input = outcomes.iter().find(|outcome| outcome.bad_input);
        let broken = farm.found.missing.iter().find(|(name, _)| farm.broken.contains(name));
        if let Some(failure) = farm.dump_failure.get() {
            Err(failure.clone())
        } else if let Some(reason) = bad_input.and_then(|bad| bad.reason.clone()) {
            Err(Stop::BadInput(reason))
        } else if outcomes.iter().any(|outcome| outcome.verdict.is_failure()) {
            Ok(ExitCode::FAILURE)
        } else if skipped > 0 && self.no_skips {
            Err(Stop::Failed(format!("--no-skips: {} skipped", counted(skipped, "case"))))
        } else if let Some((name, why)) = broken {
            Err(Stop::Unavailable(format!("`{name}` is unavailable: {why}")))
        } else if skipped == outcomes.len() {
            Err(Stop::Unavailable("nothing could run".into()))
        } else {
            Ok(ExitCode::SUCCESS)
        }
    }

    fn check_paths(&self, cases: &[Case]) -> Result<(), Stop> {
        let files: Vec<PathBuf> = cases.iter().flat_map(Case::files).collect();
        if let Some(file) = files.iter().find(|file| is_stream(file)) {
            let problem =
                "each backend reads a case anew, so it cannot come from a pipe; save it first";
            return Err(Stop::at(file.display(), problem));
        }
        for (position, (report, _)) in self.reports().enumerate() {
            for (earlier, what) in self.reports().take(position) {
                keep_apart(report, earlier, what)?;
                if is_stdout(report) && is_stdout(earlier) {
                    let problem = format!("standard output is taken by {what}; name a file");
                    return Err(Stop::at(report.display(), problem));
                }
            }
            files.iter().try_for_each(|file| keep_apart(report, file, "part of a case"))?;
            let mut known = self.known.iter();
            known.try_for_each(|known| {
                keep_apart(report, known.as_ref(), "the list of known failures")
            })?;
            Output::probe(report)?;
        }
        Ok(())
    }

    /// Each backend goes through the cases at its own pace. A row is shown once it is whole.
    fn run_all(
        &self,
        cases: &[Case],
        farm: &Farm,
        placed: &[(String, Target)],
        known: &KnownFailures,
    ) -> Vec<Outcome> {
        let targets = &farm.found.targets;
        let (matrix, bar) =
            (Matrix::start(cases, targets), progress((cases.len() * targets.len()) as u64));
        thread::scope(|scope| {
            let columns = Vec::from_iter(targets.iter().enumerate().map(|(position, target)| {
                let ((sender, column), bar) = (mpsc::channel(), &bar);
                scope.spawn(move || {
                    cases.iter().try_for_each(|case| {
                        let dump = self
                            .dump
                            .as_ref()
                            .map(|root| dump::folder(root, case.name(), target.name()));
                        let mut outcome = farm.run(
                            case,
                            position,
                            self.job(case, target, placed),
                            dump.as_deref(),
                        );
                        known.judge(&mut outcome, target.info());
                        bar.inc(1);
                        sender.send(outcome).ok()
                    })
                });
                column
            }));
            let mut outcomes = Vec::new();
            for case in cases {
                let row_start = outcomes.len();
                for (column, target) in columns.iter().zip(targets) {
                    bar.set_message(printable(&format!("{} on {}", case.name(), target.name())));
                    outcomes.extend(column.recv());
                }
                farm.forget(case);
                bar.suspend(|| matrix.row(case, &outcomes[row_start..]));
            }
            outcomes
        })
    }

    fn job(&self, case: &Case, target: &Target, placed: &[(String, Target)]) -> Job {
        let mut placed = placed.to_vec();
        placed.retain(|(name, _)| case.stages().iter().any(|stage| stage.name() == name));
        Job {
            repeat: self.repeat,
            group_size: self.group_size,
            large: self.large,
            schedules: Schedules { count: self.schedules, seed: self.seed },
            sharing: self.sharing.with_seed(self.seed),
            placed,
            ..Job::new(case.name(), target)
        }
    }
}
