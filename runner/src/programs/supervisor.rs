//! Starts a program, gives each of its processes a worker, and sees that all of them end.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::{self, Command};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use coincide_frontend::Event;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::sockopt::socket_peercred;
use rustix::process::{
    Pid, Signal, WaitOptions, WaitStatus, geteuid, getpid, kill_process, set_child_subreaper, wait,
};

use super::results::{Record, failure};
use super::toolkit;
use super::{Ended, Job, Totals, processes, worker};
use crate::Stop;
use crate::results::Verdict;

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 2_000_000 };
/// What the program has started may outlive it by so long without using a device.
const TIME_TO_CONNECT: Duration = Duration::from_secs(2);
/// A run that is cut short gives so long to each step of ending it.
const TIME_TO_END: Duration = Duration::from_secs(2);

/// The index of a record, and what its worker has said.
type Said = (usize, Event);

struct Supervisor<'a> {
    job: &'a Job<'a>,
    listener: UnixListener,
    program: Pid,
    status: Option<WaitStatus>,
    records: Vec<Record>,
    /// Each worker that has not ended, with the index of its record and the thread that listens to it.
    workers: Vec<(Pid, usize, JoinHandle<()>)>,
    events: (Sender<Said>, Receiver<Said>),
    /// The indices of the records whose workers had to be stopped.
    unfinished: Vec<usize>,
    kernel: String,
    has_children: bool,
}

/// Runs the program of `job` to its end.
pub fn run(job: &Job<'_>) -> Result<Ended, Stop> {
    let (backend, _) = job.options.device()?;
    // An abstract socket leaves no file behind. Anyone can connect to it, so the user is checked.
    let name = format!("coincide-{}-{:032x}", process::id(), fastrand::u128(..));
    let failed = |error: io::Error| Stop::Failed(format!("the program cannot be served: {error}"));
    let listener = SocketAddr::from_abstract_name(&name)
        .and_then(|address| UnixListener::bind_addr(&address))
        .map_err(failed)?;
    listener.set_nonblocking(true).map_err(failed)?;
    // A process whose parent has ended then becomes our child, so none can be left behind.
    set_child_subreaper(Some(getpid())).map_err(|error| failed(error.into()))?;

    let environment = coincide_client::environment(&toolkit::cache_folder()?, &name);
    let environment = environment.map_err(|error| Stop::Unavailable(error.to_string()))?;
    let (program, arguments) = job
        .command
        .split_first()
        .ok_or_else(|| Stop::BadInput("name a program after `--`".into()))?;
    // OpenCL's loader would add the drivers that this variable names.
    let started = Command::new(program)
        .args(arguments)
        .envs(environment)
        .envs(toolkit::path_with_toolkit()?)
        .env_remove("OCL_ICD_FILENAMES")
        .spawn();
    let program =
        Pid::from_child(&started.map_err(|error| {
            Stop::at(program.display(), format!("it cannot be started: {error}"))
        })?);

    let own = Record::new(program, processes::quote(job.command), job.options);
    let (records, workers, unfinished, kernel) = Default::default();
    let mut supervisor = Supervisor {
        job,
        listener,
        program,
        status: None,
        records,
        workers,
        events: mpsc::channel(),
        unfinished,
        kernel,
        has_children: true,
    };
    let cut_short = supervisor.watch();
    let leftovers = supervisor.end_all(cut_short.is_some());
    Ok(supervisor.conclude(own, cut_short, &backend, leftovers))
}

