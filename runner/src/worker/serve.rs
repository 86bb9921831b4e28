//! The worker's side of the socket. It answers requests until its parent closes the socket.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc;
use std::{env, io, thread};

use coincide_core::backend::MetricGroup;
use coincide_core::backend::layer::Layered;
use rustix::fs::{FileType, Stat, fstat};
use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};

use super::call_reporter::CallReporter;
use super::process::GRACE;
use super::protocol::{self, ListedDevice, Parent, Reply, Request, RunRequest};
use super::{SCRATCH_VARIABLE, WORKER_VARIABLE};
use crate::bench::Benchmarker;
use crate::case::Case;
use crate::check::{Job, PeerOutputs};
use crate::dump;
use crate::results::{Outcome, StoppedBy};
use crate::{Recorder, Registry, Stop, Target};

/// Whether this process was started as a worker. A program that a worker starts in turn inherits
/// the variable, but not the socket.
pub fn is_wanted() -> bool {
    let is_socket = |found: Stat| FileType::from_raw_mode(found.st_mode) == FileType::Socket;
    env::var_os(WORKER_VARIABLE).is_some() && fstat(io::stdin()).is_ok_and(is_socket)
}

/// Runs this process as a worker, until its parent has no more requests.
pub fn serve(registry: &Registry) -> Result<(), Stop> {
    let sockets =
        take_socket().map_err(|error| Stop::Failed(format!("{WORKER_VARIABLE}: {error}")));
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
    let parent = Parent::new(outgoing);
    let mut server =
        Server { registry, parent, targets: HashMap::new(), bench: None, recorder: None };
    for request in requests {
        let reply = server.answer(request);
        for (backend, log) in server.recorder.iter().flat_map(Recorder::take) {
            server.parent.tell(&Reply::Recorded(backend, log.into()));
        }
        server.parent.tell(&reply);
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

/// Returns two handles to the socket on standard input. Standard input is then emptied, so that no
/// driver or compiler can read a request.
fn take_socket() -> io::Result<(UnixStream, UnixStream)> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok((socket.try_clone()?, socket))
}

struct Server<'a> {
    registry: &'a Registry,
    parent: Parent,
    /// Devices stay open from one job to the next.
    targets: HashMap<String, Target>,
    /// The device, if it is being timed. Its calls are then not reported to the parent, because
    /// that would slow them.
    bench: Option<Benchmarker>,
    recorder: Option<Recorder>,
}

impl Server<'_> {
    fn answer(&mut self, request: Request) -> Reply {
        match request {
            Request::Find(name) => {
                let found = self.registry.list(&name);
                Reply::Found(
                    found.map(|devices| devices.into_iter().map(ListedDevice::from).collect()),
                )
            }
            Request::MetricGroups(name) => Reply::MetricGroups(self.metric_groups(&name)),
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

    fn metric_groups(&self, name: &str) -> Result<Vec<MetricGroup>, Stop> {
        let backend = self.registry.find(&[name])?.targets[0].open_backend();
        Ok(coincide_metrics::groups(&*backend.map_err(|error| Stop::Failed(error.to_string()))?))
    }

    /// A dump that cannot be written does not end the job.
    fn run(&mut self, order: RunRequest, dumped: &mut Result<(), Stop>) -> Result<Outcome, Stop> {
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
            let heartbeat = || {
                self.parent
                    .tell(&Reply::Calling(order.job.backend.clone(), "run the benchmark".into()))
            };
            return Ok(bench.run(&order.job, &case, budget, &heartbeat));
        }
        let placed = order
            .placed
            .into_iter()
            .map(|(stage, name)| Ok((stage, self.target(&name, &order.job)?)));
        let job = Job { placed: placed.collect::<Result<_, Stop>>()?, ..order.job };
        Ok(job.run_watched(&case, &target, &mut |stage, products| {
            if let Some(folder) = order.dump.as_ref().filter(|_| dumped.is_ok()) {
                *dumped = dump::write(Path::new(folder), stage, products).map_err(Stop::from);
            }
        }))
    }

    /// Finds the device `name`, and wraps it in the layers that `job` needs. The result is cached,
    /// because all jobs of a run ask for the same layers, checks and threads.
    fn target(&mut self, name: &str, job: &Job) -> Result<Target, Stop> {
        if let Some(target) = self.targets.get(name) {
            return Ok(target.clone());
        }
        self.parent.tell(&Reply::Calling(name.to_owned(), "find and open the device".into()));
        let registry = self.registry.simulating(job.simulation);
        // It was there when the run began, so its absence is a failure and no skip.
        let found = registry.find(&[name]).map_err(|stop| Stop::Failed(stop.to_string()))?;
        let (parent, own) = (self.parent.clone(), name.to_owned());
        let mut target = found.targets[0].clone();
        if let Some(plan) = &job.recording {
            target = target
                .recorded(self.recorder.get_or_insert_with(|| Recorder::planned(plan.clone())));
        }
        let mut sharing = job.sharing.clone();
        // The scheduler cuts launches and waits for them, which would hide races from the
        // simulator.
        sharing.share.take_if(|_| crate::check::is_simulator(&target));
        let target = match job.timed_for {
            Some(_) => {
                self.bench.insert(Benchmarker::new(&sharing.apply(&target))).target().clone()
            }
            None => sharing.apply(&target).layered(move |inner| {
                Box::new(Layered(CallReporter::new(inner, own.clone(), parent.clone())))
            }),
        };
        Ok(self.targets.entry(name.to_owned()).or_insert(target).clone())
    }
}
