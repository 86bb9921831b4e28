//! Worker processes, so that a driver's crash or hang costs one case.
//!
//! A worker is this very program, started again. It lists or opens one backend's devices, and runs
//! one job at a time. The process that keeps the verdicts loads no driver, so none can harm it, or
//! change the environment that the next worker starts with.

mod discovery;
mod metrics;
mod pool;
mod process;
mod protocol;
mod serve;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use metrics::metric_groups;
pub use pool::{SHUTDOWN, WorkerPool};
pub use serve::{is_wanted, serve};

use crate::Recorder;
use crate::results::{Verdict, WorkerFailure};
use process::{Patience, Worker};
use protocol::Reply;

/// Set in a worker, to its parent's id. Its standard input is then a socket to that parent.
const VARIABLE: &str = "COINCIDE_WORKER";
/// Set in a worker, to the folder that its parent has made for its temporary files.
const SCRATCH_VARIABLE: &str = "COINCIDE_WORKER_SCRATCH";

/// How a run treats its workers.
#[derive(Clone, Default)]
pub struct WorkerOptions {
    /// For one job.
    pub timeout: Option<Duration>,
    pub halt: Cancellation,
    /// Whether standard output is taken by a report.
    pub prints_to_stderr: bool,
    /// Gets what the workers record, and says what that is to be.
    pub recorder: Option<Recorder>,
}

impl WorkerOptions {
    fn patience(&self) -> Patience {
        self.timeout.map_or(Patience::Silent(Duration::from_secs(300)), Patience::Total)
    }

    /// A short timeout is meant for kernels, and a driver can take longer than that to start.
    fn to_start_or_end(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(120), |limit| limit.max(Duration::from_secs(10)))
    }

    fn start_worker(&self) -> Result<Worker, String> {
        Worker::start(self.prints_to_stderr, self.recorder.clone())
            .map_err(|error| format!("cannot start a worker process: {error}"))
    }
}

/// Once raised, it stops every job.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds =
        text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("give a number of seconds above 0")
}

/// For any answer but the one that was asked for.
fn loss_in(answer: Result<Reply, Box<WorkerFailure>>) -> Box<WorkerFailure> {
    answer.err().unwrap_or_else(|| {
        WorkerFailure::new(Verdict::Crash, "the worker process answered out of turn").into()
    })
}
