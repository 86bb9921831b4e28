//! The parent's side of one worker: starting it, waiting for it, and saying how it ended.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, process};

use coincide_formats::temporary::TemporaryFolder;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use signal_hook::low_level::signal_name;

use super::protocol::{self, Reply, Request};
use super::{Cancellation, SCRATCH_VARIABLE, WORKER_VARIABLE};
use crate::Recorder;
use crate::results::{Verdict, WorkerFailure};

/// How long a worker that is no longer listened to has to end by itself.
pub const GRACE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(20);
const STDERR_TAIL_BYTES: usize = 1000;

/// How long the parent waits for a worker.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TimeLimit {
    /// The limit is on the whole request.
    Total(Duration),
    /// The limit is on the time between two calls into the backend, so that a long run does not
    /// count as a hang.
    Silent(Duration),
}

/// A worker process. Dropping this ends the process, and any process that it has started.
pub struct Worker {
    child: Child,
    socket: UnixStream,
    replies: Receiver<Reply>,
    /// The end of what it has written to standard error during this request.
    stderr_tail: Arc<Mutex<VecDeque<u8>>>,
    relays: [JoinHandle<()>; 2],
    pub previous_case: Option<String>,
    recorder: Option<Recorder>,
    status: Option<ExitStatus>,
    /// Its `TMPDIR`. A worker that is killed cannot remove what it or its compiler has put there.
    _scratch: Option<TemporaryFolder>,
}

impl Worker {
    /// What its kernels print goes to standard output, unless it `prints_to_stderr`.
    pub fn start(prints_to_stderr: bool, recorder: Option<Recorder>) -> io::Result<Self> {
        // This is still the same program after a build has replaced its file.
        let own = Path::new("/proc/self/exe");
        let mut command = Command::new(if own.exists() { own.into() } else { env::current_exe()? });
        let (socket, theirs) = UnixStream::pair()?;
        let incoming = socket.try_clone()?;
        // `main` may read the arguments to build its registry.
        let mut arguments = env::args_os();
        command.arg0(arguments.next().unwrap_or_default()).args(arguments);
        command.env(WORKER_VARIABLE, process::id().to_string()).stdin(OwnedFd::from(theirs));
        // Most cases need no temporary file, so a system with no place for them can still run those.
        let scratch = TemporaryFolder::new().ok();
        command.env_remove(SCRATCH_VARIABLE);
        if let Some(folder) = &scratch {
            command.env("TMPDIR", folder.path()).env(SCRATCH_VARIABLE, folder.path());
        }
        // In its own process group the worker gets no Ctrl-C, and can be killed with its children.
        // A background group may not write to a terminal, so its output is relayed by this process.
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn()?;

        let (sender, replies) = mpsc::channel();
        thread::spawn(move || {
            protocol::receive(incoming).try_for_each(|reply| sender.send(reply).ok())
        });
        let (stdout, stderr, stderr_tail) =
            (child.stdout.take(), child.stderr.take(), Arc::default());
        let kept = Arc::clone(&stderr_tail);
        let relays = [
            thread::spawn(move || match prints_to_stderr {
                true => relay(stdout, io::stderr(), &Mutex::default()),
                false => relay(stdout, io::stdout(), &Mutex::default()),
            }),
            thread::spawn(move || relay(stderr, io::stderr(), &kept)),
        ];
        let (previous_case, status) = (None, None);
        Ok(Self {
            child,
            socket,
            replies,
            stderr_tail,
            relays,
            previous_case,
            recorder,
            status,
            _scratch: scratch,
        })
    }

    /// Tells the worker to release its devices and exit. Either step can crash or hang.
    pub fn close(
        mut self,
        limit: Duration,
        cancellation: &Cancellation,
    ) -> Result<(), Box<WorkerFailure>> {
        let closed =
            self.ask(&Request::Close, TimeLimit::Total(limit), cancellation).and_then(|_| {
                wait_until(limit, || self.has_exited() || cancellation.is_raised());
                match (self.has_exited(), self.end(Duration::ZERO)) {
                    (_, Some(status)) if status.success() || cancellation.is_raised() => Ok(()),
                    (true, status) => Err(self.crash(status).into()),
                    (false, _) => Err(WorkerFailure::new(
                        Verdict::Timeout,
                        describe_timeout(TimeLimit::Total(limit)),
                    )
                    .into()),
                }
            });
        match closed {
            Err(failure) if failure.verdict != Verdict::Skip => {
                Err(WorkerFailure { last_call: Some("close the device".into()), ..*failure }.into())
            }
            _ => Ok(()),
        }
    }

    fn crash(&self, status: Option<ExitStatus>) -> WorkerFailure {
        let signal = status.and_then(|status| status.signal()).map(name_of);
        WorkerFailure {
            signal,
            stderr_tail: self.stderr_tail(),
            ..WorkerFailure::new(Verdict::Crash, describe(status))
        }
    }

