//! The `coincide` command. Each subcommand has a module, which parses its arguments, calls the
//! crates below this one, and prints the results.

mod adopt;
mod bench;
mod bless;
mod check;
mod devices;
mod diff;
mod earlier_verdicts;
mod explain;
mod generate;
mod interrupt;
mod kernels;
mod merge;
mod picks;
mod place;
mod reco;
mod recording;
mod report_options;
mod review;
mod run;
mod scheduler;
mod sharing;
mod simulation;
mod submit;
mod toolkit;
mod values;

use std::path::Path;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use clap::{Args, CommandFactory, Parser};
use coincide_core::chain::{Chain, SettingError, Settings};
use coincide_formats::names::counted;
use coincide_formats::output;
use coincide_formats::temporary::TemporaryFolder;
use coincide_report::RunStatus;
use coincide_report::terminal::{clear_stdout_for, note, say};
use coincide_runner::schemas::FORMATS;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Registry, Stop};
use earlier_verdicts::EarlierVerdicts;

const EXAMPLES: &str = "\
Examples:
  coincide run -- ctest                           check a CUDA project's own tests with no GPU
  coincide check                                  every built-in case on every backend found
  coincide check my-kernel.yaml -b sim            find races and bad addresses with no GPU
  coincide reco vertex tracks.parquet --out results -b cuda
  coincide bench --baseline history.jsonl --history history.jsonl --html bench.html

Exit codes: 0 all passed; 1 a failure; 2 bad usage or input; 3 a backend is unavailable.";

/// Runs CUDA and OpenCL programs with no GPU and finds their faults. It also checks any device, by
/// comparing every bit that its kernels compute with goldens.
#[derive(Parser)]
#[command(name = "coincide", version, after_help = EXAMPLES)]
enum Command {
    /// List every backend found, and what to install for the missing ones
    Devices(devices::Devices),
    /// Print the folder of the nvcc that `pip` has installed with coincide, to put on PATH
    #[command(after_help = "Example:\n  export PATH=\"$(coincide toolkit):$PATH\"")]
    Toolkit,
    /// Run cases on backends, and compare every stage with its golden
    Check(Box<check::Check>),
    /// Run a CUDA or OpenCL program as it is, with no GPU, and find its faults
    Run(run::Run),
    /// Time the chains or your own cases, and compare with earlier runs
    Bench(bench::Bench),
    /// Join the reports of a run's shards
    Merge(merge::Merge),
    /// Run `check` in shards on a cluster, and merge them
    Submit(submit::Submit),
    /// Find the cause of a mismatch, and write a small case that shows it
    Explain(explain::Explain),
    /// Show what differs between two tables, two folders of them, or two reports of `check`
    Diff(diff::Diff),
    /// Run a chain over a file of your own
    Reco(reco::Reco),
    /// Make a golden case of a file of your own
    Adopt(adopt::Adopt),
    /// Write simulated events, with their truth
    Generate(generate::Generate),
    /// Share a device between processes, which take turns to run parts of their launches
    Scheduler(scheduler::Scheduler),
    /// Record goldens, showing what changes
    Bless(bless::Bless),
    /// Export the kernels and the plug-in header, for a vendor's own compiler
    Kernels(kernels::Kernels),
    /// Print the JSON Schema of a YAML format, for an editor's completion
    #[command(after_help = "Example:\n  coincide schema case > case.schema.json")]
    Schema {
        #[arg(value_parser = PossibleValuesParser::new(FORMATS.iter().map(|(name, _)| name)))]
        format: String,
    },
    /// Print a shell's completions for this command
    #[command(
        after_help = "Example:\n  coincide completions bash > ~/.local/share/bash-completion/completions/coincide"
    )]
    Completions { shell: clap_complete::Shell },
}

