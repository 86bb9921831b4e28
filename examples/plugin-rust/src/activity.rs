//! The accelerator's metric group. Each read is one sample, of what has happened since the last.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use coincide_core::backend::MetricKind::{Count, Level};
use coincide_core::backend::{DeviceError, Metric, MetricGroup, MetricStream, MetricValue, Sample};

use crate::memory::Memory;

pub const NAME: &str = "activity";

pub fn group() -> MetricGroup {
    let metrics = vec![
        Metric::new("groups", "", Count, false),
        Metric::new("barrier_waits", "", Count, false),
        Metric::new("memory_used", "B", Level, false),
    ];
    MetricGroup::new(NAME, "what the accelerator's processor and allocator count", metrics)
}

/// What the processor has done since the device was opened.
#[derive(Default)]
pub struct Totals {
    groups: AtomicU64,
    barrier_waits: AtomicU64,
}

impl Totals {
    pub fn add_group(&self, barrier_waits: u64) {
        self.groups.fetch_add(1, Relaxed);
        self.barrier_waits.fetch_add(barrier_waits, Relaxed);
    }

    fn now(&self) -> (Instant, [u64; 2]) {
        (Instant::now(), [self.groups.load(Relaxed), self.barrier_waits.load(Relaxed)])
    }
}

pub struct Stream {
    totals: Arc<Totals>,
    memory: Memory,
    last: (Instant, [u64; 2]),
}

impl Stream {
    pub fn open(totals: Arc<Totals>, memory: Memory) -> Self {
        Self { last: totals.now(), totals, memory }
    }
}

impl MetricStream for Stream {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError> {
        let (start, before) = mem::replace(&mut self.last, self.totals.now());
        let (end, after) = self.last;
        let values = [after[0] - before[0], after[1] - before[1], self.memory.used() as u64];
        let values = values.map(|value| Some(MetricValue::Integer(value)));
        samples.push(Sample::new(start, end, values.into()));
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::c_void;

    use super::*;
    use crate::grid::{Processor, WorkItem, wait_for_group};

    unsafe extern "C" fn two_barriers(item: *const WorkItem<'_>, _: *const *const c_void) {
        // SAFETY: the processor passes a work-item that outlives the call.
        (0..2).for_each(|_| wait_for_group(unsafe { &*item }));
    }

    #[test]
    fn a_sample_has_what_has_happened_since_the_last() {
        let (mut processor, memory, mut samples) =
            (Processor::default(), Memory::default(), vec![]);
        let mut stream = Stream::open(processor.totals.clone(), memory.clone());
        let _block = memory.allocate(100).unwrap();
        // SAFETY: the kernel takes no argument.
        unsafe { processor.run(two_barriers, &[], [3, 1, 1], [4, 1, 1]) }.unwrap();
        for expected in [[3, 3 * 4 * 2, 100], [0, 0, 100]] {
            stream.read(&mut samples).unwrap();
            assert_eq!(samples.remove(0).values, expected.map(MetricValue::Integer).map(Some));
        }
    }
}
