//! Listing devices' metric groups, for which each must be opened, and so needs a worker.

use std::thread;

use coincide_core::backend::MetricGroup;

use super::process::Patience;
use super::protocol::{Reply, Request};
use super::{WorkerOptions, loss_in};
use crate::Target;

/// For each of `targets`, its groups, or why they are not known.
pub fn metric_groups(
    targets: &[&Target],
    terms: &WorkerOptions,
) -> Vec<Result<Vec<MetricGroup>, String>> {
    let list = |target: &Target| {
        let request = Request::MetricGroups(target.name().to_owned());
        let patience = Patience::Total(terms.to_start_or_end());
        match terms.start_worker()?.ask(&request, patience, &terms.halt) {
            Ok(Reply::MetricGroups(groups)) => groups,
            other => Err(format!("while it listed its metrics, {}", loss_in(other).cause)),
        }
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter(targets.iter().map(|target| scope.spawn(|| list(target))));
        let joined = threads.into_iter().map(|thread| thread.join());
        joined.map(|list| list.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
