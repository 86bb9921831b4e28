//! Keeps one worker for each device, and replaces it whenever a case may have corrupted it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use coincide_core::backend::DeviceKind;
use coincide_core::program::Language;
use coincide_formats::temporary;

use super::discovery::{self, Discovery};
use super::process::Worker;
use super::protocol::{CaseFile, Reply, Request, RunRequest};
use super::{WorkerOptions, failure_in};
use crate::case::Case;
use crate::check::{Job, PeerOutputs};
use crate::dump;
use crate::results::{Outcome, Verdict, WorkerFailure};
use crate::timeline::{self, CaseSpan, Log};
use crate::{Found, Registry, Stop, Target};

/// The case name in the result of a backend that crashes or hangs after its last case.
pub const SHUTDOWN: &str = "shutdown";

/// What a backend gave for a case whose outputs must agree, or how its worker failed.
type Outputs = Arc<OnceLock<Result<Option<PeerOutputs>, Box<WorkerFailure>>>>;

/// The devices of a run, and the workers that run jobs on them.
pub struct WorkerPool {
    /// The devices that were found, and the backends that have none.
    pub found: Found,
    /// The missing backends that are installed, but crash or are refused.
    pub broken: Vec<String>,
    /// The worker of each target, while it has a healthy one.
    workers: Vec<Mutex<Option<Worker>>>,
    outputs: Mutex<HashMap<(String, usize), Outputs>>,
    busy_limit: Semaphore,
    options: WorkerOptions,
    /// The first reason why a dump could not be written.
    pub dump_failure: OnceLock<Stop>,
}

impl WorkerPool {
    /// Finds the devices that `names` pick, like [`Registry::find`], but asks each driver in a
    /// worker.
    pub fn find(
        registry: &Registry,
        names: &[String],
        options: WorkerOptions,
    ) -> Result<Self, Stop> {
        let Discovery { found, broken, workers } = discovery::find(registry, names, &options)?;
        let workers = workers.into_iter().map(Mutex::new).collect();
        let (outputs, dump_failure, busy_limit) =
            (Mutex::default(), OnceLock::new(), Semaphore::new(usize::MAX));
        Ok(Self { found, broken, workers, outputs, busy_limit, options, dump_failure })
    }

    /// Ends all workers in parallel. Returns a result for each target whose worker crashes or hangs
    /// as it ends.
    pub fn close(&self) -> Vec<(&Target, Outcome)> {
        let close = |target, slot: &Mutex<Option<Worker>>| {
            let mut worker = lock(slot).take()?;
            let job = Job::new(&worker.previous_case.take()?, target);
            let failure =
                worker.close(self.options.start_or_end_limit(), &self.options.halt).err()?;
            Some((
                target,
                Outcome { case: SHUTDOWN.into(), ..job.outcome().with_worker_failure(*failure) },
            ))
        };
        thread::scope(|scope| {
            let slots = self.found.targets.iter().zip(&self.workers);
            let threads = Vec::from_iter(
                slots.map(|(target, slot)| scope.spawn(move || close(target, slot))),
            );
            threads.into_iter().filter_map(|thread| thread.join().ok()?).collect()
        })
    }

    /// Leaves out the other targets, before any job has run.
    pub fn retain(&mut self, keeps: impl Fn(&Target) -> bool) {
        let all = self.found.targets.drain(..).zip(self.workers.drain(..));
        (self.found.targets, self.workers) = all.filter(|(target, _)| keeps(target)).unzip();
    }

    /// Ends a target's worker, so that its next job starts in a new process.
    pub fn retire(&self, target: usize) {
        *lock(&self.workers[target]) = None;
    }

    /// Lets at most this many workers be busy at once.
    pub fn limit_jobs(&mut self, jobs: usize) {
        self.busy_limit = Semaphore::new(jobs);
    }

    /// Runs `job` on the target with this position.
    pub fn run(&self, case: &Case, target: usize, mut job: Job, dump: Option<&Path>) -> Outcome {
        if let Some(Err(error)) = dump.map(dump::clear) {
            self.dump_failure.get_or_init(|| error.into());
        }
        let info = self.found.targets[target].info();
        if let Some(reason) = job.skip_reason(case, info) {
            return Outcome { reason: Some(reason), ..job.outcome() };
        }
        job.recording = self.options.recorder.as_ref().map(|recorder| recorder.plan().clone());
        let start = Instant::now();
        let lost = |job: &Job, failure: &WorkerFailure, seconds| {
            let mut outcome =
                Outcome { seconds, ..job.outcome().with_worker_failure(failure.clone()) };
            if let (Verdict::Timeout, Some(limit)) = (outcome.verdict, self.options.timeout) {
                outcome.replay += &format!(" --timeout {}", limit.as_secs_f64());
            }
            if let (Verdict::Timeout, Some(reason), Some(_)) =
                (outcome.verdict, &mut outcome.reason, &job.sharing.share)
            {
                *reason += "\nthat includes its waits for the scheduler's turns";
            }
            outcome
        };
        let mut was_withheld = false;
        if self.found.targets.len() > 1 && matches!(case, Case::Kernel(case) if case.needs_peers())
        {
            match self.outputs(case, target, &job) {
                Ok(own) => was_withheld = own.is_none(),
                Err(failure) => return lost(&job, &failure, start.elapsed().as_secs_f64()),
            }
            let others = (0..self.found.targets.len()).filter(|&other| other != target);
            job.peers = others.filter_map(|other| self.outputs(case, other, &job).ok()?).collect();
        }
        let placed =
            job.placed.iter().map(|(stage, target)| (stage.clone(), target.name().to_owned()));
        let order = RunRequest {
            case: CaseFile::of(case),
            job: job.clone(),
            device: [info.name.clone(), info.driver.clone()],
            placed: placed.collect(),
            dump: dump.filter(|_| self.dump_failure.get().is_none()).map(Into::into),
        };
        match self.ask(case, target, &Request::Run(order.into())) {
            (Ok(Reply::Ran(mut outcome, dump_failure)), _) => {
                if let Some(failure) = dump_failure {
                    self.dump_failure.get_or_init(|| failure);
                }
                if was_withheld && outcome.verdict == Verdict::Pass {
                    let why = "it has passed, but an earlier run of the same launches, for the other \
                               backends to agree with, has failed";
                    outcome.conclude(Err(Stop::Failed(why.into())));
                }
                *outcome
            }
            (other, seconds) => {
                dump.into_iter().for_each(temporary::remove_left_in);
                lost(&job, &failure_in(other), seconds)
            }
        }
    }

