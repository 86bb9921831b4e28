//! The engine's memory, and how a launch's views become Rust slices without `unsafe`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use coincide_core::backend::{Arg, CheckedLaunch, DeviceError, HeapMemory, HostMemory};
use coincide_core::device::View;
use coincide_core::twin::{Access, TwinArg};

/// One allocation.
pub struct Memory(Mutex<HeapMemory>);

impl Memory {
    pub fn new(bytes: usize) -> Result<Self, DeviceError> {
        Ok(Self(Mutex::new(HeapMemory::zeroed(bytes)?)))
    }
}

fn lock(view: &View) -> Result<MutexGuard<'_, HeapMemory>, DeviceError> {
    let memory = view.allocation().get::<Memory>()?;
    // Any bytes are valid contents, whatever a panic interrupted.
    Ok(memory.0.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Lends the bytes of `view` to `action`.
pub fn with_bytes<T>(view: &View, action: impl FnOnce(&mut [u8]) -> T) -> Result<T, DeviceError> {
    Ok(action(&mut lock(view)?.bytes_mut()[view.range()]))
}

/// A buffer argument.
struct Request<'a> {
    position: usize,
    view: &'a View,
    writes: bool,
}

/// Lends every argument of `launch` to `action`. Views may overlap only if both are just read.
pub fn with_args<T>(
    launch: &CheckedLaunch<'_>,
    parameters: &[Access],
    action: impl FnOnce(Vec<TwinArg<'_>>) -> T,
) -> Result<T, DeviceError> {
    // Ordered by address, so that concurrent launches take their locks in one order.
    let mut by_allocation = BTreeMap::<usize, Vec<Request<'_>>>::new();
    for (position, (arg, access)) in launch.args.iter().zip(parameters).enumerate() {
        if let Arg::Buffer(view) = arg
            && !view.is_empty()
        {
            let request = Request { position, view, writes: *access == Access::Write };
            by_allocation.entry(view.allocation().id()).or_default().push(request);
        }
    }
    let mut locked = Vec::new();
    for mut requests in by_allocation.into_values() {
        refuse_aliased_writes(launch.name, &requests)?;
        requests.sort_by_key(|request| request.view.range().start);
        locked.push((lock(requests[0].view)?, requests));
    }

    let mut args: Vec<TwinArg<'_>> = (launch.args.iter().zip(parameters))
        .map(|(arg, access)| match (arg, access) {
            (Arg::Value(bytes), _) => TwinArg::Shared(bytes),
            (_, Access::Write) => TwinArg::Exclusive(&mut []),
            _ => TwinArg::Shared(&[]),
        })
        .collect();
    for (memory, requests) in &mut locked {
        lend(memory.bytes_mut(), requests, &mut args);
    }
    Ok(action(args))
}

fn refuse_aliased_writes(kernel: &str, requests: &[Request<'_>]) -> Result<(), DeviceError> {
    for written in requests.iter().filter(|request| request.writes) {
        let mut others = requests.iter().filter(|other| other.position != written.position);
        if let Some(other) = others.find(|other| other.view.overlaps(written.view)) {
            return Err(DeviceError::Driver(format!(
                "`{kernel}` writes `{}`, which overlaps its argument `{}`",
                written.view.name(),
                other.view.name()
            )));
        }
    }
    Ok(())
}

/// Cuts `memory` at each written view; the read views lie in the pieces between.
fn lend<'a>(mut memory: &'a mut [u8], sorted: &[Request<'_>], args: &mut [TwinArg<'a>]) {
    let mut start = 0;
    for run in sorted.chunk_by(|a, b| !a.writes && !b.writes) {
        let end = run.iter().fold(start, |end, request| end.max(request.view.range().end));
        let piece;
        (piece, memory) = memory.split_at_mut(end - start);
        let within = |request: &Request<'_>| -> Range<usize> {
            request.view.range().start - start..request.view.range().end - start
        };
        if run[0].writes {
            args[run[0].position] = TwinArg::Exclusive(&mut piece[within(&run[0])]);
        } else {
            let piece = &*piece;
            for request in run {
                args[request.position] = TwinArg::Shared(&piece[within(request)]);
            }
        }
        start = end;
    }
}
