//! Measurements that a device takes of itself, such as its power or its performance counters.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::DeviceError;

/// Metrics that are sampled together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MetricGroup {
    /// What users write after `--metrics`.
    pub name: String,
    /// Where its values come from, in one line.
    pub description: String,
    /// Whether the values come from a model and not from hardware.
    pub simulated: bool,
    /// The metrics, in the order of a [`Sample`]'s values.
    pub metrics: Vec<Metric>,
}

impl MetricGroup {
    /// A group that real hardware measures.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        metrics: Vec<Metric>,
    ) -> Self {
        Self { name: name.into(), description: description.into(), simulated: false, metrics }
    }
}

/// One quantity.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metric {
    /// The metric's name, which is unique in its group.
    pub name: String,
    /// The unit, such as `W` or `%`. It is empty for a plain number.
    pub unit: String,
    /// How its samples combine.
    pub kind: MetricKind,
    /// Whether its values are [`MetricValue::Float`], and not whole numbers.
    pub is_float: bool,
}

impl Metric {
    /// Describes a quantity.
    pub fn new(
        name: impl Into<String>,
        unit: impl Into<String>,
        kind: MetricKind,
        is_float: bool,
    ) -> Self {
        Self { name: name.into(), unit: unit.into(), kind, is_float }
    }
}

/// How the samples of a metric combine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MetricKind {
    /// The amount of something that happened during the sample. Samples add up.
    Count,
    /// A state or a rate. Samples are averaged.
    Level,
}

/// One measurement.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum MetricValue {
    /// A whole number.
    Integer(u64),
    /// A floating-point number.
    Float(f64),
}

/// A group's values for one span of the host's clock.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// When the span began.
    pub start: Instant,
    /// When the span ended. For a reading of a single moment, it equals `start`.
    pub end: Instant,
    /// One value for each metric, or `None` where the metric could not be measured.
    pub values: Vec<Option<MetricValue>>,
}

impl Sample {
    /// Describes a span.
    pub fn new(start: Instant, end: Instant, values: Vec<Option<MetricValue>>) -> Self {
        Self { start, end, values }
    }
}

/// A running measurement of one metric group. Dropping the stream ends the measurement.
pub trait MetricStream: Send {
    /// Appends the samples since the last call, oldest first, and returns how many others the
    /// device has lost meanwhile. It is called about once a period, and does not wait.
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError>;
}
