//! What a plug-in says of the things that it measures.

use std::ffi::c_char;

/// How the samples of a metric combine.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideMetricKind {
    /// What has happened during the sample. Samples add up.
    Count = 1,
    /// A state or a rate. Samples are averaged.
    Level = 2,
}

/// The type of a metric's value.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoincideValueType {
    /// There is none, because it could not be measured. Never give 0 in its place.
    Missing = 0,
    /// A whole number, in `integer`.
    Integer = 1,
    /// Any other, in `real`. One that is not finite counts as missing.
    Real = 2,
}

/// One quantity. Since version 1.1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideMetric {
    /// The size of this struct.
    pub struct_size: usize,
    /// Not empty, and unique in its group.
    pub name: *const c_char,
    /// Such as `W` or `%`; empty for a plain number.
    pub unit: *const c_char,
    /// A `CoincideMetricKind`.
    pub kind: u32,
    /// The `CoincideValueType` of those of its values that are not missing.
    pub value_type: u32,
}

/// Metrics that are sampled together. Since version 1.1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideMetricGroup {
    /// The size of this struct.
    pub struct_size: usize,
    /// What users write after `--metrics`: not empty, not `default`, and unique on its device.
    pub name: *const c_char,
    /// Where its values come from, in one line.
    pub description: *const c_char,
    /// Not zero if a model gives the values, and no hardware.
    pub is_simulated: u32,
    /// In the order of a sample's values; at least one.
    pub metrics: *const CoincideMetric,
    /// The length of `metrics`.
    pub metric_count: usize,
}

/// One measurement. Since version 1.1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideValue {
    /// The size of this struct.
    pub struct_size: usize,
    /// A `CoincideValueType`: that of its metric, or missing.
    pub value_type: u32,
    /// A whole number.
    pub integer: u64,
    /// Any other.
    pub real: f64,
}

/// A group's values for one span of time. Since version 1.1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CoincideSample {
    /// The size of this struct.
    pub struct_size: usize,
    /// When the span began, in nanoseconds of the host's `CLOCK_MONOTONIC`.
    pub start: u64,
    /// When it ended, which is while its stream was open; `start` for a reading of one moment.
    pub end: u64,
    /// One for each metric of the group.
    pub values: *const CoincideValue,
    /// The length of `values`.
    pub value_count: usize,
}
