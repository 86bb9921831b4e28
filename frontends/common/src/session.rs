//! Serves one process: a thread for each of its threads, and then the work that it has left behind.

use std::sync::Arc;
use std::{io, thread};

use coincide_client::{Process, Request, Thread};
use coincide_core::backend::Schedule;
use coincide_sim::Profile;
use coincide_sim::direct::Gpu;
use coincide_sim::direct::capture::Interceptor;

use crate::Outlet;

/// Decoding and checking a kernel recurse, as deep as its code nests.
const STACK_BYTES: usize = 16 << 20;

/// The most devices that a program can be given.
pub const MAX_DEVICES: usize = 16;

/// How a process is run.
#[derive(Clone)]
pub struct Settings {
    /// The hardware of each device, with the checks and the threads.
    pub profile: Profile,
    /// How many devices there are, from 1 to [`MAX_DEVICES`].
    pub devices: usize,
    /// The order of each launch's threads.
    pub schedule: Schedule,
    /// A pattern for the kernels whose findings are reported, if not all are.
    pub kernels: Option<String>,
    /// Whether a fault of one line is reported for each kernel and variable, as some waivers need.
    pub tells_kernels_apart: bool,
    /// Makes what takes the launches of one front end, if they are recorded or run on another device.
    pub interceptor: Option<Arc<dyn Fn() -> Box<dyn Interceptor> + Send + Sync>>,
}

impl Settings {
    /// The devices of one front end.
    pub fn gpu<J>(&self) -> Gpu<J> {
        Gpu::new(self.profile.clone(), self.interceptor.as_ref().map(|make| make()))
    }
}

/// One family of APIs, on simulated devices of its own.
pub trait FrontEnd: Sync {
    /// What it keeps for each thread of the program.
    type Own: Send;

    /// That of the thread with this `number`.
    fn new_thread(number: usize) -> Self::Own;

    /// Carries out a `request` and answers it. Returns false, and does neither, if it is another front end's.
    fn handle(&self, thread: (&mut Thread, &mut Self::Own), request: Request) -> bool;

    /// Runs the work that the process has left behind, and reports what is found only at its end.
    fn finish(&self, thread: (&mut Thread, &mut Self::Own));
}

/// Serves `process` until it has ended and all its work is checked. The `last` front end must take every request
/// that the `first` does not.
pub fn serve<First: FrontEnd, Last: FrontEnd>(
    process: &Process,
    (first, last): (&First, &Last),
    outlet: &Outlet,
) -> io::Result<()> {
    let mut ended = thread::scope(|scope| {
        let mut served = Vec::new();
        for (number, mut remote) in process.threads().enumerate() {
            let serve = move || {
                let mut own = (First::new_thread(number), Last::new_thread(number));
                while let Ok(Some(request)) = remote.receive() {
                    if !first.handle((&mut remote, &mut own.0), request) {
                        last.handle((&mut remote, &mut own.1), request);
                    }
                }
                (remote, own)
            };
            served.push(thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, serve)?);
        }
        let ended = served.into_iter().map(|thread| thread.join());
        ended.collect::<Result<Vec<_>, _>>().map_err(|_| io::Error::other("a thread has panicked"))
    })?;
    if let Some((remote, own)) = ended.first_mut() {
        first.finish((remote, &mut own.0));
        last.finish((remote, &mut own.1));
    }
    outlet.finish();
    Ok(())
}