pub fn run(registry: &Registry) -> Result<ExitCode, Stop> {
    interrupt::watch();
    let mut earlier = EarlierVerdicts::named_in(std::env::args_os().skip(1));
    let command = Command::try_parse().unwrap_or_else(|mistake| {
        if mistake.use_stderr() {
            // The mistake is what the user must hear of, even if a report cannot be written.
            let _ = earlier.withdraw(&mistake.to_string());
        }
        mistake.exit()
    });
    let scratch = command.compiles_in_this_process().then(redirect_temporary_files);
    let ended = (earlier.withdraw("the run that was to write this report has not ended"))
        .and_then(|()| dispatch(command, registry));
    if let Err(stop) = &ended {
        let _ = earlier.withdraw(&stop.to_string());
    }
    drop(scratch);
    interrupt::exit_if_signalled();
    ended
}

impl Command {
    fn compiles_in_this_process(&self) -> bool {
        matches!(self, Self::Explain(_) | Self::Bless(_) | Self::Reco(_) | Self::Kernels(_))
    }
}

/// Sends the compilers' temporary files to one folder, which is also removed after a signal.
fn redirect_temporary_files() -> Option<TemporaryFolder> {
    let folder = TemporaryFolder::new().ok()?;
    tempfile::env::override_temp_dir(folder.path()).ok()?;
    Some(folder)
}

fn dispatch(command: Command, registry: &Registry) -> Result<ExitCode, Stop> {
    match command {
        Command::Diff(diff) => return diff.run(registry),
        Command::Check(check) => return check.run(registry),
        Command::Run(run) => return run.run(registry),
        Command::Bench(bench) => return bench.run(registry),
        Command::Merge(merge) => return merge.run(),
        Command::Submit(submit) => return submit.run(registry),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "coincide", &mut script);
            say(String::from_utf8_lossy(&script).trim_end());
        }
        Command::Schema { format } => {
            let chosen = FORMATS.iter().filter(|(name, _)| *name == format);
            chosen.for_each(|(_, schema)| say(format!("{:#}", schema().as_value())));
        }
        Command::Explain(explain) => return explain.run(registry),
        Command::Devices(devices) => devices.run(registry)?,
        Command::Toolkit => toolkit::run()?,
        Command::Reco(reco) => reco.run(registry)?,
        Command::Adopt(adopt) => adopt.run(registry)?,
        Command::Generate(generate) => generate.run(registry)?,
        Command::Scheduler(scheduler) => scheduler.run()?,
        Command::Bless(bless) => bless.run(registry)?,
        Command::Kernels(kernels) => kernels.run(registry)?,
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(Args)]
struct SetOptions {
    /// Set a parameter; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::setting)]
    set: Vec<(String, String)>,
}

impl SetOptions {
    /// Gives the parameters to `reader`. If a name is set twice, the later value counts.
    fn read<T>(
        &self,
        reader: impl FnOnce(&Settings) -> Result<T, SettingError>,
    ) -> Result<T, Stop> {
        reader(&self.settings()).map_err(|error| Stop::at("--set", error))
    }

    /// Refuses to write `output` if a parameter names it as an input file.
    fn keep_apart(&self, chain: &dyn Chain, output: &Path) -> Result<(), Stop> {
        Ok((self.set.iter().filter(|(name, value)| chain.names_file(name, value))).try_for_each(
            |(name, path)| {
                output::keep_apart(output, Path::new(path.trim()), &format!("the `{name}`"))
            },
        )?)
    }

    fn settings(&self) -> Settings {
        self.set.iter().cloned().collect()
    }
}

/// A bar on standard error, which shows only on a terminal.
fn progress(steps: u64) -> ProgressBar {
    bar(steps, "{bar:30} {pos}/{len} {wide_msg}")
}

/// A bar that is given the fraction of the work that is done, from 0 to 1.
fn progress_by_share() -> impl Fn(f64) + Sync {
    let bar = bar(1000, "{bar:30} {percent}%, about {eta} left");
    move |share| bar.set_position((share * 1000.0) as u64)
}

fn bar(steps: u64, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(steps).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// The exit code of a run that ends with its verdicts.
fn exit_code(status: RunStatus) -> ExitCode {
    match status {
        RunStatus::Passed => ExitCode::SUCCESS,
        RunStatus::Failed => ExitCode::FAILURE,
    }
}
