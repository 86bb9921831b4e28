//! Acts for one thread of the program, which waits meanwhile and does what it is asked.

mod arguments;
mod callbacks;
mod jobs;
mod progress;
mod views;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use coincide_client::protocol::ARGUMENTS;
use coincide_client::{OPENCL_EXPORTS, Process, Request, Thread};
use coincide_core::backend::{Finding, FindingKind};
use coincide_frontend::Event;
use coincide_frontend::calls::{CallId, CallSite};
use coincide_frontend::findings::Part;
use coincide_sim::direct::HostMapping;
use opencl_sys::*;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

pub use arguments::Answer;
pub use progress::Enqueued;

use crate::model::Model;
use crate::model::commands::Command;
use crate::model::memory::Memory;
use crate::model::objects::{HANDLE_BYTES, Handle, Kind};
use crate::status::{self, Failure, Outcome, failure};

/// Carries out one entry point.
#[derive(Clone, Copy)]
pub enum Handler {
    /// The entry point returns its error code.
    Plain(fn(&mut Call<'_>) -> Outcome),
    /// It returns a pointer, and stores its error code where the argument with this index points, if it has one.
    Gives(Option<usize>, fn(&mut Call<'_>) -> Outcome<u64>),
}

/// The name of each entry point and its handler, if it has one, by its number.
pub type Entries = FxHashMap<u32, (&'static str, Option<Handler>)>;

/// What the threads that serve one process share.
pub struct Session {
    process: Arc<Process>,
    pub model: Mutex<Model>,
    /// Signals that a command or a callback has ended, or that one is due.
    changed: Condvar,
    pub entries: Entries,
    /// Whether a thread for callbacks has been started, and has not asked for its work yet.
    pub awaits_thread: AtomicBool,
}

impl Session {
    pub fn new(process: Arc<Process>, model: Model, entries: Entries) -> Self {
        Self {
            process,
            model: Mutex::new(model),
            changed: Condvar::new(),
            entries,
            awaits_thread: false.into(),
        }
    }
}

/// A thread of the program in the middle of a request. It holds the lock on the model.
pub struct Call<'a> {
    pub model: MutexGuard<'a, Model>,
    pub remote: &'a mut Thread,
    pub entry: &'static str,
    /// The pointer that the call returns even if it fails.
    pub result: u64,
    session: &'a Session,
    arguments: [u64; ARGUMENTS],
    id: Option<CallId>,
}

impl<'a> Call<'a> {
    pub fn new(session: &'a Session, remote: &'a mut Thread) -> Self {
        Self {
            model: session.model.lock(),
            remote,
            entry: "",
            result: 0,
            session,
            arguments: [0; _],
            id: None,
        }
    }

    /// Carries out `request`, and answers it.
    pub fn handle(mut self, request: Request) {
        let value = match request {
            Request::Call { entry, arguments, .. } => {
                let (name, handler) =
                    self.session.entries.get(&entry).copied().unwrap_or(("", None));
                (self.entry, self.arguments) = (name, arguments);
                self.call(handler)
            }
            Request::Fault { address, is_write } => self.judge_fault(address, is_write),
            Request::Serves => self.serve_callbacks(),
            Request::Stepped | Request::Ends | Request::Forked => 0,
        };
        self.tidy();
        self.remote.answer(value);
    }

    fn call(&mut self, handler: Option<Handler>) -> u64 {
        let outcome = self.open_driver().and_then(|()| match handler {
            Some(Handler::Plain(handler)) => handler(self),
            Some(Handler::Gives(_, handler)) => handler(self).map(|result| self.result = result),
            None if self.entry.is_empty() => Err(self
                .refuse("a callback of OpenCL calls CUDA, which coincide does not support".into())),
            None => Err(self.refuse(format!(
                "the program calls `{}`, which coincide does not support",
                self.entry
            ))),
        });
        let code = outcome.as_ref().map_or_else(|failure| failure.code, |()| CL_SUCCESS);
        let (value, place) = match handler {
            Some(Handler::Gives(index, _)) => {
                (self.result, index.map_or(0, |index| self.word(index)))
            }
            None if self.entry.starts_with("clCreate") => (0, 0),
            _ => (code as u64, 0),
        };
        if place != 0 {
            // If the pointer is no good, the call has no other way to say so.
            let _ = self.write(place, &code.to_le_bytes());
        } else if let Err(Failure { reason: Some(reason), .. }) = outcome {
            self.note_failure(code, &reason);
        }
        value
    }

    /// The first call comes from the loader, and tells where the dispatch table is.
    fn open_driver(&mut self) -> Outcome {
        if self.model.table != 0 {
            return Ok(());
        }
        if !OPENCL_EXPORTS.contains(&self.entry) {
            return Err(self.refuse("the process uses OpenCL objects that it has inherited through `fork`; start it afresh".into()));
        }
        let ((address, offset), table, count) =
            (self.share(HANDLE_BYTES)?, self.word(5), self.model.settings.devices);
        let mapping = HostMapping::of_file(self.session.process.file(), offset, HANDLE_BYTES);
        let mapping = mapping.map_err(|error| failure(CL_OUT_OF_HOST_MEMORY, error.to_string()))?;
        let mut handles = self.model.objects.open((address, mapping), table, 1 + count);
        (self.model.table, self.model.platform) = (table, handles.remove(0));
        self.model.devices = handles;
        Ok(())
    }

    /// Maps new memory into the program. Returns its address there, and its offset in the shared file.
    pub fn share(&mut self, len: usize) -> Outcome<(u64, u64)> {
        let no_room =
            || failure(CL_OUT_OF_HOST_MEMORY, format!("the host has no room for {len} bytes"));
        let offset = self.session.process.share(len).map_err(|_| no_room())?;
        Ok((self.remote.map(offset, len)?.ok_or_else(no_room)?, offset))
    }

    /// A failure is a finding if the program throws away all that the call gives it.
    fn note_failure(&mut self, code: cl_int, reason: &str) {
        if let Ok(id) = self.id()
            && self.model.reporter.discards_result(id, self.remote)
        {
            let message = format!(
                "`{}` has failed with `{}`, because {reason}, and the program never asks",
                self.entry,
                status::name(code)
            );
            let finding = Finding::new(FindingKind::ApiError, message)
                .with_help("check what each call returns");
            self.model.reporter.add(finding, &[Part::Culprit(id, "called")]);
        }
    }

    /// Fails the run with `message`, and gives the failure for the call.
    pub fn refuse(&mut self, message: String) -> Failure {
        self.model.reporter.refuse(message);
        Failure { code: CL_INVALID_OPERATION, reason: None }
    }

    /// The place that this call comes from.
    pub fn id(&mut self) -> Outcome<CallId> {
        self.id.map_or_else(|| self.note_call(None), Ok)
    }

    /// Likewise for a call that may launch a `kernel`.
    pub fn note_call(&mut self, kernel: Option<Arc<str>>) -> Outcome<CallId> {
        let frames = self.remote.backtrace()?;
        let id = self.model.reporter.calls.add(CallSite { entry: self.entry, frames, kernel });
        self.id = Some(id);
        Ok(id)
    }

    /// Makes an object that holds its `parents`.
    pub fn create(&mut self, object: impl Kind, parents: impl Into<Vec<Handle>>) -> Handle {
        let table = self.model.table;
        self.model.objects.add(object, parents.into(), table)
    }

    /// Does some long `work`, during which other threads may use the model.
    pub fn unlocked<T>(&mut self, work: impl FnOnce() -> T) -> T {
        MutexGuard::unlocked(&mut self.model, work)
    }

    /// The folder that the program works in.
    pub fn working_folder(&self) -> std::path::PathBuf {
        std::fs::read_link(format!("/proc/{}/cwd", self.session.process.id())).unwrap_or_default()
    }

    /// Runs the commands that the process has left behind, and reports what is known only now.
    pub fn finish(mut self) {
        while self.step(None, false) {}
        let model = &mut *self.model;
        if let Some(&Command { origin, .. }) = model.held.first() {
            let message = "a command has never run and is not checked, because it waits for a user event that has no status";
            let finding = Finding::new(FindingKind::Hang, message).with_help(
                "call `clSetUserEventStatus` for each user event that a command waits for",
            );
            model.blame_command(finding, origin, []);
        }
        let printed = std::mem::take(&mut model.gpu.output.printed);
        if !printed.is_empty() {
            model.reporter.send(Event::Printed(printed));
        }
        let leaks = model.objects.all::<Memory>().filter(|memory| memory.parent == 0);
        model.reporter.note_leaks(leaks.map(|memory| (memory.call, memory.len)));
        let codes =
            model.all_code.iter().map(|executable| executable.covered(&model.settings.profile));
        if let Some(coverage) = model.gpu.coverage(codes) {
            model.reporter.send(Event::Covered(coverage));
        }
    }
}
