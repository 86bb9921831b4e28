//! Slurm's commands.

use std::collections::HashSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use super::queue::{FORMAT, Task};
use crate::Stop;
use crate::command::{note, progress};
use coincide_runner::worker::Cancellation;

/// A cluster's controller is shared, so it is asked less and less often.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(15)];
/// It may be restarting, and the jobs then run on.
const MAX_UNANSWERED: u32 = 40;

pub struct Array {
    pub id: String,
    /// The option that picks its cluster, if that is not this one.
    cluster: Option<String>,
    tasks: usize,
}

impl Array {
    /// Task I writes what it prints to `shard-I.log` in `folder`.
    pub fn submit(
        script: &Path,
        folder: &Path,
        tasks: &[usize],
        options: &[String],
    ) -> Result<Self, Stop> {
        let mut sbatch = Command::new("sbatch");
        // The other variables are a site's or a user's defaults, such as the account, and stay. With
        // `--wait` we could neither watch nor cancel the job, and would take a failing case for a refusal.
        sbatch.env_remove("SBATCH_WAIT").env_remove("SBATCH_ERROR");
        let options = options.iter().filter(|option| !["--wait", "-W"].contains(&option.as_str()));
        // `%` starts a pattern, also in the folder's name.
        let log =
            format!("--output={}/shard-%a.log", folder.display().to_string().replace('%', "%%"));
        sbatch.arg("--job-name=coincide").args(options).args(["--parsable", &log]);
        let answer = ask(sbatch.arg(format!("--array={}", ranges(tasks))).arg(script))?;
        let answer =
            answer.map_err(|why| Stop::BadInput(format!("Slurm has refused the job: {why}")))?;
        let mut fields = answer.lines().last().unwrap_or_default().split(';');
        let id = fields.next().filter(|id| id.parse::<u64>().is_ok());
        let id = id.ok_or_else(|| {
            Stop::Unavailable(format!("sbatch gave no job's number, but `{answer}`"))
        })?;
        let cluster = fields.next().map(|name| format!("--clusters={name}"));
        Ok(Self { id: id.into(), cluster, tasks: tasks.len() })
    }

    /// Until no task waits or runs, saying once each reason why one waits. It cancels the job on
    /// `halt`, and when none of the tasks that are left can ever start.
    pub fn wait(&self, halt: &Cancellation) -> Result<(), Stop> {
        let (bar, mut pause, mut unanswered) = (progress(self.tasks as u64), PAUSES[0], 0);
        let (id, mut told) = (&self.id, HashSet::new());
        loop {
            let mut squeue = self.command("squeue", "SQUEUE_");
            squeue.args(["--noheader", "--array", &format!("--format={FORMAT}"), "--jobs", id]);
            match ask(&mut squeue)?.map(|list| Task::all_in(&list, id)) {
                Ok(left) if left.is_empty() => return Ok(()),
                Ok(left) if left.iter().all(Task::can_never_start) => {
                    let (task, fate) = (&left[0], self.cancel());
                    let why = format!("job {id} can never start: it is {task}\n{fate}");
                    return Err(Stop::Unavailable(why));
                }
                Ok(left) => {
                    unanswered = 0;
                    bar.set_position(self.tasks.saturating_sub(left.len()) as u64);
                    for task in left.into_iter().filter(Task::is_held_up) {
                        if told.insert(task.clone()) {
                            bar.suspend(|| note(format!("a shard of job {id} is {task}")));
                        }
                    }
                }
                // The controller forgets a job some time after its end.
                Err(why) if why.contains("Invalid job id") => return Ok(()),
                Err(why) if unanswered == MAX_UNANSWERED => {
                    let why = format!("job {id} may still be running, but: {why}");
                    return Err(Stop::Unavailable(why));
                }
                Err(why) => {
                    if unanswered == 0 && !halt.is_raised() {
                        bar.suspend(|| {
                            note(format!("squeue has failed, and is tried again: {why}"))
                        });
                    }
                    unanswered += 1;
                }
            }
            for _ in (0..pause.as_millis() / 50).take_while(|_| !halt.is_raised()) {
                thread::sleep(Duration::from_millis(50));
            }
            if halt.is_raised() {
                let fate = self.cancel();
                // The signal ends the process before an error would be printed.
                note(fate.clone());
                return Err(Stop::Failed(fate));
            }
            pause = pause.mul_f64(1.2).min(PAUSES[1]);
        }
    }

    /// Returns a sentence that says whether it has worked.
    fn cancel(&self) -> String {
        let answer = ask(self.command("scancel", "SCANCEL_").arg(&self.id));
        match answer.unwrap_or_else(|stop| Err(stop.to_string())) {
            Ok(_) => format!("job {} was cancelled", self.id),
            Err(why) => format!("job {} could not be cancelled: {why}", self.id),
        }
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

/// What a command prints, or if it fails, its complaint.
fn ask(command: &mut Command) -> Result<Result<String, String>, Stop> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| {
        Stop::Unavailable(format!(
            "cannot run `{}`: {error}; submit from a login node of the cluster",
            command.get_program().display()
        ))
    })?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) })
}