    /// Sends `request`, and waits for the answer. After a failure the process has ended. A failure
    /// with the verdict `skip` is an interruption.
    pub fn ask(
        &mut self,
        request: &Request,
        time_limit: TimeLimit,
        cancellation: &Cancellation,
    ) -> Result<Reply, Box<WorkerFailure>> {
        self.stderr_tail.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let (TimeLimit::Total(limit) | TimeLimit::Silent(limit)) = time_limit;
        // If it cannot take the request it is dead or stopped, which the loop finds.
        let _ = self.socket.set_write_timeout(Some(limit));
        let _ = protocol::send(&self.socket, request);
        let (mut seen, mut waited, mut before) =
            (WorkerFailure::default(), Duration::ZERO, Instant::now());
        let failure = loop {
            let heard = self.replies.recv_timeout(POLL);
            // A longer gap means that this process was itself suspended, as by Ctrl-Z.
            waited += std::mem::replace(&mut before, Instant::now()).elapsed().min(10 * POLL);
            let is_gone = match &heard {
                Ok(_) => false,
                // A child of its own may be holding the socket open.
                Err(RecvTimeoutError::Timeout) => self.has_exited(),
                Err(RecvTimeoutError::Disconnected) => true,
            };
            if heard.is_ok() && matches!(time_limit, TimeLimit::Silent(_)) {
                waited = Duration::ZERO;
            }
            match heard.or_else(|_| self.last_reply(is_gone)) {
                Ok(Reply::Calling(backend, call)) => {
                    (seen.last_backend, seen.last_call) = (Some(backend), Some(call))
                }
                Ok(Reply::Launching(backend, launch)) => {
                    (seen.last_backend, seen.last_call, seen.last_launch) =
                        (Some(backend), None, Some(launch));
                }
                Ok(Reply::Recorded(backend, log)) => {
                    if let Some(recorder) = &self.recorder {
                        recorder.add(&backend, *log);
                    }
                }
                Ok(answer) => return Ok(answer),
                Err(_) if is_gone => {
                    let status = self.end(GRACE);
                    break self.crash(status);
                }
                Err(_) => {}
            }
            if cancellation.is_raised() {
                break WorkerFailure::interruption();
            } else if waited > limit {
                break WorkerFailure::new(Verdict::Timeout, describe_timeout(time_limit));
            }
        };
        self.end(Duration::ZERO);
        let WorkerFailure { verdict, cause, signal, .. } = failure;
        let (stderr_tail, previous_case) = (self.stderr_tail(), self.previous_case.take());
        Err(WorkerFailure { verdict, cause, signal, stderr_tail, previous_case, ..seen }.into())
    }

    /// What a process has said just before it exited may still be on its way.
    fn last_reply(&self, is_gone: bool) -> Result<Reply, RecvTimeoutError> {
        self.replies.recv_timeout(if is_gone { GRACE } else { Duration::ZERO })
    }

    /// Whether the process has exited. This does not reap it, so its id cannot be reused before its
    /// group is killed.
    fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(None))
    }

    fn end(&mut self, grace: Duration) -> Option<ExitStatus> {
        if self.status.is_none() {
            let _ = self.socket.shutdown(Shutdown::Write);
            wait_until(grace, || self.has_exited());
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            // A process that is stuck in a device's kernel driver outlives even that.
            wait_until(GRACE, || {
                self.has_exited() && self.relays.iter().all(JoinHandle::is_finished)
            });
            self.status = self.child.try_wait().ok().flatten();
        }
        self.status
    }

    fn stderr_tail(&self) -> Option<String> {
        let mut bytes = self.stderr_tail.lock().unwrap_or_else(PoisonError::into_inner);
        let text = String::from_utf8_lossy(bytes.make_contiguous()).trim().to_owned();
        Some(text).filter(|text| !text.is_empty())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end(GRACE);
    }
}

fn wait_until(limit: Duration, is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < limit {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Passes on what a worker prints, and keeps its end.
fn relay(from: Option<impl Read>, mut to: impl Write, kept: &Mutex<VecDeque<u8>>) {
    let (Some(mut from), mut buffer) = (from, [0; 4096]) else { return };
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let _ = to.write_all(&buffer[..count]);
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend(&buffer[..count]);
        let surplus = kept.len().saturating_sub(STDERR_TAIL_BYTES);
        kept.drain(..surplus);
    }
}

fn name_of(signal: i32) -> String {
    signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned)
}

fn describe(status: Option<ExitStatus>) -> String {
    match status.map(|status| (status.signal(), status.code())) {
        Some((Some(signal), _)) => format!("the worker process was killed by {}", name_of(signal)),
        Some((_, Some(code))) => format!("the worker process exited with code {code}"),
        _ => "the worker process stopped answering".into(),
    }
}

fn describe_timeout(time_limit: TimeLimit) -> String {
    match time_limit {
        TimeLimit::Total(limit) => format!("it had not ended after {} s", limit.as_secs_f64()),
        TimeLimit::Silent(limit) => {
            format!("one step had not ended after {} s", limit.as_secs_f64())
        }
    }
}
