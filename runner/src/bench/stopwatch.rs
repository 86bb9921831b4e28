//! A backend layer that can be switched on to time each kernel with events.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use coincide_core::Error;
use coincide_core::backend::layer::{Layer, Layered};
use coincide_core::backend::{Backend, CheckedLaunch, DeviceError, Event, Graph, Handle};
use indexmap::IndexMap;

use crate::{Stop, Target};

type Laps = Vec<(String, [Arc<dyn Event>; 2])>;

/// The events around each timed launch, or `None` while timing is off.
#[derive(Clone, Default)]
pub struct Stopwatch(Arc<Mutex<Option<Laps>>>);

impl Stopwatch {
    pub fn attach(&self, target: &Target) -> Target {
        let stopwatch = self.clone();
        target.layered(move |inner| {
            Box::new(Layered(StopwatchLayer { inner, stopwatch: stopwatch.clone() }))
        })
    }

    /// The seconds that each kernel takes in `work`, over all of its launches.
    pub fn time(
        &self,
        work: impl FnOnce() -> Result<(), Stop>,
    ) -> Result<IndexMap<String, f64>, Stop> {
        *self.laps() = Some(Vec::new());
        let (ended, laps) = (work(), self.laps().take());
        let mut seconds = IndexMap::new();
        for (kernel, [start, end]) in ended.and(Ok(laps.unwrap_or_default()))? {
            let time = end.wait().and_then(|()| end.since(&*start));
            *seconds.entry(kernel).or_default() +=
                time.map_err(|error| super::failed(Error::from(error)))?.as_secs_f64();
        }
        Ok(seconds)
    }

    fn laps(&self) -> MutexGuard<'_, Option<Laps>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct StopwatchLayer {
    inner: Box<dyn Backend>,
    stopwatch: Stopwatch,
}

impl Layer for StopwatchLayer {
    fn inner(&self) -> &dyn Backend {
        &*self.inner
    }

    fn passes_graph(&self, _: &Handle, _: &Graph) -> bool {
        self.stopwatch.laps().is_none()
    }

    fn passes_strided_copies(&self) -> bool {
        true
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        if self.stopwatch.laps().is_none() {
            return self.inner.launch(queue, launch);
        }
        let start = self.inner.record(queue)?;
        self.inner.launch(queue, launch)?;
        let lap = (launch.name.to_owned(), [start, self.inner.record(queue)?]);
        self.stopwatch.laps().get_or_insert_default().push(lap);
        Ok(())
    }
}
