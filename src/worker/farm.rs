//! The workers of a run: one for each device, replaced whenever it may have come to harm.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use coincide_core::backend::{DeviceKind, FoundDevice, Unavailable};
use coincide_core::program::Language;

use super::Patience;
use super::process::Worker;
use super::protocol::{CaseFile, Order, Reply, Request};
use crate::case::Case;
use crate::check::{Job, Loss, Outcome, Peer, Verdict};
use crate::files::output;
use crate::{Found, Registry, Stop, Target};

/// A short `--timeout` is meant for kernels, and a driver can take longer than that to start.
const LEAST_TO_FIND: Duration = Duration::from_secs(10);
const MOST_TO_FIND: Duration = Duration::from_secs(120);

/// Once raised, it stops every job.
#[derive(Clone, Default)]
pub struct Halt(Arc<AtomicBool>);

impl Halt {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// What a backend has given for a case whose outputs must agree, or how it was lost.
type Outputs = Arc<OnceLock<Result<Option<Peer>, Box<Loss>>>>;

pub struct Farm {
    pub found: Found,
    /// Those of the missing backends that are there, and crash or cannot be loaded.
    pub broken: Vec<String>,
    workers: Workers,
    outputs: Mutex<HashMap<(String, usize), Outputs>>,
    seats: Seats,
    patience: Patience,
    halt: Halt,
    /// The first reason why a dump could not be written.
    pub dump_failure: OnceLock<Stop>,
}

impl Farm {
    /// As [`Registry::find`], with each driver asked in a worker.
    pub fn find(
        registry: &Registry,
        names: &[String],
        patience: Patience,
        halt: Halt,
    ) -> Result<Self, Stop> {
        let asked = registry.expand(names)?;
        let limit = Patience::Total(match patience {
            Patience::Total(limit) => limit.max(LEAST_TO_FIND),
            Patience::Silent(_) => MOST_TO_FIND,
        });
        let answers: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> =
                asked.iter().map(|name| scope.spawn(|| list(name, limit, &halt))).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
        });
        let (mut found, mut broken, mut workers) = (Found::default(), Vec::new(), Vec::new());
        for (name, answer) in asked.iter().zip(answers) {
            let (devices, worker) = answer?;
            // Only the name of a plug-in has a selector without being given.
            if devices.is_err() && (worker.is_none() || name.contains(':')) {
                broken.push(name.clone());
            }
            found.add(registry, name, devices, !names.is_empty())?;
            let mut worker = worker.into_iter();
            workers.resize_with(found.targets.len(), || Mutex::new(worker.next()));
        }
        let (outputs, dump_failure, seats) =
            (Mutex::default(), OnceLock::new(), Seats::new(usize::MAX));
        Ok(Self {
            found,
            broken,
            workers: Workers(workers),
            outputs,
            seats,
            patience,
            halt,
            dump_failure,
        })
    }

    /// Lets at most this many workers be busy at once.
    pub fn limit_jobs(&mut self, jobs: usize) {
        self.seats = Seats::new(jobs);
    }

    /// Runs `job` on the target with this position.
    pub fn run(&self, case: &Case, target: usize, mut job: Job, dump: Option<&Path>) -> Outcome {
        let info = self.found.targets[target].info();
        if let Some(reason) = job.skip_reason(case, info) {
            return Outcome { reason: Some(reason), ..job.outcome() };
        }
        let start = Instant::now();
        let lost = |job: &Job, loss: &Loss, seconds| {
            let mut outcome = Outcome { seconds, ..job.outcome().lost(loss.clone()) };
            if let (Verdict::Timeout, Patience::Total(limit)) = (outcome.verdict, self.patience) {
                outcome.replay += &format!(" --timeout {}", limit.as_secs_f64());
            }
            outcome
        };
        if self.found.targets.len() > 1 && matches!(case, Case::Kernel(case) if case.needs_peers())
        {
            if let Err(loss) = self.outputs(case, target) {
                return lost(&job, &loss, start.elapsed().as_secs_f64());
            }
            let others = (0..self.found.targets.len()).filter(|&other| other != target);
            job.peers = others.filter_map(|other| self.outputs(case, other).ok()?).collect();
        }
        let placed =
            job.placed.iter().map(|(stage, target)| (stage.clone(), target.name().to_owned()));
        let order = Order {
            case: CaseFile::of(case),
            job: job.clone(),
            device: [info.name.clone(), info.driver.clone()],
            placed: placed.collect(),
            dump: dump.filter(|_| self.dump_failure.get().is_none()).map(Into::into),
        };
        match self.ask(case, target, &Request::Run(order.into())) {
            (Ok(Reply::Ran(outcome, dump_failure)), _) => {
                if let Some(failure) = dump_failure {
                    self.dump_failure.get_or_init(|| failure);
                }
                *outcome
            }
            (other, seconds) => {
                dump.into_iter().for_each(output::remove_unfinished_in);
                lost(&job, &other.err().unwrap_or_else(out_of_turn), seconds)
            }
        }
    }

    /// Each backend runs a case once for all others.
    fn outputs(&self, case: &Case, target: usize) -> Result<Option<Peer>, Box<Loss>> {
        let mut all = self.outputs.lock().unwrap_or_else(PoisonError::into_inner);
        let outputs = all.entry((case.name().to_owned(), target)).or_default().clone();
        drop(all);
        let backend = &self.found.targets[target];
        if matches!(case, Case::Kernel(case) if case.units_for(backend.info()).is_err()) {
            return Ok(None);
        }
        let request = || Request::Outputs(CaseFile::of(case), backend.name().to_owned());
        let run = || match self.ask(case, target, &request()).0? {
            Reply::Outputs(peer) => Ok(peer),
            _ => Err(out_of_turn()),
        };
        outputs.get_or_init(run).clone()
    }

    /// Frees what was kept for a case that every backend has run.
    pub fn forget(&self, case: &Case) {
        let mut all = self.outputs.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|(name, _), _| name != case.name());
    }

    /// The reply, and the seconds that it took.
    fn ask(
        &self,
        case: &Case,
        target: usize,
        request: &Request,
    ) -> (Result<Reply, Box<Loss>>, f64) {
        let mut slot = self.workers.0[target].lock().unwrap_or_else(PoisonError::into_inner);
        self.seats.with_one(|| {
            let start = Instant::now();
            let reply = (|| {
                if self.halt.is_raised() {
                    return Err(Loss::new(Verdict::Skip, "the run was interrupted").into());
                }
                let mut worker = match slot.take() {
                    Some(worker) => worker,
                    None => Worker::start()
                        .map_err(|error| Loss::new(Verdict::Fail, cannot_start(&error)))?,
                };
                let reply = worker.ask(request, self.patience, &self.halt)?;
                *slot =
                    Some(worker).filter(|_| is_unharmed(case, &self.found.targets[target], &reply));
                Ok(reply)
            })();
            (reply, start.elapsed().as_secs_f64())
        })
    }
}

