//! Submits, watches and cancels a job array through Slurm's commands.

use std::collections::HashSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use super::error::{CancelOutcome, CommandError, SlurmError};
use super::queue::{FORMAT, Task};
use crate::worker::Cancellation;

/// The first and the longest pause between two queries. A cluster's controller is shared, so we ask
/// it less and less often.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(15)];
/// How many queries in a row may fail. The controller may be restarting while the jobs run on.
const MAX_UNANSWERED: u32 = 40;

/// A job array that Slurm has accepted, with one task for each shard.
pub struct JobArray {
    id: String,
    /// The option that picks the job's cluster, if that is not the local one.
    cluster: Option<String>,
    tasks: usize,
}

/// What [`JobArray::wait`] reports while it waits.
pub enum WaitEvent<'a> {
    /// This many tasks have ended so far.
    Ended(usize),
    /// A task is not running. Each reason is reported once.
    HeldUp(&'a Task),
    /// `squeue` has begun to fail, and will be tried again.
    Unanswered(&'a CommandError),
}

impl JobArray {
    /// The number that Slurm has given the job.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Task I writes what it prints to `shard-I.log` in `folder`.
    pub(super) fn submit(
        script: &Path,
        folder: &Path,
        tasks: &[usize],
        options: &[String],
    ) -> Result<Self, SlurmError> {
        let mut sbatch = Command::new("sbatch");
        // With `--wait` we could neither watch nor cancel the job, and would take a failing case for
        // a refusal. The other `SBATCH_` variables are defaults, such as the account, and are kept.
        sbatch.env_remove("SBATCH_WAIT").env_remove("SBATCH_ERROR");
        let options = options.iter().filter(|option| !["--wait", "-W"].contains(&option.as_str()));
        // `%` starts a pattern, also in the folder's name.
        let log =
            format!("--output={}/shard-%a.log", folder.display().to_string().replace('%', "%%"));
        sbatch.arg("--job-name=coincide").args(options).args(["--parsable", &log]);
        sbatch.arg(format!("--array={}", ranges(tasks))).arg(script);
        let answer = output_of(&mut sbatch).map_err(|error| match error {
            CommandError::Failed { stderr } => SlurmError::Refused { stderr },
            missing => missing.into(),
        })?;
        let mut fields = answer.lines().last().unwrap_or_default().split(';');
        let id = fields.next().filter(|id| id.parse::<u64>().is_ok());
        let id = id.ok_or_else(|| SlurmError::NoJobId { answer: answer.clone() })?;
        let cluster = fields.next().map(|name| format!("--clusters={name}"));
        Ok(Self { id: id.into(), cluster, tasks: tasks.len() })
    }

    /// Waits until no task is queued or running. The job is cancelled if `cancellation` is raised, or
    /// if none of the remaining tasks can ever start.
    pub fn wait(
        &self,
        cancellation: &Cancellation,
        on_event: impl Fn(WaitEvent<'_>),
    ) -> Result<(), SlurmError> {
        let (mut pause, mut unanswered, mut reported) = (PAUSES[0], 0, HashSet::new());
        loop {
            match self.remaining_tasks() {
                Ok(left) if left.is_empty() => return Ok(()),
                Ok(mut left) if left.iter().all(Task::can_never_start) => {
                    let task = left.swap_remove(0);
                    return Err(SlurmError::NeverStarts { task, cancel: self.cancel().into() });
                }
                Ok(left) => {
                    unanswered = 0;
                    on_event(WaitEvent::Ended(self.tasks.saturating_sub(left.len())));
                    for task in left.into_iter().filter(Task::is_held_up) {
                        if reported.insert(task.clone()) {
                            on_event(WaitEvent::HeldUp(&task));
                        }
                    }
                }
                Err(missing @ CommandError::CannotRun { .. }) => return Err(missing.into()),
                Err(cause) if unanswered == MAX_UNANSWERED => {
                    return Err(SlurmError::Unanswered { job: self.id.clone(), cause });
                }
                Err(cause) => {
                    if unanswered == 0 && !cancellation.is_raised() {
                        on_event(WaitEvent::Unanswered(&cause));
                    }
                    unanswered += 1;
                }
            }
            for _ in (0..pause.as_millis() / 50).take_while(|_| !cancellation.is_raised()) {
                thread::sleep(Duration::from_millis(50));
            }
            if cancellation.is_raised() {
                return Err(SlurmError::Interrupted(self.cancel()));
            }
            pause = pause.mul_f64(1.2).min(PAUSES[1]);
        }
    }

    fn remaining_tasks(&self) -> Result<Vec<Task>, CommandError> {
        let list = |selection: &[&str]| {
            let mut squeue = self.command("squeue", "SQUEUE_");
            squeue.args(["--noheader", "--array", &format!("--format={FORMAT}")]).args(selection);
            output_of(&mut squeue).map(|list| Task::all_in(&list, &self.id))
        };
        // The controller forgets a job some time after its end, and a query for it then fails with
        // the same exit code as when the controller is down. Listing all of the user's jobs tells the
        // two apart, but costs the controller more.
        let user = rustix::process::getuid().as_raw().to_string();
        list(&["--jobs", &self.id]).or_else(|_| list(&["--all", "--user", &user]))
    }

    fn cancel(&self) -> CancelOutcome {
        let failure = output_of(self.command("scancel", "SCANCEL_").arg(&self.id)).err();
        CancelOutcome { job: self.id.clone(), failure }
    }

    /// A command for this job's cluster, without the variables that start with `prefix`. Those are a
    /// user's defaults, which could filter the job out, or make the command ask a question.
    fn command(&self, program: &str, prefix: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
                command.env_remove(name);
            }
        }
        command.args(&self.cluster);
        command
    }
}

/// Ascending numbers as `1-3,7-7`, since Slurm limits the length of the list.
fn ranges(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|one, next| one + 1 == *next);
    Vec::from_iter(runs.map(|run| format!("{}-{}", run[0], run[run.len() - 1]))).join(",")
}

/// Runs `command`, and returns its standard output.
fn output_of(command: &mut Command) -> Result<String, CommandError> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|cause| CommandError::CannotRun { program, cause })?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => Err(CommandError::Failed { stderr: text(&output.stderr) }),
    }
}
