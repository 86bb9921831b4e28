//! Records what devices do and what their metrics read, on one clock.
//!
//! The backend layer in `layer` puts events around each queue's work, and does nothing else on the
//! caller's thread. The thread in `collector` turns those events into spans, reads the metrics, and
//! adds both to a [`Log`]. Logs can be merged, so a worker sends its log to its parent after each
//! job. The table of kernels and the trace are both made from logs.

mod clock;
mod collector;
mod layer;
mod log;
mod queues;
mod sampler;
mod table;
#[cfg(test)]
mod tests;
mod thinning;
mod trace;

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use coincide_core::backend::layer::Layered;
use coincide_core::backend::{Backend, MetricGroup};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use clock::now;
pub(crate) use log::CaseSpan;
pub use log::Log;
pub use table::KernelTable;

use crate::Target;
use collector::Collector;
use layer::RecordingLayer;

/// The name that stands for a device's first metric group.
pub const DEFAULT_GROUP: &str = "default";
/// The shortest and the longest sampling period.
pub const PERIODS: [Duration; 2] = [Duration::from_micros(100), Duration::from_secs(60)];

/// The log of each backend, by its name.
type Logs = IndexMap<String, Log>;

/// What to record.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    /// A group's name, and how often to sample it.
    pub metrics: Option<(String, Duration)>,
    /// Whether to keep spans for a trace. The table alone needs only the events around launches.
    pub traces: bool,
}

/// The group with this `name`, or the first group for `default`.
pub fn find_group<'a>(groups: &'a [MetricGroup], name: &str) -> Option<&'a MetricGroup> {
    groups.iter().find(|group| name == DEFAULT_GROUP || group.name == name)
}

/// Gathers what devices do, for a table of their kernels and for a trace. Clones share it.
#[derive(Clone)]
pub struct Recorder(Arc<Shared>);

struct Shared {
    plan: Plan,
    logs: Mutex<Logs>,
    collectors: Mutex<Vec<Weak<Collector>>>,
}

impl Default for Recorder {
    /// One that times work, and samples no metrics.
    fn default() -> Self {
        Self::planned(Plan { metrics: None, traces: true })
    }
}

impl Recorder {
    /// A recorder that also samples this metric group on the devices that have it. The name
    /// `default` picks each device's first group. The `period` is kept between 0.1 ms and a minute.
    pub fn with_metrics(group: &str, period: Duration) -> Self {
        let metrics = Some((group.to_owned(), period.clamp(PERIODS[0], PERIODS[1])));
        Self::planned(Plan { metrics, traces: true })
    }

    /// Like [`Recorder::with_metrics`], for the table alone. It costs a GPU far less, since it times only
    /// some launches of a short kernel that runs often. Its trace is empty.
    pub fn for_table(group: &str, period: Duration) -> Self {
        Self::planned(Plan { traces: false, ..Self::with_metrics(group, period).plan().clone() })
    }

    /// Each device's table of kernels, for people to read. It waits for the work that is enqueued.
    pub fn table(&self) -> String {
        Vec::from_iter(self.tables().iter().map(KernelTable::to_string)).join("\n\n")
    }

    /// Writes Chrome trace JSON, which holds the tables too. It waits for the work that is enqueued.
    pub fn write_trace(&self, out: impl Write) -> io::Result<()> {
        let tables = self.tables();
        trace::write(&lock(&self.0.logs), &tables, out)
    }

    #[doc(hidden)]
    pub fn planned(plan: Plan) -> Self {
        Self(Arc::new(Shared { plan, logs: Mutex::default(), collectors: Mutex::default() }))
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.0.plan
    }

    #[doc(hidden)]
    pub fn tables(&self) -> Vec<KernelTable> {
        self.catch_up();
        let logs = lock(&self.0.logs);
        let used = logs.iter().filter(|(_, log)| !log.is_empty());
        used.map(|(backend, log)| KernelTable::of(backend, log)).collect()
    }

    /// All that has been recorded since the last call.
    pub(crate) fn take(&self) -> Logs {
        self.catch_up();
        std::mem::take(&mut lock(&self.0.logs))
    }

    /// Backends are shown in the order in which they are first added.
    #[doc(hidden)]
    pub fn add(&self, backend: &str, log: Log) {
        lock(&self.0.logs).entry(backend.to_owned()).or_default().absorb(log);
    }

    fn catch_up(&self) {
        let open = Vec::from_iter(lock(&self.0.collectors).iter().filter_map(Weak::upgrade));
        open.iter().for_each(|collector| collector.catch_up());
    }

    fn wrap(&self, name: &str, inner: Box<dyn Backend>) -> Box<dyn Backend> {
        let collector = Arc::new(Collector::new(name, inner, self.clone()));
        let mut known = lock(&self.0.collectors);
        known.retain(|known| known.strong_count() > 0);
        known.push(Arc::downgrade(&collector));
        Box::new(Layered(RecordingLayer::new(collector)))
    }
}

impl Target {
    /// The same device, with its work shown to `recorder`. To see slices, call this before
    /// [`Target::sliced`].
    pub fn recorded(&self, recorder: &Recorder) -> Self {
        let (name, recorder) = (self.name().to_owned(), recorder.clone());
        self.layered(move |inner| recorder.wrap(&name, inner))
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
