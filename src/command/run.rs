//! `coincide run`: a whole program, on the simulator or with its launches on a real device.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use clap::builder::RangedU64ValueParser;
use coincide_core::backend::FindingKind;
use coincide_core::program::Language;
use coincide_formats::names::counted;
use coincide_formats::output::Output;
use coincide_report::output_kind::check_apart;
use coincide_report::terminal::{note, programs};
use coincide_report::{Device, Report, RunKind};
use coincide_runner::case::Waiver;
use coincide_runner::programs::{Ended, Job, MAX_DEVICES, Options, Recording, Totals, quote, run};
use coincide_runner::simulation::Simulation;
use coincide_runner::worker::{WorkerOptions, WorkerPool, parse_seconds};

use super::report_options::ReportOptions;
use super::review::ReviewOptions;
use super::simulation::SimulationOptions;
use super::{bar, exit_code, interrupt};
use crate::{Registry, Stop};

const EXAMPLES: &str = "\
Examples:
  nvcc -arch=sm_80 -cudart shared -lineinfo -g tests.cu -o tests
  coincide run -- ./tests
  coincide run --junit cuda.xml -- ctest --test-dir build
  coincide run --record cases -- ./reco && coincide check cases -b cuda

Exit codes: 0 the program used the device and exited with 0, and nothing was found; 1 something was
found, or the program failed; 2 bad usage, or the program needs something that is not supported;
3 a tool is missing, or the program never reached the device.";
const NEVER_REACHED: &str = "the program never reached the device, so nothing was checked; it must allocate device \
                             memory or enqueue work, through the CUDA runtime as a shared library or through the driver API, \
                             or create an OpenCL context through the standard loader";
const NOTHING_RECORDED: &str =
    "nothing was recorded, because the program launched no kernel, or none that --kernel names";
