//! The backend layer that puts events around a queue's work. It runs on the caller's thread, so it
//! never waits and leaves all calculation to the collector.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use coincide_core::backend::layer::Layer;
use coincide_core::backend::{
    Backend, CheckedLaunch, DeviceError, DeviceKind, Download, Event, Graph, Handle, HostMemory,
    Upload,
};
use coincide_core::device::View;

use super::clock::{Stamp, now};
use super::collector::Collector;
use super::lock;
use super::log::{QueueId, Work};
use super::queues::{Entry, WorkTimes};

type DeviceResult<T> = Result<T, DeviceError>;

pub struct RecordingLayer {
    collector: Arc<Collector>,
    /// Serialises the calls into a simulator, so that each sample lies in one span. A simulator is
    /// timed by the host, because querying its events would count as waiting for them and so hide
    /// races between queues.
    turns: Option<Mutex<()>>,
}

struct Queue {
    inner: Handle,
    id: QueueId,
    /// The end of its latest work, if that was timed.
    latest: Mutex<Option<Stamp>>,
    collector: Arc<Collector>,
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.collector.remove_queue(self.id);
    }
}

impl RecordingLayer {
    pub fn new(collector: Arc<Collector>) -> Self {
        let is_simulator = collector.backend().info().kind == DeviceKind::Simulator;
        Self { collector, turns: is_simulator.then(Mutex::default) }
    }

    /// Has `call` enqueue `work`. Whatever goes wrong with the timing, the caller gets its result.
    fn time<T>(
        &self,
        queue: &Handle,
        (name, work): (&str, Work),
        call: impl FnOnce(&Handle) -> DeviceResult<T>,
    ) -> DeviceResult<T> {
        let queue: &Queue = queue.get()?;
        let mut latest = lock(&queue.latest);
        let previous = latest.take();
        if !self.collector.traces() && !matches!(work, Work::Launch(_)) {
            return call(&queue.inner);
        }
        let _turn = self.turns.as_ref().map(lock);
        if self.turns.is_some() {
            // Earlier work that was not timed must not fall into this span.
            self.inner().flush(&queue.inner)?;
        }
        let called = self.collector.begin_call(queue.id);
        let timed = if self.turns.is_some() {
            call(&queue.inner).map(|result| {
                let has_run = self.inner().flush(&queue.inner).is_ok();
                (result, if has_run { WorkTimes::Host(now()) } else { WorkTimes::Skipped })
            })
        } else if !self.collector.times(name) {
            call(&queue.inner).map(|result| (result, WorkTimes::Skipped))
        } else {
            // While the queue is busy, this work starts as the last one ends, which saves an event.
            let running = previous.filter(|end| end.event.has_fired() == Ok(false));
            let start = running.map_or_else(|| self.stamp(queue), Ok);
            call(&queue.inner).map(|result| {
                let both = start.and_then(|start| Ok([start, self.stamp(queue)?]));
                *latest = both.as_ref().ok().map(|[_, end]| end.clone());
                (result, WorkTimes::Device(both))
            })
        };
        let (result, entry) = match timed {
            Ok((result, timing)) => {
                (Ok(result), Some(Entry::Work { name: name.to_owned(), work, called, timing }))
            }
            Err(error) => (Err(error), None),
        };
        self.collector.post(queue.id, entry);
        result
    }

    fn stamp(&self, queue: &Queue) -> DeviceResult<Stamp> {
        let asked = now();
        Ok(Stamp { event: self.inner().record(&queue.inner)?, asked })
    }
}

impl Layer for RecordingLayer {
    fn inner(&self) -> &dyn Backend {
        self.collector.backend()
    }

    fn inner_queue<'a>(&self, queue: &'a Handle) -> &'a Handle {
        queue.get::<Queue>().map_or(queue, |own| &own.inner)
    }

    fn passes_graph(&self, queue: &Handle, graph: &Graph) -> bool {
        let may_pass =
            |_: &&Queue| self.inner().info().graphs && self.collector.leaves_untimed(graph);
        let Some(queue) = queue.get::<Queue>().ok().filter(may_pass) else { return false };
        let mut latest = lock(&queue.latest);
        *latest = None;
        for launch in graph.launches() {
            let (name, work, called) = (
                launch.name.to_owned(),
                Work::Launch((&launch).into()),
                self.collector.begin_call(queue.id),
            );
            self.collector.post(
                queue.id,
                Some(Entry::Work { name, work, called, timing: WorkTimes::Skipped }),
            );
        }
        true
    }

    fn passes_strided_copies(&self) -> bool {
        !self.collector.traces()
    }

    fn create_queue(&self) -> DeviceResult<Handle> {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let inner = self.inner().create_queue()?;
        let id = (process::id(), CREATED.fetch_add(1, Ordering::Relaxed));
        self.collector.add_queue();
        let (latest, collector) = (Mutex::default(), self.collector.clone());
        Ok(Handle::new(Queue { inner, id, latest, collector }))
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> DeviceResult<Upload> {
        let work = (to.name(), Work::Upload(to.len()));
        self.time(queue, work, |queue| self.inner().upload(queue, from, offset, to))
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        to: Box<dyn HostMemory>,
        offset: usize,
    ) -> DeviceResult<Download> {
        let work = (from.name(), Work::Download(from.len()));
        self.time(queue, work, |queue| self.inner().download(queue, from, to, offset))
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> DeviceResult<()> {
        let work = (to.name(), Work::Copy(to.len()));
        self.time(queue, work, |queue| self.inner().copy(queue, from, to))
    }

    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> DeviceResult<()> {
        let work = (view.name(), Work::Fill(view.len()));
        self.time(queue, work, |queue| self.inner().fill(queue, view, byte))
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> DeviceResult<()> {
        self.time(queue, ("wait", Work::Wait), |queue| self.inner().wait(queue, event))
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> DeviceResult<()> {
        let work = (launch.name, Work::Launch(launch.into()));
        self.time(queue, work, |queue| self.inner().launch(queue, launch))
    }

    fn set_stage(&self, queue: &Handle, stage: Option<&str>) -> DeviceResult<()> {
        let queue: &Queue = queue.get()?;
        if self.collector.traces() {
            let _in_order = lock(&queue.latest);
            self.collector.post(queue.id, Some(Entry::Stage(stage.map(str::to_owned))));
        }
        self.inner().set_stage(&queue.inner, stage)
    }
}
