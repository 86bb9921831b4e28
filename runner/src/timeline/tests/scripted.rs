//! The scalar engine, with the metrics and the events that a test dictates.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use coincide_core::backend::layer::{Layer, Layered};
use coincide_core::backend::{
    Backend, CheckedLaunch, DeviceError, Event, Handle, Metric, MetricGroup, MetricKind,
    MetricStream, MetricValue, Sample,
};
use coincide_core::device::{Device, Launch, Queue};
use coincide_core::program::{Program, Source};
use coincide_core::twin::Twin;
use coincide_scalar::Scalar;

use crate::timeline::{Recorder, lock};

type Reply<T> = Result<T, DeviceError>;
/// Those of `hits` and `power`.
type Values = (u64, Option<f64>);

#[derive(Default)]
pub struct Script {
    /// One for each stream that was opened.
    pub periods: Mutex<Vec<Duration>>,
    pub closed: AtomicU64,
    pub reads: AtomicU64,
    pub unread: Mutex<Vec<Sample>>,
    pub lost: AtomicU64,
    pub failure: Mutex<Option<DeviceError>>,
    /// While it is set, events are [`Tick`]s, which fire only once one is waited for.
    pub is_held: AtomicBool,
    pub events: AtomicU64,
    during_launch: Mutex<Vec<Values>>,
}

pub struct Rig {
    pub script: Arc<Script>,
    pub recorder: Recorder,
    device: Device,
}

impl Rig {
    pub fn new(period: Duration) -> Self {
        let (script, recorder) =
            (Arc::<Script>::default(), Recorder::with_metrics("default", period));
        let backend = Box::new(Layered(Scripted(Scalar::default(), script.clone())));
        Self { script, device: Device::new(recorder.wrap("rig", backend)), recorder }
    }

    pub fn queue(&self) -> Queue {
        self.device.queue().unwrap()
    }

    /// Runs a kernel of this name, during which the source takes these samples.
    pub fn launch(&self, queue: &Queue, name: &str, samples: &[Values]) {
        *lock(&self.script.during_launch) = samples.to_vec();
        let program = Program::new(vec![Source::from_twins(vec![Twin::new(name, |_: u32| {})])]);
        let kernel = self.device.compile(&program).unwrap().kernel(name).unwrap();
        queue.launch(&kernel, Launch::new([1; 3], [1; 3], coincide_core::args![0_u32])).unwrap();
    }
}

pub fn group() -> MetricGroup {
    let hits = Metric::new("hits", "", MetricKind::Count, false);
    MetricGroup::new("own", "", vec![hits, Metric::new("power", "W", MetricKind::Level, true)])
}

pub fn sample(time: Instant, (hits, power): Values) -> Sample {
    Sample::new(time, time, vec![Some(MetricValue::Integer(hits)), power.map(MetricValue::Float)])
}

struct Scripted(Scalar, Arc<Script>);

impl Layer for Scripted {
    fn inner(&self) -> &dyn Backend {
        &self.0
    }

    fn metric_groups(&self) -> Vec<MetricGroup> {
        vec![group()]
    }

    fn open_metrics(&self, _: &str, period: Duration) -> Reply<Box<dyn MetricStream>> {
        lock(&self.1.failure).clone().map_or(Ok(()), Err)?;
        lock(&self.1.periods).push(period);
        Ok(Box::new(Stream(self.1.clone())))
    }

    fn record(&self, queue: &Handle) -> Reply<Arc<dyn Event>> {
        if !self.1.is_held.load(SeqCst) {
            return self.0.record(queue);
        }
        Ok(Arc::new(Tick(Duration::from_secs(self.1.events.fetch_add(1, SeqCst)), self.1.clone())))
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Reply<()> {
        let (values, time) = (lock(&self.1.during_launch).clone(), Instant::now());
        lock(&self.1.unread).extend(values.into_iter().map(|values| sample(time, values)));
        self.0.launch(queue, launch)
    }
}

pub struct Stream(pub Arc<Script>);

impl MetricStream for Stream {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Reply<u64> {
        self.0.reads.fetch_add(1, SeqCst);
        lock(&self.0.failure).clone().map_or(Ok(()), Err)?;
        samples.append(&mut lock(&self.0.unread));
        Ok(self.0.lost.swap(0, SeqCst))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.0.closed.fetch_add(1, SeqCst);
    }
}

/// An event at this time of the device's clock.
pub struct Tick(pub Duration, pub Arc<Script>);

impl Event for Tick {
    fn wait(&self) -> Reply<()> {
        self.1.is_held.store(false, SeqCst);
        Ok(())
    }

    fn has_fired(&self) -> Reply<bool> {
        Ok(!self.1.is_held.load(SeqCst))
    }

    fn since(&self, earlier: &dyn Event) -> Reply<Duration> {
        Ok(self.0.saturating_sub(earlier.get::<Self>()?.0))
    }
}