    /// The outputs of `case` on one target. They are computed once, and shared by all the other
    /// targets' jobs.
    fn outputs(
        &self,
        case: &Case,
        target: usize,
        like: &Job,
    ) -> Result<Option<PeerOutputs>, Box<WorkerFailure>> {
        let mut all = lock(&self.outputs);
        let outputs = all.entry((case.name().to_owned(), target)).or_default().clone();
        drop(all);
        let backend = &self.found.targets[target];
        if matches!(case, Case::Kernel(case) if case.sources_for(backend.info()).is_err()) {
            return Ok(None);
        }
        let job = Job { backend: backend.name().to_owned(), ..like.clone() };
        let request = Request::Outputs(CaseFile::of(case), job.into());
        let run = || match self.ask(case, target, &request).0? {
            Reply::Outputs(peer) => Ok(peer),
            other => Err(failure_in(Ok(other))),
        };
        outputs.get_or_init(run).clone()
    }

    /// Frees what was kept for a case that every backend has run.
    pub fn forget(&self, case: &Case) {
        let mut all = lock(&self.outputs);
        all.retain(|(name, _), _| name != case.name());
    }

    /// The reply, and the seconds that it took.
    fn ask(
        &self,
        case: &Case,
        target: usize,
        request: &Request,
    ) -> (Result<Reply, Box<WorkerFailure>>, f64) {
        let (mut slot, options) = (lock(&self.workers[target]), &self.options);
        let mut ask = || {
            if options.halt.is_raised() {
                return Err(WorkerFailure::interruption().into());
            }
            let worker = slot.take().map_or_else(|| options.start_worker(), Ok);
            let mut worker =
                worker.map_err(|why| WorkerFailure::new(Verdict::Fail, why.to_string()))?;
            let reply = worker.ask(request, options.time_limit(), &options.halt)?;
            if is_unharmed(case, &self.found.targets[target], &reply) {
                worker.previous_case = Some(case.name().to_owned());
                *slot = Some(worker);
            } else if !has_failed(&reply) {
                worker.close(options.start_or_end_limit(), &options.halt)?;
            }
            Ok(reply)
        };
        self.busy_limit.with_permit(|| {
            let (start, is_late) = (timeline::now(), options.halt.is_raised());
            let (reply, end) = (ask(), timeline::now());
            if let Some(recorder) = options.recorder.as_ref().filter(|_| !is_late) {
                let (name, verdict) = (case.name().to_owned(), verdict_in(&reply));
                let cases = vec![CaseSpan { name, verdict, start, end }];
                recorder.add(self.found.targets[target].name(), Log { cases, ..Log::default() });
            }
            (reply, Duration::from_nanos(end - start).as_secs_f64())
        })
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn verdict_in(reply: &Result<Reply, Box<WorkerFailure>>) -> Option<Verdict> {
    match reply {
        Ok(Reply::Ran(outcome, _)) => Some(outcome.verdict),
        Ok(_) => None,
        Err(failure) => Some(failure.verdict),
    }
}

fn has_failed(reply: &Reply) -> bool {
    match reply {
        Reply::Ran(outcome, _) => outcome.verdict == Verdict::Fail,
        Reply::Outputs(peer) => peer.is_none(),
        _ => true,
    }
}

/// Whether a worker can be reused. After a failure the device may be unusable, as a CUDA context is
/// for the rest of the process. A user's kernel on a CPU shares the worker's memory, where a stray
/// write would show only in a later case.
fn is_unharmed(case: &Case, target: &Target, reply: &Reply) -> bool {
    let info = target.info();
    let is_safe = info.kind == DeviceKind::Simulator || info.languages == [Language::Rust];
    let shares_memory = info.kind == DeviceKind::Cpu && matches!(case, Case::Kernel(_));
    is_safe || !has_failed(reply) && !shares_memory
}

/// A counting semaphore.
struct Semaphore {
    free: Mutex<usize>,
    freed: Condvar,
}

impl Semaphore {
    fn new(count: usize) -> Self {
        Self { free: Mutex::new(count), freed: Condvar::new() }
    }

    fn with_permit<T>(&self, work: impl FnOnce() -> T) -> T {
        *self
            .freed
            .wait_while(lock(&self.free), |free| *free == 0)
            .unwrap_or_else(PoisonError::into_inner) -= 1;
        let result = work();
        *lock(&self.free) += 1;
        self.freed.notify_one();
        result
    }
}
