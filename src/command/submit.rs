//! `coincide submit`, which runs `check` in shards on a cluster and merges their reports.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser};
use coincide_formats::output::{NewFolders, Output, require_folder};
use coincide_formats::source::Source;
use coincide_report::{Report, read};
use coincide_runner::check::quoted;
use coincide_runner::slurm::{
    SUBMISSION_FILE, SlurmError, Submission, WaitEvent, log_path, report_path,
};

use super::check::Check;
use super::report_options::ReportOptions;
use super::{counted, interrupt, merge, note, progress};
use crate::{Registry, Stop};

const EXAMPLES: &str = "\
Examples:
  coincide submit --slurm --shards 8 --out run --partition gpu --gpus 1 --html all.html -- -b cuda --repeat 100
  coincide submit --slurm --out run --rerun --html all.html";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Submit {
    /// Use Slurm, the only batch system so far
    #[arg(long, required = true)]
    slurm: bool,
    /// The number of shards
    #[arg(long, value_name = "N", required_unless_present = "rerun", value_parser = clap::value_parser!(u32).range(1..))]
    shards: Option<u32>,
    /// A new folder, which the nodes can reach, for the shards' reports and logs
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Run only the shards of DIR that were lost, and merge all
    #[arg(long, conflicts_with_all = ["shards", "check"])]
    rerun: bool,
    /// Slurm's partition
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,
    /// GPUs for each shard, as Slurm's --gres=gpu takes them
    #[arg(long, value_name = "[TYPE:]N")]
    gpus: Option<String>,
    /// Slurm's time limit for each shard
    #[arg(long, value_name = "TIME")]
    time: Option<String>,
    /// Any other option of sbatch, as --sbatch=--account=cms; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    #[command(flatten)]
    reports: ReportOptions,
    /// Cases and options for `check`
    #[arg(last = true, value_name = "CHECK")]
    check: Vec<String>,
}

#[derive(Parser)]
#[command(name = "coincide check", no_binary_name = true)]
struct CheckLine {
    #[command(flatten)]
    check: Check,
}

impl Submit {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        require_folder(&self.out, "--out")?;
        let folder =
            path::absolute(&self.out).map_err(|error| Stop::at(self.out.display(), error))?;
        let _folders = NewFolders::create([&*folder])?;
        let mut submission = match self.shards {
            Some(shards) => self.plan(registry, &folder, shards as usize)?,
            None => read_submission(&self.out)?,
        };
        submission.sbatch.extend(self.sbatch_options());
        merge::check_outputs(&submission.files(&self.out), &self.reports)?;

        let why_lost = |index: usize| {
            Some((
                index,
                coincide_analysis::shards::read_shard(&report_path(&self.out, index)).err()?,
            ))
        };
        let to_run =
            Vec::from_iter((1..=submission.shards).filter_map(why_lost).map(|(index, _)| index));
        if !to_run.is_empty() {
            run_shards(&submission, &folder, &to_run)
                .or_else(|why| self.report_failure(why.into()))?;
            // A shared file system may otherwise go on believing that the reports are not there.
            drop(fs::read_dir(&folder).map(Iterator::count));
        }
        let lost = String::from_iter(
            to_run
                .into_iter()
                .filter_map(why_lost)
                .map(|(index, why)| self.describe_lost_shard(index, &why)),
        );
        if !lost.is_empty() {
            let rerun = format!(
                "coincide submit --slurm --out {} --rerun",
                quoted(&self.out.to_string_lossy())
            );
            let why = format!("not every shard has ended{lost}\nto run only those again: {rerun}");
            self.report_failure(Stop::Unavailable(why))?;
        }
        merge::merge(&submission.reports(&self.out), &self.reports).map_err(|error| match error {
            Stop::BadInput(why) if self.rerun => Stop::BadInput(format!(
                "{why}\nafter a change, run all shards again in a new folder"
            )),
            other => other,
        })
    }

    /// Writes `why` into the reports, so that an earlier run's passes do not stay there, and fails.
    fn report_failure(&self, why: Stop) -> Result<(), Stop> {
        let report = Report { error: Some(why.to_string()), ..Report::start() };
        Output::commit_all(self.reports.write(&report, &[])?).map_err(Stop::from).and(Err(why))
    }

    /// Checks the folder and the arguments for `check`, and makes a new submission.
    fn plan(&self, registry: &Registry, folder: &Path, shards: usize) -> Result<Submission, Stop> {
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Stop::at(
                self.out.display(),
                "it is not empty; name a new folder, or give --rerun in place of --shards",
            ));
        }
        let line = CheckLine::try_parse_from(&self.check);
        let line = line.map_err(|error| {
            Stop::at("after `--`", error.to_string().trim_start_matches("error: ").trim_end())
        })?;
        line.check.check_for_shards(registry, shards)?;
        Ok(Submission::new(folder, shards, &self.check)?)
    }

    /// The options for `sbatch`. On a rerun they follow the stored ones, and so override them.
    fn sbatch_options(&self) -> impl Iterator<Item = String> {
        let named = [
            ("--partition=", &self.partition),
            ("--gres=gpu:", &self.gpus),
            ("--time=", &self.time),
        ];
        let named = named
            .into_iter()
            .filter_map(|(option, value)| Some(format!("{option}{}", value.as_ref()?)));
        named.chain(self.sbatch.iter().cloned())
    }

    fn describe_lost_shard(&self, index: usize, why: &Stop) -> String {
        let (report, log) = (report_path(&self.out, index), log_path(&self.out, index));
        let why = if report.exists() { why.to_string() } else { "it has left no report".into() };
        let text = fs::read(&log).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let last = text.lines().rfind(|line| !line.trim().is_empty());
        let last =
            last.map(|line| format!("; {} ends with: {line}", log.display())).unwrap_or_default();
        format!("\n  shard {index} is lost: {why}{last}")
    }
}

fn read_submission(folder: &Path) -> Result<Submission, Stop> {
    let source = Source::open_given(&folder.join(SUBMISSION_FILE))?;
    let submission: Submission = read::parse(&read::text(&source)?, &source.shown, 0)?;
    let is_sound = (1..=1_000_000).contains(&submission.shards);
    Ok(is_sound.then_some(submission).ok_or_else(|| {
        source.error("its number of shards cannot be right; it must be from 1 to 1000000")
    })?)
}

/// Submits `shards`, and shows their progress until all have ended.
fn run_shards(submission: &Submission, folder: &Path, shards: &[usize]) -> Result<(), SlurmError> {
    let cancellation = interrupt::defer();
    let job = submission.submit(folder, shards)?;
    note(format!("submitted {} as job {}", counted(shards.len(), "shard"), job.id()));
    let bar = progress(shards.len() as u64);
    let tell = |line| bar.suspend(|| note(line));
    let ended = job.wait(&cancellation, |event| match event {
        WaitEvent::Ended(tasks) => bar.set_position(tasks as u64),
        WaitEvent::HeldUp(task) => tell(format!("a shard of job {} is {task}", job.id())),
        WaitEvent::Unanswered(why) => tell(format!("squeue has failed, and is tried again: {why}")),
    });
    if let Err(SlurmError::Interrupted(cancel)) = &ended {
        // The signal ends the process before an error would be printed.
        tell(cancel.to_string());
    }
    ended
}
