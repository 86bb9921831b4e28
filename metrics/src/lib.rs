//! The metric groups of a device: its backend's own, and those that the host can measure of it. This
//! crate is a part of coincide's workings, and has no stable interface.

mod process;

use std::time::Duration;

use coincide_core::backend::{Backend, DeviceError, MetricGroup, MetricStream};

/// Every group, the one that `default` stands for first. There is always one.
pub fn groups(backend: &dyn Backend) -> Vec<MetricGroup> {
    let mut groups = backend.metric_groups();
    if groups.iter().all(|group| group.name != process::NAME) {
        groups.push(process::group());
    }
    groups
}

/// Starts to measure the one of [`groups`] that has this name.
pub fn open(
    backend: &dyn Backend,
    group: &str,
    period: Duration,
) -> Result<Box<dyn MetricStream>, DeviceError> {
    if group == process::NAME && backend.metric_groups().iter().all(|own| own.name != group) {
        return Ok(Box::new(process::Stream::open()));
    }
    backend.open_metrics(group, period)
}
