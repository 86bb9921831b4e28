//! The thread that reads one device's events and metrics, from its first queue to its last.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use coincide_core::backend::{Backend, DeviceKind, Graph, MetricGroup};

use super::clock::now;
use super::log::{Log, QueueId};
use super::queues::{Entry, Queues};
use super::sampler::Sampler;
use super::thinning::Thinning;
use super::{Recorder, find_group, lock};

/// Events that have fired are let go of this often, whatever the period.
const TICK: Duration = Duration::from_millis(10);

pub struct Collector {
    name: String,
    recorder: Recorder,
    /// The one that the plan names, if the device has it.
    group: OnceLock<Option<MetricGroup>>,
    /// Enqueueing shares only this and `thinning` with the thread, which holds them for a moment.
    inbox: Mutex<Inbox>,
    /// On a GPU that is not traced.
    thinning: Option<Mutex<Thinning>>,
    life: Mutex<Life>,
    state: Mutex<State>,
    backend: Box<dyn Backend>,
}

#[derive(Default)]
struct Inbox {
    entries: Vec<(QueueId, Entry)>,
    /// The calls into the backend that have not returned, with their starts.
    calls: Vec<(QueueId, u64)>,
}

#[derive(Default)]
struct Life {
    queues: usize,
    /// It ends when the sender is dropped.
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

#[derive(Default)]
struct State {
    queues: Queues,
    sampler: Option<Sampler>,
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    /// Takes the work that has ended.
    Events,
    /// Reads the metrics too.
    Samples,
    /// First waits for all work.
    Everything,
}

impl Collector {
    pub fn new(name: &str, backend: Box<dyn Backend>, recorder: Recorder) -> Self {
        let (group, inbox, life, state) = Default::default();
        let is_thinned = backend.info().kind == DeviceKind::Gpu && !recorder.plan().traces;
        let thinning = is_thinned.then(Mutex::default);
        Self { name: name.to_owned(), recorder, group, inbox, thinning, life, state, backend }
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    pub fn traces(&self) -> bool {
        self.recorder.plan().traces
    }

    /// Whether this launch of `kernel` is to be timed.
    pub fn times(&self, kernel: &str) -> bool {
        self.thinning.as_ref().is_none_or(|thinning| lock(thinning).picks(kernel))
    }

    /// Whether none of the launches of `graph` is to be timed, so that it can run whole.
    pub fn leaves_untimed(&self, graph: &Graph) -> bool {
        let kernels = graph.launches().map(|launch| launch.name);
        self.thinning.as_ref().is_some_and(|thinning| lock(thinning).skips_all(kernels))
    }

    pub fn add_queue(self: &Arc<Self>) {
        let mut life = lock(&self.life);
        life.queues += 1;
        if life.queues > 1 {
            return;
        }
        let (mut log, collector, (stop, stopped)) = (Log::default(), self.clone(), mpsc::channel());
        // It is opened here, and not by the thread, so that it misses no launch.
        let period = self.open_metrics(&mut log);
        let thread = thread::Builder::new().name("collector".into());
        match thread.spawn(move || collector.run(period, &stopped)) {
            Ok(thread) => life.thread = Some((stop, thread)),
            Err(error) => log.warn(format!("the collector's thread did not start: {error}")),
        }
        self.publish(log);
    }

    /// The last one waits for the device's work, since its times would be lost otherwise.
    pub fn remove_queue(&self, queue: QueueId) {
        self.post(queue, Some(Entry::Closed));
        let mut life = lock(&self.life);
        life.queues -= 1;
        if life.queues > 0 {
            return;
        }
        if let Some((stop, thread)) = life.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
        self.catch_up();
        *lock(&self.state) = State::default();
    }

    /// Holds back the samples from now on, until the queue's next [`Collector::post`]. Returns the time.
    pub fn begin_call(&self, queue: QueueId) -> u64 {
        let mut inbox = lock(&self.inbox);
        let time = now();
        inbox.calls.push((queue, time));
        time
    }

    pub fn post(&self, queue: QueueId, entry: Option<Entry>) {
        let mut inbox = lock(&self.inbox);
        inbox.calls.retain(|(caller, _)| *caller != queue);
        inbox.entries.extend(entry.map(|entry| (queue, entry)));
    }

    /// Waits for all work so far, and gives it to the recorder.
    pub fn catch_up(&self) {
        self.collect(Round::Everything);
    }

    /// Returns how often to read them, if there are any.
    fn open_metrics(&self, log: &mut Log) -> Option<Duration> {
        let (name, period) = self.recorder.plan().metrics.as_ref()?;
        let find = || find_group(&coincide_metrics::groups(self.backend()), name).cloned();
        let group = self.group.get_or_init(find).as_ref()?;
        match coincide_metrics::open(self.backend(), &group.name, *period) {
            Ok(stream) => lock(&self.state).sampler = Some(Sampler::new(stream, group)),
            Err(error) => log.warn(format!("the metrics `{}` did not start: {error}", group.name)),
        }
        // A model gives a sample for each launch, so a long period would only overfill its buffer.
        Some(if group.simulated { TICK.min(*period) } else { *period })
    }

    fn run(&self, period: Option<Duration>, stopped: &Receiver<()>) {
        let period = period.unwrap_or(TICK);
        let mut due = Instant::now() + period;
        let pause = |due: Instant| due.duration_since(Instant::now()).min(TICK);
        while stopped.recv_timeout(pause(due)) == Err(RecvTimeoutError::Timeout) {
            let time = Instant::now();
            if time < due {
                self.collect(Round::Events);
                continue;
            }
            // Periods that were missed are not made up for.
            due = if time < due + period { due + period } else { time + period };
            self.collect(Round::Samples);
        }
    }

    fn collect(&self, round: Round) {
        let (mut state, mut log) = (lock(&self.state), Log::default());
        let State { queues, sampler } = &mut *state;
        let (entries, unposted) = {
            let mut inbox = lock(&self.inbox);
            let earliest = inbox.calls.iter().map(|(_, start)| *start).min();
            (std::mem::take(&mut inbox.entries), earliest.unwrap_or_else(now))
        };
        let runs = queues.advance(entries, round == Round::Everything, &mut log);
        self.thinning.iter().for_each(|thinning| lock(thinning).learn(&runs));
        if let Some(sampler) = sampler {
            if round != Round::Events {
                sampler.read(&mut log);
            }
            // Work that ran while this round waited for it lies after `unposted`.
            let idle_until = lock(&self.inbox).idle_until();
            let known_until = idle_until.unwrap_or(unposted).min(queues.pending_since());
            sampler.attribute(runs, known_until, &mut log);
        }
        self.publish(log);
    }

    fn publish(&self, mut log: Log) {
        if !self.traces() {
            log.spans.clear();
            log.samples.clear();
        }
        if !log.is_empty() {
            log.group = self.group.get().cloned().flatten();
            self.recorder.add(&self.name, log);
        }
    }
}

impl Inbox {
    /// The time, if nothing has been enqueued since the entries were last taken.
    fn idle_until(&self) -> Option<u64> {
        (self.entries.is_empty() && self.calls.is_empty()).then(now)
    }
}
