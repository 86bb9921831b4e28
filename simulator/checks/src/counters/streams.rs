//! Handing each launch's counts to whoever has asked for them.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use coincide_core::backend::{DeviceError, MetricStream, Sample};

use super::Counters;

/// A stream keeps so many launches that have not been read, and drops later ones.
const CAPACITY: usize = 1 << 16;

#[derive(Default)]
struct Unread {
    samples: Vec<Sample>,
    dropped: u64,
}

/// The open streams of one simulator.
#[derive(Default)]
pub struct Streams(Mutex<Vec<Weak<Mutex<Unread>>>>);

struct Stream(Arc<Mutex<Unread>>);

impl Streams {
    /// Opens one more.
    pub fn open(&self) -> Box<dyn MetricStream> {
        let unread = Arc::default();
        lock(&self.0).push(Arc::downgrade(&unread));
        Box::new(Stream(unread))
    }

    /// Whether any stream is open.
    pub fn are_open(&self) -> bool {
        let mut streams = lock(&self.0);
        streams.retain(|stream| stream.strong_count() > 0);
        !streams.is_empty()
    }

    /// The observer for a launch, if any stream is open.
    pub(crate) fn counters(&self) -> Option<Counters> {
        self.are_open().then(Counters::default)
    }

    /// Hands over the counts of a launch that ends now.
    pub(crate) fn publish(&self, start: Instant, counters: Counters) {
        let sample = Sample::new(start, Instant::now(), counters.values());
        for stream in lock(&self.0).iter().filter_map(Weak::upgrade) {
            let mut unread = lock(&stream);
            if unread.samples.len() < CAPACITY {
                unread.samples.push(sample.clone());
            } else {
                unread.dropped += 1;
            }
        }
    }
}

impl MetricStream for Stream {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError> {
        let mut unread = lock(&self.0);
        samples.append(&mut unread.samples);
        Ok(mem::take(&mut unread.dropped))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
