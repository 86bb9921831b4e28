//! Slurm's commands.

use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::Stop;
use crate::command::{note, progress};
use crate::worker::Halt;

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

    /// Until no task waits or runs. On `halt`, it cancels them.
    pub fn wait(&self, halt: &Halt) -> Result<(), Stop> {
        let (bar, mut pause, mut unanswered) = (progress(self.tasks as u64), PAUSES[0], 0);
        loop {
            let mut squeue = Command::new("squeue");
            // A user's own defaults could hide the job.
            std::env::vars_os()
                .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_"))
                .for_each(|(name, _)| {
                    squeue.env_remove(name);
                });
            squeue.args(&self.cluster).args([
                "--noheader",
                "--array",
                "--format=%i",
                "--jobs",
                &self.id,
            ]);
            // A cluster's name may head the list.
            let count =
                |list: String| list.lines().filter(|line| line.starts_with(&self.id)).count();
            match ask(&mut squeue)?.map(count) {
                Ok(0) => return Ok(()),
                Ok(left) => {
                    unanswered = 0;
                    bar.set_position(self.tasks.saturating_sub(left) as u64);
                }
                // The controller forgets a job some time after its end.
                Err(why) if why.contains("Invalid job id") => return Ok(()),
                Err(why) if unanswered == MAX_UNANSWERED => {
                    return Err(Stop::Unavailable(format!(
                        "job {} may still be running, but: {why}",
                        self.id
                    )));
                }
                Err(_) => unanswered += 1,
            }
            for _ in (0..pause.as_millis() / 50).take_while(|_| !halt.is_raised()) {
                thread::sleep(Duration::from_millis(50));
            }
            if halt.is_raised() {
                ask(Command::new("scancel").args(&self.cluster).arg(&self.id))?
                    .err()
                    .into_iter()
                    .for_each(note);
                return Err(Stop::Failed(format!("job {} was cancelled", self.id)));
            }
            pause = pause.mul_f64(1.2).min(PAUSES[1]);
        }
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
