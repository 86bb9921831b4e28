//! Runs `coincide check` in shards on a Slurm cluster, as one job array.
//!
//! A submission has a folder that the nodes can reach. It holds the batch script, the settings that a
//! rerun needs, and each shard's report and log.

mod array;
mod error;
mod queue;

use std::path::{Path, PathBuf};
use std::{env, fs};

use coincide_formats::InputError;
use coincide_formats::output::Output;
use serde::{Deserialize, Serialize};

use crate::check::quoted;
pub use array::{JobArray, WaitEvent};
pub use error::{CancelOutcome, CommandError, SlurmError};
pub use queue::Task;

/// The name of the file that stores a [`Submission`].
pub const SUBMISSION_FILE: &str = "submission.json";
const SCRIPT_FILE: &str = "shard.sh";

/// What a rerun needs besides the batch script.
#[derive(Serialize, Deserialize)]
pub struct Submission {
    format: u32,
    /// The number of shards.
    pub shards: usize,
    /// The options for `sbatch`. Of two that set the same thing, the later wins.
    pub sbatch: Vec<String>,
    /// The text of the batch script, if the submission is new and its files are not yet written.
    #[serde(skip)]
    script: Option<String>,
}

impl Submission {
    /// A new submission in the absolute `folder`, whose shards run `coincide check` with `arguments`.
    pub fn new(folder: &Path, shards: usize, arguments: &[String]) -> Result<Self, SlurmError> {
        let here = shell_word(&env::current_dir().map_err(SlurmError::OwnPath)?)?;
        let program = shell_word(&env::current_exe().map_err(SlurmError::OwnPath)?)?;
        let folder = shell_word(folder)?;
        let arguments =
            String::from_iter(arguments.iter().map(|argument| format!(" {}", quoted(argument))));
        let script = format!(
            "#!/bin/sh\n\
             cd {here} || exit\n\
             shard=${{SLURM_ARRAY_TASK_ID:?}}\n\
             exec {program} check --shard \"$shard/{shards}\" --json {folder}/shard-\"$shard\".json{arguments}\n"
        );
        Ok(Self { format: 1, shards, sbatch: Vec::new(), script: Some(script) })
    }

    /// The report of each shard in `folder`, in order.
    pub fn reports(&self, folder: &Path) -> Vec<PathBuf> {
        (1..=self.shards).map(|shard| report_path(folder, shard)).collect()
    }

    /// Every file that the submission has in `folder`.
    pub fn files(&self, folder: &Path) -> Vec<PathBuf> {
        let logs = (1..=self.shards).map(|shard| log_path(folder, shard));
        let own = [SUBMISSION_FILE, SCRIPT_FILE].map(|name| folder.join(name));
        logs.chain(own).chain(self.reports(folder)).collect()
    }

    /// Submits these `shards`, which count from 1. If Slurm refuses a new submission, its folder is
    /// left empty, so that the user can correct the options and try again.
    pub fn submit(&self, folder: &Path, shards: &[usize]) -> Result<JobArray, SlurmError> {
        let (script_path, mut files) = (folder.join(SCRIPT_FILE), Vec::new());
        if let Some(script) = &self.script {
            let stored = serde_json::to_string_pretty(self).unwrap_or_default();
            files.push((script_path.clone(), script.clone()));
            files.push((folder.join(SUBMISSION_FILE), stored));
        }
        let write = |(path, text): &(PathBuf, String)| {
            Output::write(path, |out| out.write_all(text.as_bytes()))
        };
        Output::commit_all(files.iter().map(write).collect::<Result<_, _>>()?)?;
        JobArray::submit(&script_path, folder, shards, &self.sbatch)
            .inspect_err(|_| files.iter().for_each(|(path, _)| drop(fs::remove_file(path))))
    }
}

/// The file in `folder` to which a shard writes its JSON report.
pub fn report_path(folder: &Path, shard: usize) -> PathBuf {
    folder.join(format!("shard-{shard}.json"))
}

/// The file in `folder` to which Slurm writes what a shard prints.
pub fn log_path(folder: &Path, shard: usize) -> PathBuf {
    report_path(folder, shard).with_extension("log")
}

fn shell_word(path: &Path) -> Result<String, InputError> {
    let text = path.to_str().ok_or_else(|| InputError::at(path.display(), "it is not UTF-8"))?;
    Ok(quoted(text).into_owned())
}
