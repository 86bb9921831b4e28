//! The CPU time and the memory of this process, which is where a CPU device does its work.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use coincide_core::backend::MetricKind::{Count, Level};
use coincide_core::backend::{DeviceError, Metric, MetricGroup, MetricStream, MetricValue, Sample};
use rustix::time::{ClockId, clock_gettime};

pub const NAME: &str = "process";

pub fn group() -> MetricGroup {
    let metrics = vec![
        Metric::new("cpu_time", "ms", Count, true),
        Metric::new("cores", "", Level, true),
        Metric::new("resident_memory", "MiB", Level, true),
    ];
    MetricGroup::new(NAME, "the CPU time and memory of the process that drives the device", metrics)
}

pub struct Stream {
    /// When the last sample ended, and the CPU time until then.
    last: (Instant, Duration),
    /// Kept open, so that a sample costs one read.
    memory: Option<File>,
}

impl Stream {
    pub fn open() -> Self {
        Self { memory: File::open("/proc/self/statm").ok(), last: (Instant::now(), cpu_time()) }
    }

    fn resident_bytes(&self) -> Option<usize> {
        let mut text = [0; 256];
        let len = self.memory.as_ref()?.read_at(&mut text, 0).ok()?;
        let pages: usize = str::from_utf8(&text[..len]).ok()?.split(' ').nth(1)?.parse().ok()?;
        pages.checked_mul(rustix::param::page_size())
    }
}

impl MetricStream for Stream {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError> {
        let (end, total) = (Instant::now(), cpu_time());
        let (start, before) = std::mem::replace(&mut self.last, (end, total));
        let used = total.saturating_sub(before);
        let values = [
            Some(used.as_secs_f64() * 1e3),
            (end > start).then(|| used.div_duration_f64(end - start)),
            self.resident_bytes().map(|bytes| bytes as f64 / f64::from(1 << 20)),
        ];
        samples.push(Sample::new(start, end, values.map(|one| one.map(MetricValue::Float)).into()));
        Ok(0)
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