impl Supervisor<'_> {
    /// Serves the program until it and its workers have ended. Says why, if it must be stopped sooner.
    fn watch(&mut self) -> Option<(Verdict, String)> {
        let (start, mut last_busy) = (Instant::now(), Instant::now());
        while self.has_children && last_busy.elapsed() < TIME_TO_CONNECT {
            if self.job.halt.is_raised() {
                return Some((Verdict::Fail, "the run was interrupted".into()));
            }
            if let Some(limit) = self.job.timeout.filter(|&limit| start.elapsed() > limit) {
                return Some((
                    Verdict::Timeout,
                    format!("it has not ended within {} s", limit.as_secs_f64()),
                ));
            }
            self.tick();
            if self.status.is_none() || !self.workers.is_empty() {
                last_busy = Instant::now();
            }
        }
        None
    }

    fn tick(&mut self) {
        // A signal only ends the wait early.
        let _ = poll(&mut [PollFd::new(&self.listener, PollFlags::IN)], Some(&TICK));
        while self.accept().is_ok() {}
        self.reap();
        self.take_events();
        (self.job.on_progress)(&self.totals());
    }

    /// Gives the next process that asks a worker. Fails if none does.
    fn accept(&mut self) -> io::Result<()> {
        let (socket, _) = self.listener.accept()?;
        let peer = socket_peercred(&socket)?;
        if peer.uid != geteuid() {
            return Ok(());
        }
        let (index, mut record) = (
            self.records.len(),
            Record::new(peer.pid, processes::command_line(peer.pid), self.job.options),
        );
        match worker::start(socket, self.job.options, (index + 1, &record.command)) {
            Ok(mut child) => {
                let (lines, events) =
                    (child.stdout.take().map(BufReader::new), self.events.0.clone());
                let said = lines
                    .into_iter()
                    .flat_map(BufRead::lines)
                    .map_while(|line| serde_json::from_str(&line.ok()?).ok());
                self.workers.push((
                    Pid::from_child(&child),
                    index,
                    thread::spawn(move || said.for_each(|event| _ = events.send((index, event)))),
                ));
            }
            Err(error) => {
                record.failure =
                    Some((Verdict::Fail, format!("no simulator can be started for it: {error}")))
            }
        }
        self.records.push(record);
        Ok(())
    }

    fn reap(&mut self) {
        let mut ended = wait(WaitOptions::NOHANG);
        while let Ok(Some((process, status))) = ended {
            if process == self.program {
                self.status = Some(status);
            } else if let Some(place) =
                self.workers.iter().position(|&(worker, ..)| worker == process)
            {
                let (_, index, listener) = self.workers.swap_remove(place);
                let _ = listener.join();
                self.records[index].failure =
                    failure("the simulator", status).map(|(_, reason)| (Verdict::Crash, reason));
            }
            ended = wait(WaitOptions::NOHANG);
        }
        self.has_children = !matches!(ended, Err(Errno::CHILD));
    }

    fn take_events(&mut self) {
        for (index, event) in self.events.1.try_iter() {
            match &event {
                // As with a real driver, output that nobody reads is lost.
                Event::Printed(text) => _ = io::stdout().write_all(text),
                Event::Unchecked(what) => coincide_sim::direct::say_unchecked(what),
                Event::Progress(_, kernel) => self.kernel.clone_from(kernel),
                _ => {}
            }
            self.records[index].add(event);
        }
    }

    fn totals(&self) -> Totals {
        let findings = self
            .records
            .iter()
            .flat_map(|record| &record.findings)
            .filter(|finding| !finding.is_note)
            .count();
        Totals {
            launches: self.records.iter().map(|record| record.launches).sum(),
            recorded: self.records.iter().map(|record| record.recorded).sum(),
            findings,
            kernel: self.kernel.clone(),
        }
    }

    /// Goes on until `is_done`, or for [`TIME_TO_END`].
    fn tick_until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while self.has_children && !is_done(self) && start.elapsed() < TIME_TO_END {
            self.tick();
        }
    }

    /// Ends every process that is left. Returns how many of the program's had to be killed.
    fn end_all(&mut self, is_cut_short: bool) -> usize {
        if is_cut_short && self.status.is_none() {
            let _ = kill_process(self.program, Signal::TERM);
            self.tick_until(|this| this.status.is_some());
        }
        // Killing a process makes its children ours. Its worker then checks the work that it has left.
        let mut killed = Vec::new();
        self.tick_until(|this| {
            let others = processes::children()
                .into_iter()
                .filter(|child| this.workers.iter().all(|(worker, ..)| worker != child));
            let others = Vec::from_iter(others.filter(|other| !killed.contains(other)));
            killed.extend(
                others.into_iter().filter(|&other| kill_process(other, Signal::KILL).is_ok()),
            );
            false
        });
        for signal in [Signal::TERM, Signal::KILL] {
            for &(worker, index, _) in &self.workers {
                let _ = kill_process(worker, signal);
                self.unfinished.push(index);
            }
            self.tick_until(|this| this.workers.is_empty());
        }
        self.take_events();
        killed.len()
    }

    /// `own` stands for the program itself, if that has had no worker.
    fn conclude(
        mut self,
        mut own: Record,
        cut_short: Option<(Verdict, String)>,
        backend: &str,
        leftovers: usize,
    ) -> Ended {
        let (totals, program) = (self.totals(), self.program);
        for (index, record) in self.records.iter_mut().enumerate() {
            if self.unfinished.contains(&index) || !record.is_finished && record.failure.is_none() {
                record.failure = cut_short
                    .clone()
                    .or(Some((Verdict::Crash, "its work was not checked to the end".into())));
            }
        }
        let failed = cut_short.clone().or_else(|| failure("the program", self.status?));
        match self.records.iter_mut().rfind(|record| record.process == program) {
            Some(record) => record.failure = record.failure.take().or(failed),
            None => {
                own.failure = failed;
                self.records.push(own);
            }
        }
        let missing_tool = self.records.iter().find_map(|record| record.missing_tool.clone());
        let mut outcomes = Vec::from_iter(
            self.records
                .into_iter()
                .filter_map(|record| record.outcome((backend, self.job.options))),
        );
        // Reports tell results apart by their names.
        let mut counts = HashMap::<String, usize>::new();
        for outcome in &mut outcomes {
            let count =
                counts.entry(outcome.case.clone()).and_modify(|count| *count += 1).or_insert(1);
            outcome.case += &if *count > 1 { format!(" #{count}") } else { String::new() };
        }
        let exit_code = self.status.and_then(WaitStatus::exit_status);
        Ended {
            outcomes,
            totals,
            exit_code,
            missing_tool,
            leftovers: if cut_short.is_some() { 0 } else { leftovers },
        }
    }
}
