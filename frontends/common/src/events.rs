//! What a worker tells the run, for all its front ends together.

use std::sync::Arc;
use std::time::{Duration, Instant};

use coincide_core::backend::Finding;
use coincide_core::coverage::Coverage;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);

/// What a worker tells the run. It does so at once, so that a crash or a kill loses nothing.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// The process has allocated device memory, enqueued work or made an OpenCL context, for the first time.
    UsesDevice,
    /// It has made so many launches, and the latest is of this kernel.
    Progress(u64, String),
    /// A new finding, and whether it is only a note.
    Found(Box<Finding>, bool),
    /// The finding with this index has occurred again.
    Repeated(usize),
    /// The process needs something that is not supported. The text says what to do.
    Refused(String),
    /// It needs a tool that is missing.
    MissingTool(String),
    /// Some checks cannot be made, which this sentence explains.
    Unchecked(String),
    /// Kernels have printed this after the process has ended.
    Printed(Vec<u8>),
    /// Findings may name this file, which has this text and is not on the disk.
    Source(String, String),
    /// How much of its device code has run.
    Covered(Coverage),
    /// One more of its launches is in the recording.
    Recorded,
    /// Its launches can no longer be recorded, for this reason.
    RecordingStopped(String),
    /// All of its work has been checked.
    Finished,
}

/// Takes the events of a process. Its clones are the same outlet.
#[derive(Clone)]
pub struct Outlet(Arc<Mutex<Totals>>);

struct Totals {
    send: Box<dyn FnMut(Event) + Send>,
    findings: usize,
    launches: u64,
    last_progress: Option<Instant>,
}

impl Outlet {
    /// One that gives each event to `send`.
    pub fn new(send: impl FnMut(Event) + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Totals {
            send: Box::new(send),
            findings: 0,
            launches: 0,
            last_progress: None,
        })))
    }

    /// Tells the run of `event`.
    pub fn send(&self, event: Event) {
        (self.0.lock().send)(event);
    }

    /// Sends a new finding, and returns its index.
    pub fn add(&self, finding: Finding) -> usize {
        let (mut totals, is_note) = (self.0.lock(), finding.is_note);
        (totals.send)(Event::Found(finding.into(), is_note));
        totals.findings += 1;
        totals.findings - 1
    }

    pub(crate) fn note_launch(&self, kernel: &str) -> u64 {
        let totals = &mut *self.0.lock();
        totals.launches += 1;
        if totals.last_progress.is_none_or(|last| last.elapsed() >= PROGRESS_PERIOD) {
            totals.last_progress = Some(Instant::now());
            (totals.send)(Event::Progress(totals.launches, kernel.to_owned()));
        }
        totals.launches
    }

    pub(crate) fn finish(&self) {
        let totals = &mut *self.0.lock();
        (totals.send)(Event::Progress(totals.launches, String::new()));
        (totals.send)(Event::Finished);
    }
}
