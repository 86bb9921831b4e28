//! Acts for one thread of the program, which waits meanwhile and does what it is asked.

mod arguments;
mod copies;
mod errors;
mod faults;
mod graphs;
mod jobs;
mod loading;
mod memory;
mod progress;
mod submit;

use std::sync::Arc;

use coincide_client::protocol::ARGUMENTS;
use coincide_client::{Door, Process, Request, Thread};
use coincide_sim::direct::{LaunchShape, Point};
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

pub use copies::Side;
pub use loading::MODULE_SEPARATOR;

use crate::model::graphs::CaptureMode;
use crate::model::{Handle, Model};
use crate::status::{Outcome, Status};
use coincide_frontend::calls::{CallId, CallSite};
use coincide_frontend::findings::LaneName;

/// Carries out one entry point.
pub type Handler = fn(&mut Caller<'_>) -> Outcome;

#[derive(Clone, Copy)]
pub struct Entry {
    /// Its name as programs write it.
    pub name: &'static str,
    pub door: Door,
    /// Whether the stream 0 is the thread's own, and not the legacy stream.
    pub is_per_thread: bool,
    /// Whether it works in a callback, and before the device is initialised.
    pub needs_nothing: bool,
    pub handler: Option<Handler>,
}

/// What the threads that serve one process share.
pub struct Session {
    pub process: Arc<Process>,
    pub model: Mutex<Model>,
    /// Signals that a callback is due or has ended.
    pub changed: Condvar,
    pub entries: FxHashMap<u32, Entry>,
}

/// What each thread of the program has for itself.
#[derive(Default)]
pub struct ThreadState {
    /// That of its mailbox, in the low half, and how many threads have had that before.
    pub number: usize,
    /// The last is the current one.
    pub contexts: Vec<Handle>,
    pub last_error: Status,
    /// The configurations of the `<<<...>>>` that are being evaluated, each with its stream.
    pub configurations: Vec<(LaunchShape, Handle)>,
    /// Whether its next launch comes from a `<<<...>>>`, which gives the program no result.
    pub is_in_stub: bool,
    pub capture_mode: CaptureMode,
    /// Its default stream in each context.
    streams: FxHashMap<Handle, Handle>,
    is_in_callback: bool,
    /// The pages that are open for one of its instructions.
    stepped_pages: Vec<u64>,
    /// How many of its latest requests have been faults on pages that were not protected.
    needless_faults: u32,
}

impl ThreadState {
    pub fn new(number: usize) -> Self {
        Self { number, ..Self::default() }
    }
}

/// A thread of the program in the middle of a request. It holds the lock on the model.
pub struct Caller<'a> {
    pub model: MutexGuard<'a, Model>,
    pub remote: &'a mut Thread,
    pub own: &'a mut ThreadState,
    pub entry: Entry,
    /// What the call returns, if that is not its status.
    pub result: Option<u64>,
    /// The address that the call returns to.
    pub return_address: u64,
    session: &'a Session,
    arguments: [u64; ARGUMENTS],
    call: Option<CallId>,
    /// Whether what the call has enqueued should run before it returns.
    is_urgent: bool,
    /// The launches of this call that may signal to the host.
    signallers: Vec<Point>,
}

impl<'a> Caller<'a> {
    pub fn new(session: &'a Session, remote: &'a mut Thread, own: &'a mut ThreadState) -> Self {
        let entry = Entry {
            name: "",
            door: Door::CudaDriver,
            is_per_thread: false,
            needs_nothing: false,
            handler: None,
        };
        let (model, arguments) = (session.model.lock(), [0; ARGUMENTS]);
        Self {
            model,
            remote,
            own,
            entry,
            result: None,
            return_address: 0,
            session,
            arguments,
            call: None,
            is_urgent: false,
            signallers: Vec::new(),
        }
    }

    /// Carries out `request`, and answers it.
    pub fn handle(mut self, request: Request) {
        let (mut value, needless_faults) = (0, std::mem::take(&mut self.own.needless_faults));
        match request {
            Request::Call { entry, caller, arguments } => {
                self.entry = self.session.entries.get(&entry).copied().unwrap_or(self.entry);
                (self.return_address, self.arguments) = (caller, arguments);
                let outcome = self.call();
                value = self.conclude(outcome);
            }
            Request::Fault { address, is_write } => {
                value = self.judge_fault(address, is_write, needless_faults)
            }
            Request::Stepped => self.end_step(),
            Request::Ends => {
                let streams =
                    std::mem::replace(self.own, ThreadState::new(self.own.number + (1 << 32)))
                        .streams;
                streams.into_values().for_each(|stream| _ = self.model.destroy_stream(stream));
            }
            Request::Serves => self.serve_callbacks(),
            Request::Forked => self.model.is_forked = true,
        }
        self.update_program();
        self.remote.answer(value);
    }

