//! Finding devices, with each driver asked in a worker of its own.

use std::thread;

use coincide_core::backend::{FoundDevice, Unavailable};

use super::WorkerOptions;
use super::process::{Patience, Worker};
use super::protocol::{Reply, Request};
use crate::{Found, Registry, Stop};

pub struct Discovery {
    pub found: Found,
    /// Those of the missing backends that are there, and crash or are refused.
    pub broken: Vec<String>,
    /// For each target, the worker that has listed it, unless another target has that.
    pub workers: Vec<Option<Worker>>,
}

/// As [`Registry::find`].
pub fn find(
    registry: &Registry,
    names: &[String],
    terms: &WorkerOptions,
) -> Result<Discovery, Stop> {
    let asked = registry.expand(names)?;
    let answers: Vec<_> = thread::scope(|scope| {
        let threads = Vec::from_iter(asked.iter().map(|name| scope.spawn(|| list(name, terms))));
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    let (mut found, mut broken, mut workers) = (Found::default(), Vec::new(), Vec::new());
    for (name, answer) in asked.iter().zip(answers) {
        let (devices, worker) = answer?;
        if devices.as_ref().is_err_and(|why| why.is_bad_input || worker.is_none()) {
            broken.push(name.clone());
        }
        found.add(registry, name, devices, names)?;
        let mut worker = worker.into_iter();
        workers.resize_with(found.targets.len(), || worker.next());
    }
    Ok(Discovery { found: found.with_a_device_for_each(names)?, broken, workers })
}

/// The devices, and the worker that has listed them unless it was lost in that.
type Listing = (Result<Vec<FoundDevice>, Unavailable>, Option<Worker>);

fn list(name: &str, terms: &WorkerOptions) -> Result<Listing, Stop> {
    let mut worker = terms.start_worker().map_err(Stop::Failed)?;
    let patience = Patience::Total(terms.to_start_or_end());
    Ok(match worker.ask(&Request::Find(name.to_owned()), patience, &terms.halt) {
        Ok(Reply::Found(found)) => {
            (found.map(|devices| devices.into_iter().map(Into::into).collect()), Some(worker))
        }
        other => {
            let reason = format!("while it listed its devices, {}", super::loss_in(other).cause);
            (Err(Unavailable::new(reason, "mend or remove its driver")), None)
        }
    })
}
