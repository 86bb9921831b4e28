//! The metric groups of a device: its backend's own, and those that the host can measure of it. This
//! crate is a part of coincide's workings, and has no stable interface.

use std::time::Duration;

use coincide_core::backend::{Backend, DeviceError, MetricGroup, MetricStream};

/// Every group, the one that `default` stands for first.
pub fn groups(backend: &dyn Backend) -> Vec<MetricGroup> {
    backend.metric_groups()
}

/// Starts to measure the one of [`groups`] that has this name.
pub fn open(
    backend: &dyn Backend,
    group: &str,
    period: Duration,
) -> Result<Box<dyn MetricStream>, DeviceError> {
    backend.open_metrics(group, period)
}