/// A shorter run shows no progress, so that its own output stays as it is.
const QUIET_START: Duration = Duration::from_secs(2);

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// The simulator, as `sim` or `sim:PROFILE`; or a device to run the kernels on, such as `cuda` or `opencl:0`
    #[arg(short, long, value_name = "NAME", default_value = "sim")]
    backend: String,
    /// How many devices the program sees, from 1 to 16
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_DEVICES as u64))]
    devices: usize,
    /// Record, and report the faults of, only the kernels whose names match, with `*` for any text
    #[arg(long, value_name = "PATTERN")]
    kernel: Option<String>,
    /// Write each launch to this new folder as a case, with the program's device code and data
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Record only the first N launches of each kernel
    #[arg(long, value_name = "N", requires = "record", value_parser = clap::value_parser!(u64).range(1..))]
    record_limit: Option<u64>,
    /// Run the threads of each launch in the random order of this seed [default: in forward order]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run each launch in this many orders from the same memory: its own, the reverse one, then random ones
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    schedules: u32,
    /// Stop the program after this long
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    simulation: SimulationOptions,
    #[command(flatten)]
    review: ReviewOptions,
    #[command(flatten)]
    reports: ReportOptions,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        let Self {
            backend,
            devices,
            kernel: kernels,
            record,
            record_limit,
            seed,
            schedules,
            timeout,
            simulation,
            review: asked,
            mut reports,
            command,
        } = self;
        reports.coverage.clone_from(&asked.coverage);
        let (review, simulation) = (asked.read()?, asked.apply_to(simulation.get()));
        let (waivers, tells_kernels_apart) =
            (review.waivers.clone(), review.waivers.iter().any(Waiver::depends_on_names));
        let mut options = Options {
            backend,
            real_device: None,
            recording: None,
            simulation,
            devices,
            seed,
            kernels,
            schedules,
            waivers,
            tells_kernels_apart,
        };
        if Options::selector_of(&options.backend).is_none() {
            use_real_device(&mut options, registry)?;
        }
        let (backend, info) = options.device()?;
        check_apart(
            reports.files(),
            &Vec::from_iter(asked.inputs().chain([(Path::new(&command[0]), "the program")])),
        )?;
        let create = |folder: &PathBuf| {
            Recording::create(
                folder,
                (options.kernels.as_deref(), record_limit),
                (&quote(&command), &info.name),
            )
        };
        options.recording = record.as_ref().map(create).transpose()?;
        let mut report = Report {
            kind: RunKind::Run,
            checks_off: options.simulation.checks.off_in_programs(),
            ..Report::start()
        };
        report.devices.push(Device { backend, info });

        let (start, halt, bar) =
            (Instant::now(), interrupt::defer(), bar(0, "{spinner} {wide_msg}"));
        let on_progress = |Totals { launches, findings, kernel, .. }: &Totals| {
            let message = format!(
                "coincide: {}, {} {kernel}",
                programs::launches(*launches),
                counted(*findings, "finding")
            );
            if start.elapsed() > QUIET_START && *launches > 0 && bar.message() != message {
                bar.set_message(message);
            }
        };
        let job = Job {
            command: &command,
            options: &options,
            timeout,
            halt: halt.clone(),
            on_progress: &on_progress,
        };
        let Ended { outcomes, totals, exit_code: own_code, missing_tool, leftovers } = run(&job)?;
        drop(bar);

        let has_failed = outcomes.iter().any(|outcome| outcome.verdict.is_failure());
        let is_unrecorded = record.is_some() && totals.recorded == 0 && !has_failed;
        let has_no_verdict = (outcomes.is_empty().then_some(NEVER_REACHED))
            .or(is_unrecorded.then_some(NOTHING_RECORDED))
            .map(str::to_owned);
        (report.results, report.exit_code, report.error) =
            (outcomes, own_code, missing_tool.or(has_no_verdict));
        (report.seconds, report.interrupted) = (start.elapsed().as_secs_f64(), halt.is_raised());
        for outcome in &mut report.results {
            review.baseline.iter().for_each(|baseline| baseline.judge(outcome));
        }
        report.coverage = asked.coverage.is_some().then(Default::default);
        // A process's command line may change from run to run, so the program is taken as a whole.
        let is_whole = options.kernels.is_none()
            && report.error.is_none()
            && report.results.iter().all(|it| it.reason.is_none());
        review.conclude(&mut report, [].into_iter(), |_, _| is_whole);
        if leftovers > 0 {
            note(format!(
                "note: coincide has killed what the program left running, which was {leftovers} of its processes"
            ));
        }
        programs::show(&report, totals.launches);
        if let Some(folder) = record.filter(|_| totals.recorded > 0) {
            note(format!(
                "coincide: recorded {} in {}, which holds the program's device code and data",
                programs::launches(totals.recorded),
                folder.display()
            ));
        }
        if asked.print_waivers {
            note(format!("\n{}", coincide_report::terminal::review::waivers(&report)));
        }
        Output::commit_all(reports.write(&report, &[])?)?;
        report.error.clone().map_or_else(
            || report.status(false).map(exit_code),
            |error| Err(Stop::Unavailable(error)),
        )
    }
}

/// Finds the device that `options` name, and leaves only the checks that need no simulated kernel.
fn use_real_device(options: &mut Options, registry: &Registry) -> Result<(), Stop> {
    let Simulation { varies_shapes, counts_coverage, checks, .. } = options.simulation;
    if varies_shapes || counts_coverage || options.seed.is_some() || options.schedules > 1 {
        return Err(Stop::at(
            "--backend",
            "--vary, --coverage, --seed and --schedules need the simulator",
        ));
    }
    let pool = WorkerPool::find(
        registry,
        std::slice::from_ref(&options.backend),
        WorkerOptions::default(),
    )?;
    let target = &pool.found.targets[0];
    if !target.info().languages.iter().any(|it| matches!(it, Language::Ptx | Language::OpenCl)) {
        return Err(Stop::at(
            "--backend",
            format!("`{}` runs neither PTX nor OpenCL C", target.name()),
        ));
    }
    (options.backend, options.real_device) =
        (target.name().to_owned(), Some(target.info().clone()));
    let of_host =
        Vec::from_iter([FindingKind::ApiError].into_iter().filter(|&kind| checks.contains(kind)));
    options.simulation.checks = of_host.into();
    Ok(())
}
