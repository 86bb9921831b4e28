//! `coincide submit`: `check` in shards, as a job array.

mod queue;
mod slurm;

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser};
use serde::{Deserialize, Serialize};

use super::check::Check;
use super::report_options::ReportOptions;
use super::{counted, interrupt, merge, note};
use crate::{Registry, Stop};
use coincide_formats::output::{NewFolders, Output, require_folder};
use coincide_formats::source::Source;
use coincide_report::{Report, read};
use coincide_runner::check::quoted;
use slurm::Array;

const SUBMISSION: &str = "submission.json";
const SCRIPT: &str = "shard.sh";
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

/// What a rerun needs besides the script.
#[derive(Serialize, Deserialize)]
struct Submission {
    format: u32,
    shards: usize,
    sbatch: Vec<String>,
}

impl Submit {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        require_folder(&self.out, "--out")?;
        let folder =
            path::absolute(&self.out).map_err(|error| Stop::at(self.out.display(), error))?;
        let _folders = NewFolders::create([&*folder])?;
        let (mut submission, script) = match self.shards {
            Some(shards) => self.plan(registry, &folder, shards as usize)?,
            None => (read_submission(&self.out)?, None),
        };
        submission.sbatch.extend(self.sbatch_options());
        let report = |index: usize| self.out.join(format!("shard-{index}.json"));
        let reports = Vec::from_iter((1..=submission.shards).map(report));
        let logs = reports.iter().map(|report| report.with_extension("log"));
        let own = logs.chain([SUBMISSION, SCRIPT].map(|name| self.out.join(name)));
        merge::check_outputs(&Vec::from_iter(own.chain(reports.clone())), &self.reports)?;

        let loss = |index: usize| {
            Some((index, coincide_analysis::shards::read_shard(&report(index)).err()?))
        };
        let to_run =
            Vec::from_iter((1..=submission.shards).filter_map(loss).map(|(index, _)| index));
        if !to_run.is_empty() {
            let halt = interrupt::defer();
            let ended = submit(&folder, &submission, script, &to_run).and_then(|array| {
                note(format!("submitted {} as job {}", counted(to_run.len(), "shard"), array.id));
                array.wait(&halt)
            });
            ended.or_else(|why| self.report_failure(why))?;
            // A shared file system may otherwise go on believing that the reports are not there.
            drop(fs::read_dir(&folder).map(Iterator::count));
        }
        let lost = String::from_iter(
            to_run.into_iter().filter_map(loss).map(|(index, why)| self.describe_loss(index, &why)),
        );
        if !lost.is_empty() {
            let rerun = format!(
                "coincide submit --slurm --out {} --rerun",
                quoted(&self.out.to_string_lossy())
            );
            let why = format!("not every shard has ended{lost}\nto run only those again: {rerun}");
            self.report_failure(Stop::Unavailable(why))?;
        }
        merge::merge(&reports, &self.reports).map_err(|error| match error {
            Stop::BadInput(why) if self.rerun => Stop::BadInput(format!(
                "{why}\nafter a change, run all shards again in a new folder"
            )),
            other => other,
        })
    }

    /// Fails with `why`. An earlier run's green reports must not stay.
    fn report_failure(&self, why: Stop) -> Result<(), Stop> {
        let report = Report { error: Some(why.to_string()), ..Report::start() };
        Output::commit_all(self.reports.write(&report, &[])?).map_err(Stop::from).and(Err(why))
    }

    /// A new submission, and its script.
    fn plan(
        &self,
        registry: &Registry,
        folder: &Path,
        shards: usize,
    ) -> Result<(Submission, Option<String>), Stop> {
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
        let word = |path: std::io::Result<PathBuf>| match path {
            Ok(path) => path
                .to_str()
                .map(|path| quoted(path).into_owned())
                .ok_or_else(|| Stop::at(path.display(), "it is not UTF-8")),
            Err(error) => {
                Err(Stop::Failed(format!("cannot find this program or its folder: {error}")))
            }
        };
        let (here, program, folder) = (
            word(std::env::current_dir())?,
            word(std::env::current_exe())?,
            word(Ok(folder.into()))?,
        );
        let arguments =
            String::from_iter(self.check.iter().map(|argument| format!(" {}", quoted(argument))));
        let script = format!(
            "#!/bin/sh\n\
             cd {here} || exit\n\
             shard=${{SLURM_ARRAY_TASK_ID:?}}\n\
             exec {program} check --shard \"$shard/{shards}\" --json {folder}/shard-\"$shard\".json{arguments}\n"
        );
        Ok((Submission { format: 1, shards, sbatch: Vec::new() }, Some(script)))
    }

    /// On a rerun they follow the stored ones, and so win.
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

    fn describe_loss(&self, index: usize, why: &Stop) -> String {
        let (report, log) = (
            self.out.join(format!("shard-{index}.json")),
            self.out.join(format!("shard-{index}.log")),
        );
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
    let source = Source::open_given(&folder.join(SUBMISSION))?;
    let submission: Submission = read::parse(&read::text(&source)?, &source.shown, 0)?;
    let is_sound = (1..=1_000_000).contains(&submission.shards);
    Ok(is_sound
        .then_some(submission)
        .ok_or_else(|| source.error("its number of shards cannot be"))?)
}

/// A new submission that Slurm refuses leaves its folder empty, so that it can be mended and tried again.
fn submit(
    folder: &Path,
    submission: &Submission,
    script: Option<String>,
    shards: &[usize],
) -> Result<Array, Stop> {
    let mut files = Vec::new();
    if let Some(script) = script {
        let stored = serde_json::to_string_pretty(submission).unwrap_or_default();
        files.extend([(folder.join(SCRIPT), script), (folder.join(SUBMISSION), stored)]);
    }
    let write = |(path, text): &(PathBuf, String)| {
        Output::write(path, |out| out.write_all(text.as_bytes()))
    };
    Output::commit_all(files.iter().map(write).collect::<Result<_, _>>()?)?;
    Array::submit(&folder.join(SCRIPT), folder, shards, &submission.sbatch)
        .inspect_err(|_| files.iter().for_each(|(path, _)| drop(fs::remove_file(path))))
}
