//! Serves one process: a thread for each of its threads, and then the work that it has left behind.

use std::sync::Arc;
use std::{io, thread};

use coincide_client::Process;
use parking_lot::{Condvar, Mutex};

use crate::api;
use crate::findings::{Event, Reporter};
use crate::host::calls::Calls;
use crate::model::{Model, Settings};
use crate::thread::{Caller, Session, ThreadState};

/// Decoding and checking a kernel recurse, as deep as its code nests.
const STACK_BYTES: usize = 16 << 20;

/// Serves `process` until it has ended and all its work is checked. `send` is told what is found.
pub fn serve(
    process: Process,
    settings: Settings,
    send: impl FnMut(Event) + Send + 'static,
) -> io::Result<()> {
    let chosen = (settings.profile.checks, settings.kernels.as_deref());
    let mut reporter = Reporter::new(Calls::new(process.id()), chosen, Box::new(send));
    reporter.tells_kernels_apart = settings.tells_kernels_apart;
    let model = Mutex::new(Model::new(settings, reporter));
    let session =
        Arc::new(Session { process, model, changed: Condvar::new(), entries: api::entries() });
    let mut served = Vec::new();
    for (number, mut remote) in session.process.threads().enumerate() {
        let session = session.clone();
        served.push(thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let mut own = ThreadState::new(number);
            while let Ok(Some(request)) = remote.receive() {
                Caller::new(&session, &mut remote, &mut own).handle(request);
            }
            (remote, own)
        })?);
    }
    let ended = served
        .into_iter()
        .map(|thread| thread.join().map_err(|_| io::Error::other("a thread has panicked")));
    match ended.collect::<io::Result<Vec<_>>>()?.first_mut() {
        Some((remote, own)) => Caller::new(&session, remote, own).finish(),
        None => session.model.lock().reporter.finish(),
    }
    Ok(())
}