    fn call(&mut self) -> Outcome {
        let Entry { name, needs_nothing, handler, .. } = self.entry;
        let Some(handler) = handler else {
            return Err(
                self.refuse(format!("the program calls `{name}`, which coincide does not support"))
            );
        };
        if !needs_nothing {
            if self.own.is_in_callback {
                return Err(Status::NOT_PERMITTED.because("a callback may make no CUDA call"));
            }
            self.initialise()?;
        }
        handler(self)
    }

    fn initialise(&mut self) -> Outcome {
        if self.model.is_forked {
            return Err(Status::NOT_INITIALISED
                .because("the process was forked after CUDA had been initialised"));
        }
        self.model.is_runtime_used |= !self.is_driver();
        if !self.model.is_initialised {
            Status::NOT_INITIALISED.unless(!self.is_driver() || self.entry.name == "cuInit")?;
            self.model.is_initialised = true;
            self.remote.mark_initialised();
        }
        Ok(())
    }

    pub fn is_driver(&self) -> bool {
        self.entry.door == Door::CudaDriver
    }

    pub fn process_id(&self) -> u32 {
        self.session.process.id()
    }

    /// The place that this call comes from.
    pub fn call_id(&mut self) -> Outcome<CallId> {
        self.call.map_or_else(|| self.note_call(None), Ok)
    }

    /// Likewise for a call that may launch a `kernel`.
    pub fn note_call(&mut self, kernel: Option<Arc<str>>) -> Outcome<CallId> {
        let site = CallSite { entry: self.entry.name, frames: self.remote.backtrace()?, kernel };
        Ok(*self.call.insert(self.model.reporter.calls.add(site)))
    }

    /// Makes `context` the thread's current one.
    pub fn set_context(&mut self, context: Handle) {
        self.own.contexts.pop();
        self.own.contexts.push(context);
    }

    /// The current context. The runtime API takes that of the first device if there is none.
    pub fn context(&mut self) -> Outcome<Handle> {
        if self.own.contexts.is_empty() && !self.is_driver() {
            self.set_context(self.model.devices[0].primary);
        }
        let handle = *self
            .own
            .contexts
            .last()
            .ok_or_else(|| Status::INVALID_CONTEXT.because("no context is current"))?;
        let device = self.model.contexts.get(handle).map_err(|_| Status::CONTEXT_DESTROYED)?.device;
        let device = &mut self.model.devices[device];
        device.is_active |= device.primary == handle;
        self.model.sticky().map(|()| handle)
    }

    /// The device of the current context.
    pub fn device(&mut self) -> Outcome<usize> {
        let context = self.context()?;
        Ok(self.model.context(context)?.device)
    }

    /// The stream that the program means by `given`.
    pub fn stream(&mut self, given: Handle) -> Outcome<Handle> {
        const LEGACY: Handle = 1;
        const PER_THREAD: Handle = 2;
        let context = self.context()?;
        match given {
            PER_THREAD => Ok(self.own_stream(context)),
            0 if self.entry.is_per_thread => Ok(self.own_stream(context)),
            0 | LEGACY => Ok(self.model.context(context)?.legacy_stream),
            _ => self.model.streams.get(given).map(|_| given),
        }
    }

    fn own_stream(&mut self, context: Handle) -> Handle {
        let known = self
            .own
            .streams
            .get(&context)
            .copied()
            .filter(|stream| self.model.streams.0.contains_key(stream));
        let stream = known
            .unwrap_or_else(|| self.model.create_stream(context, LaneName::PER_THREAD, true, 0));
        self.own.streams.insert(context, stream);
        stream
    }

    /// Brings the program's pages and its output up to date. Another thread may do the same as soon as
    /// the model is unlocked, so this one must be done by then.
    fn update_program(&mut self) {
        let (changes, printed) =
            (self.model.guard.changes(), std::mem::take(&mut self.model.gpu.output.printed));
        if self.session.process.has_ended() {
            self.model.gpu.output.printed = printed;
        } else if !(changes.is_empty() && printed.is_empty()) {
            changes
                .into_iter()
                .for_each(|(pages, protection)| self.remote.protect(pages, protection));
            self.remote.print(&printed, false);
            // If the process has just ended, nothing is left to protect.
            let _ = self.remote.flush();
        }
    }
}
