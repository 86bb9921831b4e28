//! Finding devices, with each driver asked in a worker of its own.

use std::thread;

use coincide_core::backend::{FoundDevice, Unavailable};

use super::WorkerOptions;
use super::process::{TimeLimit, Worker};
use super::protocol::{Reply, Request};
use crate::{Found, Registry, Stop};

pub struct Discovery {
    pub found: Found,
    /// The missing backends that are installed, but crash or are refused.
    pub broken: Vec<String>,
    /// For each target, the worker that listed it. If a worker listed several, only the first gets
    /// it.
    pub workers: Vec<Option<Worker>>,
}

/// Does what [`Registry::find`] does, but loads no driver in this process.
pub fn find(
    registry: &Registry,
    names: &[String],
    options: &WorkerOptions,
) -> Result<Discovery, Stop> {
    let asked = registry.expand(names)?;
    let answers: Vec<_> = thread::scope(|scope| {
        let threads = Vec::from_iter(asked.iter().map(|name| scope.spawn(|| list(name, options))));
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

/// A driver's devices, and the worker that listed them unless it failed while doing so.
type Listing = (Result<Vec<FoundDevice>, Unavailable>, Option<Worker>);

fn list(name: &str, options: &WorkerOptions) -> Result<Listing, Stop> {
    let mut worker = options.start_worker().map_err(|error| Stop::Failed(error.to_string()))?;
    let time_limit = TimeLimit::Total(options.start_or_end_limit());
    Ok(match worker.ask(&Request::Find(name.to_owned()), time_limit, &options.halt) {
        Ok(Reply::Found(found)) => {
            (found.map(|devices| devices.into_iter().map(Into::into).collect()), Some(worker))
        }
        other => {
            let reason = format!("while it listed its devices, {}", super::failure_in(other).cause);
            (Err(Unavailable::new(reason, "mend or remove its driver")), None)
        }
    })
}
