//! The worker's side: it answers requests until its parent lets go.

use std::collections::HashMap;
use std::error::Error;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::{env, io, thread};

use coincide_core::backend::MetricGroup;
use coincide_core::backend::layer::Layered;
use rustix::fs::{FileType, Stat, fstat};
use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};

use super::process::GRACE;
use super::protocol::{self, Listed, Order, Reply, Request};
use super::watch::Watched;
use super::{SCRATCH_VARIABLE, VARIABLE};
use crate::bench::Bench;
use crate::case::Case;
use crate::check::{Job, PeerOutputs};
use crate::dump;
use crate::results::{Outcome, StoppedBy};
use crate::{Recorder, Registry, Stop, Target};

/// Whether this process was started as a worker. A program that a worker starts in turn inherits
/// the variable, but not the socket.
pub fn is_wanted() -> bool {
    let is_socket = |found: Stat| FileType::from_raw_mode(found.st_mode) == FileType::Socket;
    env::var_os(VARIABLE).is_some() && fstat(io::stdin()).is_ok_and(is_socket)
}

#[derive(Clone)]
pub struct Parent(Arc<Mutex<UnixStream>>);

impl Parent {
    /// If it has gone, this process is about to end.
    pub fn tell(&self, reply: &Reply) {
        let _ = protocol::send(&self.0.lock().unwrap_or_else(PoisonError::into_inner), reply);
    }
}

pub fn serve(registry: &Registry) -> Result<(), Stop> {
    let sockets = take_socket().map_err(|error| Stop::Failed(format!("{VARIABLE}: {error}")));
    let (incoming, outgoing) = sockets?;
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        let _ = protocol::receive(incoming).try_for_each(move |request| sender.send(request));
        // A parent that was killed cannot end a kernel that spins, or a compiler that it waits for.
        thread::sleep(GRACE);
        remove_scratch();
        if getpgrp() == getpid() {
            let _ = kill_current_process_group(Signal::KILL);
        }
    });
    let parent = Parent(Arc::new(Mutex::new(outgoing)));
    let mut worker =
        Worker { registry, parent, targets: HashMap::new(), bench: None, recorder: None };
    for request in requests {
        let reply = worker.answer(request);
        for (backend, log) in worker.recorder.iter().flat_map(Recorder::take) {
            worker.parent.tell(&Reply::Recorded(backend, log.into()));
        }
        worker.parent.tell(&reply);
        if matches!(reply, Reply::Closed) {
            break;
        }
    }
    remove_scratch();
    Ok(())
}

/// The parent removes this folder too, unless it has been killed.
fn remove_scratch() {
    if let Some(folder) = env::var_os(SCRATCH_VARIABLE) {
        let _ = std::fs::remove_dir_all(folder);
    }
}

/// Two handles to it. Standard input is then empty, so that no driver or compiler reads a request.
fn take_socket() -> io::Result<(UnixStream, UnixStream)> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok((socket.try_clone()?, socket))
}

struct Worker<'a> {
    registry: &'a Registry,
    parent: Parent,
    /// Devices stay open from one job to the next.
    targets: HashMap<String, Target>,
    /// The device, if it is being timed. Its calls are then not told of, which would slow them.
    bench: Option<Bench>,
    recorder: Option<Recorder>,
}

impl Worker<'_> {
    fn answer(&mut self, request: Request) -> Reply {
        match request {
            Request::Find(name) => {
                let found = self.registry.list(&name);
                Reply::Found(found.map(|devices| devices.into_iter().map(Listed::from).collect()))
            }
            Request::MetricGroups(name) => {
                Reply::MetricGroups(self.metric_groups(&name).map_err(|error| error.to_string()))
            }
            Request::Outputs(case, job) => {
                Reply::Outputs(match (case.load(self.registry), self.target(&job.backend, &job)) {
                    (Ok(Case::Kernel(case)), Ok(target)) => PeerOutputs::run(&case, &target),
                    _ => None,
                })
            }
            Request::Close => {
                self.targets.clear();
                self.bench = None;
                Reply::Closed
            }
            Request::Run(order) => {
                let (mut unrun, mut dumped) = (order.job.outcome(), Ok(()));
                let outcome = self.run(*order, &mut dumped).unwrap_or_else(|stop| {
                    unrun.conclude(Err(stop));
                    Outcome { stopped_by: Some(StoppedBy::Setup), ..unrun }
                });
                Reply::Ran(outcome.into(), dumped.err())
            }
        }
    }

    fn metric_groups(&self, name: &str) -> Result<Vec<MetricGroup>, Box<dyn Error>> {
        Ok(coincide_metrics::groups(&*self.registry.find(&[name])?.targets[0].open_backend()?))
    }

    /// A dump that cannot be written does not end the job.
    fn run(&mut self, order: Order, dumped: &mut Result<(), Stop>) -> Result<Outcome, Stop> {
        let (case, target) =
            (order.case.load(self.registry)?, self.target(&order.job.backend, &order.job)?);
        let now = [&target.info().name, &target.info().driver];
        if now != order.device.each_ref() {
            return Err(Stop::Failed(format!(
                "the device has changed: it is now {} ({})",
                now[0], now[1]
            )));
        }
        if let (Some(bench), Some(budget)) = (&mut self.bench, order.job.timed_for) {
            let beat = || {
                self.parent
                    .tell(&Reply::Doing(order.job.backend.clone(), "run the benchmark".into()))
            };
            return Ok(bench.run(&order.job, &case, budget, &beat));
        }
        let placed = order
            .placed
            .into_iter()
            .map(|(stage, name)| Ok((stage, self.target(&name, &order.job)?)));
        let job = Job { placed: placed.collect::<Result<_, Stop>>()?, ..order.job };
        Ok(job.run_watched(&case, &target, &mut |stage, products| {
            if let Some(folder) = order.dump.as_ref().filter(|_| dumped.is_ok()) {
                *dumped = dump::write(Path::new(folder), stage, products);
            }
        }))
    }

    /// All jobs of a run ask for the same layers.
    fn target(&mut self, name: &str, job: &Job) -> Result<Target, Stop> {
        if let Some(target) = self.targets.get(name) {
            return Ok(target.clone());
        }
        self.parent.tell(&Reply::Doing(name.to_owned(), "find and open the device".into()));
        // It was there when the run began, so its absence is a failure and no skip.
        let found = self.registry.find(&[name]).map_err(|stop| Stop::Failed(stop.to_string()))?;
        let (parent, own) = (self.parent.clone(), name.to_owned());
        let mut target = found.targets[0].clone();
        if let Some(plan) = &job.recording {
            target = target
                .recorded(self.recorder.get_or_insert_with(|| Recorder::planned(plan.clone())));
        }
        let mut sharing = job.sharing.clone();
        // Turns cut launches and wait for them, which would hide races from the simulator.
        sharing.share.take_if(|_| crate::check::is_simulator(&target));
        let target = match job.timed_for {
            Some(_) => self.bench.insert(Bench::new(&sharing.apply(&target))).target().clone(),
            None => sharing.apply(&target).layered(move |inner| {
                Box::new(Layered(Watched::new(inner, own.clone(), parent.clone())))
            }),
        };
        Ok(self.targets.entry(name.to_owned()).or_insert(target).clone())
    }
}
