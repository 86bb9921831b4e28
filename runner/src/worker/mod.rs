//! Runs cases in worker processes, so that a driver's crash or hang costs only one case.
//!
//! A worker is this same program, started again. It lists or opens one backend's devices, and runs
//! one job at a time. The parent process, which keeps the verdicts, loads no driver. So no driver
//! can corrupt it, or change the environment that the next worker starts with.

mod call_reporter;
mod discovery;
mod metrics;
mod pool;
mod process;
mod protocol;
mod serve;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use metrics::{MetricsError, metric_groups};
pub use pool::{SHUTDOWN, WorkerPool};
pub use serve::{is_wanted, serve};

use crate::Recorder;
use crate::results::{Verdict, WorkerFailure};
use process::{TimeLimit, Worker};
use protocol::Reply;

/// In a worker, this variable holds the parent's process id, and standard input is a socket to that
/// parent.
const WORKER_VARIABLE: &str = "COINCIDE_WORKER";
/// In a worker, this variable names the folder that the parent has made for its temporary files.
const SCRATCH_VARIABLE: &str = "COINCIDE_WORKER_SCRATCH";

/// How a run treats its workers.
#[derive(Clone, Default)]
pub struct WorkerOptions {
    /// The time limit for one job.
    pub timeout: Option<Duration>,
    /// Stops all jobs when it is raised.
    pub halt: Cancellation,
    /// Whether what kernels print goes to standard error, because a report is written to standard
    /// output.
    pub prints_to_stderr: bool,
    /// Receives what the workers record. Its plan tells them what to record.
    pub recorder: Option<Recorder>,
}

impl WorkerOptions {
    fn time_limit(&self) -> TimeLimit {
        self.timeout.map_or(TimeLimit::Silent(Duration::from_secs(300)), TimeLimit::Total)
    }

    /// A short timeout is meant for kernels, and a driver can take longer than that to start.
    fn start_or_end_limit(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(120), |limit| limit.max(Duration::from_secs(10)))
    }

    fn start_worker(&self) -> Result<Worker, StartError> {
        Worker::start(self.prints_to_stderr, self.recorder.clone()).map_err(StartError)
    }
}

/// A shared flag that stops every job once it is raised.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Asks every job to stop.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether jobs have been asked to stop.
    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The operating system refused to start a worker process.
#[derive(Debug, thiserror::Error)]
#[error("cannot start a worker process: {0}")]
pub struct StartError(io::Error);

/// The text given to [`parse_seconds`] is not a positive number.
#[derive(Debug, thiserror::Error)]
#[error("give a number of seconds above 0")]
pub struct InvalidSeconds;

/// Parses a positive number of seconds, such as `1.5`.
pub fn parse_seconds(text: &str) -> Result<Duration, InvalidSeconds> {
    let seconds =
        text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or(InvalidSeconds)
}

/// The failure to report when a worker did not give the answer that was asked for.
fn failure_in(answer: Result<Reply, Box<WorkerFailure>>) -> Box<WorkerFailure> {
    answer.err().unwrap_or_else(|| {
        WorkerFailure::new(Verdict::Crash, "the worker process answered out of turn").into()
    })
}
