//! The process that simulates the devices of one process of a program.
//!
//! It is this same program, started again. Its standard input is a socket to the process that it
//! serves, and it writes each [`Event`](coincide_frontend::Event) to standard output as a line of
//! JSON.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::sync::Arc;
use std::{env, panic, thread};

use coincide_client::Process;
use coincide_core::backend::Schedule;
use coincide_frontend::{Outlet, Settings};
use coincide_frontend_cuda::Cuda;
use coincide_frontend_opencl::OpenCl;
use rustix::process::{Signal, set_parent_process_death_signal};
use signal_hook::consts::SIGTERM;
use signal_hook::iterator::Signals;

use super::Options;
use crate::Stop;

/// In a worker, this variable holds the [`Options`].
const OPTIONS_VARIABLE: &str = "COINCIDE_RUN_WORKER";

/// Starts the worker for the process at the other end of `socket`.
pub(super) fn start(socket: UnixStream, options: &Options) -> io::Result<Child> {
    // The file may have been replaced since, by a build that the program itself runs.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("coincide").env(OPTIONS_VARIABLE, serde_json::to_string(options)?);
    // Ctrl-C must not reach it, since it has work to finish then.
    command.process_group(0).stdin(OwnedFd::from(socket)).stdout(Stdio::piped()).spawn()
}

/// Whether this process has been started as such a worker.
pub fn is_worker() -> bool {
    env::var_os(OPTIONS_VARIABLE).is_some()
}

/// Serves one process until it has ended and its work is checked. `SIGTERM` cuts the checking short.
pub fn serve() -> Result<(), Stop> {
    let failed =
        |error: io::Error| Stop::Failed(format!("the simulator's process has failed: {error}"));
    let options: Options = serde_json::from_str(&env::var(OPTIONS_VARIABLE).unwrap_or_default())
        .map_err(|error| failed(error.into()))?;
    let schedule = options.seed.map_or(Schedule::Forward, Schedule::Seeded);
    let settings = Settings {
        profile: options.profile()?,
        devices: options.devices,
        schedule,
        kernels: options.kernels,
        tells_kernels_apart: options.tells_kernels_apart,
    };
    serve_with(settings).map_err(failed)
}

fn serve_with(settings: Settings) -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // A thread of the program would otherwise wait for ever for the one that has panicked.
    let describe = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        describe(panic);
        process::exit(101);
    }));
    let mut signals = Signals::new([SIGTERM])?;
    thread::spawn(move || signals.forever().for_each(|_| coincide_sim::direct::interrupt()));
    let process = Arc::new(Process::greet(io::stdin().as_fd().try_clone_to_owned()?.into())?);
    let outlet = Outlet::new(|event| {
        let line = serde_json::to_string(&event).map_err(io::Error::from);
        if line.and_then(|line| writeln!(io::stdout(), "{line}")).is_err() {
            // The run has ended, and nobody is left to tell.
            process::exit(1);
        }
    });
    let opencl = OpenCl::new(process.clone(), settings.clone(), outlet.clone());
    coincide_frontend::serve(
        &process,
        (&opencl, &Cuda::new(process.clone(), settings, outlet.clone())),
        &outlet,
    )
}
