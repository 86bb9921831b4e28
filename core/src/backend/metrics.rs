//! What a device measures of itself.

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
    /// Whether a model gives the values, and no hardware.
    pub simulated: bool,
    /// In the order of a [`Sample`]'s values.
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
    /// Unique in its group.
    pub name: String,
    /// Such as `W` or `%`; empty for a plain number.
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
    /// What has happened during the sample. Samples add up.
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
    /// Any other.
    Float(f64),
}

/// A group's values for one span of the host's clock.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// When the span began.
    pub start: Instant,
    /// When it ended; `start` for a reading of one moment.
    pub end: Instant,
    /// One for each metric; `None` where it could not be measured.
    pub values: Vec<Option<MetricValue>>,
}

impl Sample {
    /// Describes a span.
    pub fn new(start: Instant, end: Instant, values: Vec<Option<MetricValue>>) -> Self {
        Self { start, end, values }
    }
}

/// A group that is being measured, until this is dropped.
pub trait MetricStream: Send {
    /// Appends the samples since the last call, oldest first, and returns how many others the
    /// device has lost meanwhile. It is called about once a period, and does not wait.
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError>;
}
