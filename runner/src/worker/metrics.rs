//! Lists the metric groups of devices. A device must be opened for this, so it is done in a worker.

use std::thread;

use coincide_core::backend::MetricGroup;

use super::process::TimeLimit;
use super::protocol::{Reply, Request};
use super::{StartError, WorkerOptions, failure_in};
use crate::results::WorkerFailure;
use crate::{Stop, Target};

/// Why the metric groups of a device are not known.
#[derive(Debug, thiserror::Error)]
pub enum MetricsError {
    /// No worker could be started to ask the device.
    #[error(transparent)]
    Start(#[from] StartError),
    /// The worker could not find or open the device.
    #[error(transparent)]
    Device(#[from] Stop),
    /// The worker crashed or hung.
    #[error("while it listed its metrics, {}", .0.cause)]
    Worker(Box<WorkerFailure>),
}

/// For each of `targets`, its groups, or why they are not known.
pub fn metric_groups(
    targets: &[&Target],
    options: &WorkerOptions,
) -> Vec<Result<Vec<MetricGroup>, MetricsError>> {
    let list = |target: &Target| {
        let request = Request::MetricGroups(target.name().to_owned());
        let time_limit = TimeLimit::Total(options.start_or_end_limit());
        match options.start_worker()?.ask(&request, time_limit, &options.halt) {
            Ok(Reply::MetricGroups(groups)) => Ok(groups?),
            other => Err(MetricsError::Worker(failure_in(other))),
        }
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter(targets.iter().map(|target| scope.spawn(|| list(target))));
        let joined = threads.into_iter().map(|thread| thread.join());
        joined.map(|list| list.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
