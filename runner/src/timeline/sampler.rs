//! Reads a metric group, and attributes each sample to the kernel that was running at its midpoint.
//!
//! A kernel's times are known only once it has ended, and a sample only once the device hands it
//! over. Either can come first, so both are queued until they can be matched.

use std::collections::VecDeque;

use coincide_core::backend::{MetricGroup, MetricStream, MetricValue, Sample};

use super::clock::at;
use super::log::{Log, Reading};
use super::queues::KernelInterval;

/// The most samples that wait for their kernels, and kernels for their samples.
pub const MAX_WAITING: usize = 1 << 18;

pub struct Sampler {
    /// `None` once it has failed.
    stream: Option<Box<dyn MetricStream>>,
    group: MetricGroup,
    samples: VecDeque<Reading>,
    runs: VecDeque<KernelInterval>,
}

impl Sampler {
    pub fn new(stream: Box<dyn MetricStream>, group: &MetricGroup) -> Self {
        let (samples, runs) = Default::default();
        Self { stream: Some(stream), group: group.clone(), samples, runs }
    }

    pub fn read(&mut self, log: &mut Log) {
        let (Some(stream), mut samples) = (&mut self.stream, Vec::new()) else { return };
        match stream.read(&mut samples) {
            Ok(lost) => log.drop_samples(lost),
            Err(error) => {
                log.warn(format!("the metrics `{}` stopped early: {error}", self.group.name));
                self.stream = None;
            }
        }
        for Sample { start, end, mut values, .. } in samples {
            if self.samples.len() == MAX_WAITING {
                log.drop_samples(1);
                continue;
            }
            values.resize(self.group.metrics.len(), None);
            for value in &mut values {
                value.take_if(|value| matches!(value, MetricValue::Float(x) if !x.is_finite()));
            }
            let reading = Reading { start: at(start), end: at(end.max(start)), values };
            log.samples.push(reading.clone());
            self.samples.push_back(reading);
        }
    }

    /// Matches samples to kernels. Together with earlier calls, `runs` must include every kernel
    /// that started before `known_until`.
    pub fn attribute(&mut self, runs: Vec<KernelInterval>, known_until: u64, log: &mut Log) {
        self.runs.extend(runs);
        let ripe = self.samples.iter().take_while(|sample| sample.midpoint() < known_until).count();
        let mut samples = Vec::from_iter(self.samples.drain(..ripe).map(|one| (one, false)));
        samples.sort_by_key(|(sample, _)| sample.midpoint());
        if let Some(latest) = samples.last().map(|(sample, _)| sample.midpoint()) {
            // Where kernels overlap, the one that started last gets the sample, so none counts twice.
            self.runs.make_contiguous().sort_by_key(|run| run.start);
            for run in self.runs.iter().rev() {
                let first = samples.partition_point(|(sample, _)| sample.midpoint() < run.start);
                let within =
                    samples[first..].iter_mut().take_while(|(one, _)| one.midpoint() <= run.end);
                for (sample, is_taken) in within.filter(|(_, is_taken)| !is_taken) {
                    log.tally(&run.kernel).add_sample(&sample.values);
                    *is_taken = true;
                }
            }
            self.runs.retain(|run| run.end >= latest);
        }
        self.runs.drain(..self.runs.len().saturating_sub(MAX_WAITING));
    }
}