/// Those of the targets, while they have a healthy one.
struct Workers(Vec<Mutex<Option<Worker>>>);

impl Drop for Workers {
    /// They close their devices side by side.
    fn drop(&mut self) {
        self.0
            .iter_mut()
            .filter_map(|slot| slot.get_mut().ok()?.as_ref())
            .for_each(Worker::dismiss);
    }
}

/// The devices, and the worker that has listed them unless it was lost in that.
type Listing = (Result<Vec<FoundDevice>, Unavailable>, Option<Worker>);

fn list(name: &str, patience: Patience, halt: &Halt) -> Result<Listing, Stop> {
    let mut worker = Worker::start().map_err(|error| Stop::Failed(cannot_start(&error)))?;
    Ok(match worker.ask(&Request::Find(name.to_owned()), patience, halt) {
        Ok(Reply::Found(found)) => {
            (found.map(|devices| devices.into_iter().map(Into::into).collect()), Some(worker))
        }
        other => {
            let cause = other.err().unwrap_or_else(out_of_turn).cause;
            (
                Err(Unavailable::new(
                    format!("while it listed its devices, {cause}"),
                    "mend or remove its driver",
                )),
                None,
            )
        }
    })
}

fn cannot_start(error: &std::io::Error) -> String {
    format!("cannot start a worker process: {error}")
}

fn out_of_turn() -> Box<Loss> {
    Loss::new(Verdict::Crash, "the worker process answered out of turn").into()
}

/// After a failure a device may be lost, as CUDA's is for good. And a user's kernel on a CPU shares
/// the worker's memory, where a stray write would show only in a later case.
fn is_unharmed(case: &Case, target: &Target, reply: &Reply) -> bool {
    let info = target.info();
    let has_failed = match reply {
        Reply::Ran(outcome, _) => outcome.verdict == Verdict::Fail,
        Reply::Outputs(peer) => peer.is_none(),
        _ => true,
    };
    let is_safe = info.kind == DeviceKind::Simulator || info.languages == [Language::Rust];
    let shares_memory = info.kind == DeviceKind::Cpu && matches!(case, Case::Kernel(_));
    is_safe || !has_failed && !shares_memory
}

/// A counting semaphore.
struct Seats {
    free: Mutex<usize>,
    freed: Condvar,
}

impl Seats {
    fn new(count: usize) -> Self {
        Self { free: Mutex::new(count), freed: Condvar::new() }
    }

    fn with_one<T>(&self, work: impl FnOnce() -> T) -> T {
        let lock = || self.free.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .freed
            .wait_while(lock(), |free| *free == 0)
            .unwrap_or_else(PoisonError::into_inner) -= 1;
        let result = work();
        *lock() += 1;
        self.freed.notify_one();
        result
    }
}
