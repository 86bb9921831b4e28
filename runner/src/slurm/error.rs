//! What can go wrong between submitting a job and its end.

use std::{fmt, io};

use coincide_formats::InputError;

use super::queue::Task;
use crate::Stop;

/// One of Slurm's commands has given no answer.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The command could not be started.
    #[error("cannot run `{program}`: {cause}; submit from a login node of the cluster")]
    CannotRun {
        /// The name of the command.
        program: String,
        /// The operating system's reason.
        cause: io::Error,
    },
    /// The command has ended with an error.
    #[error("{stderr}")]
    Failed {
        /// What it has printed.
        stderr: String,
    },
}

/// Whether `scancel` has worked. It is displayed as a sentence that says so.
#[derive(Debug)]
pub struct CancelOutcome {
    pub(super) job: String,
    pub(super) failure: Option<CommandError>,
}

impl fmt::Display for CancelOutcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.failure {
            None => write!(formatter, "job {} was cancelled", self.job),
            Some(why) => write!(formatter, "job {} could not be cancelled: {why}", self.job),
        }
    }
}

/// Why a job was not submitted, or was not followed to its end.
#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    /// The submission's files cannot be written.
    #[error(transparent)]
    Files(#[from] InputError),
    /// The script needs the paths of this program and of the working folder.
    #[error("cannot find this program or its folder: {0}")]
    OwnPath(io::Error),
    /// One of Slurm's commands is missing.
    #[error(transparent)]
    Command(#[from] CommandError),
    /// `sbatch` has ended with an error.
    #[error("Slurm has refused the job: {stderr}")]
    Refused {
        /// What it has printed.
        stderr: String,
    },
    /// `sbatch` has succeeded, but has not printed a job's number.
    #[error("sbatch gave no job's number, but `{answer}`")]
    NoJobId {
        /// What it has printed.
        answer: String,
    },
    /// The job asks for something that the cluster will never grant.
    #[error("job {} can never start: it is {task}\n{cancel}", cancel.job)]
    NeverStarts {
        /// One of the tasks that wait.
        task: Task,
        /// Whether the job was cancelled.
        cancel: Box<CancelOutcome>,
    },
    /// `squeue` has failed too many times in a row.
    #[error("job {job} may still be running, but: {cause}")]
    Unanswered {
        /// The job's number.
        job: String,
        /// The last failure.
        cause: CommandError,
    },
    /// The user has interrupted the wait.
    #[error("{0}")]
    Interrupted(CancelOutcome),
}

impl From<SlurmError> for Stop {
    fn from(error: SlurmError) -> Self {
        let message = error.to_string();
        match error {
            SlurmError::Files(_) | SlurmError::Refused { .. } => Self::BadInput(message),
            SlurmError::OwnPath(_) | SlurmError::Interrupted(_) => Self::Failed(message),
            SlurmError::Command(_)
            | SlurmError::NoJobId { .. }
            | SlurmError::NeverStarts { .. }
            | SlurmError::Unanswered { .. } => Self::Unavailable(message),
        }
    }
}
