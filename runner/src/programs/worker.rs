//! The process that simulates the devices of one process of a program.
//!
//! It is this same program, started again. Its standard input is a socket to the process that it
//! serves, and it writes each [`Event`](coincide_frontend::Event) to standard output as a line of
//! JSON.

use std::fs::File;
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
use coincide_sim::direct::capture::Interceptor;
use rustix::process::{Signal, set_parent_process_death_signal};
use signal_hook::consts::SIGTERM;
use signal_hook::iterator::Signals;

use super::Options;
use super::launches::{Launches, Offload, Recorder};
use crate::{Registry, Stop};

/// In a worker, this variable holds the [`Options`], and the number and the command line of its process.
const OPTIONS_VARIABLE: &str = "COINCIDE_RUN_WORKER";
/// A variable of the environment is limited in size, and a case should stay short.
const MAX_COMMAND_CHARACTERS: usize = 1000;

/// Starts the worker for the `process` at the other end of `socket`.
pub(super) fn start(
    socket: UnixStream,
    options: &Options,
    (number, process): (usize, &str),
) -> io::Result<Child> {
    let order = (options, number, String::from_iter(process.chars().take(MAX_COMMAND_CHARACTERS)));
    // The file may have been replaced since, by a build that the program itself runs.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("coincide").env(OPTIONS_VARIABLE, serde_json::to_string(&order)?);
    // Ctrl-C must not reach it, since it has work to finish then.
    command.process_group(0).stdin(OwnedFd::from(socket)).stdout(Stdio::piped()).spawn()
}

/// Whether this process has been started as such a worker.
pub fn is_worker() -> bool {
    env::var_os(OPTIONS_VARIABLE).is_some()
}

fn failed(error: io::Error) -> Stop {
    Stop::Failed(format!("the simulator's process has failed: {error}"))
}

/// Serves one process until it has ended and its work is checked. `SIGTERM` cuts the checking short.
pub fn serve(registry: &Registry) -> Result<(), Stop> {
    let (options, number, command): (Options, usize, String) =
        serde_json::from_str(&env::var(OPTIONS_VARIABLE).unwrap_or_default())
            .map_err(|error| failed(error.into()))?;
    let outlet = connect().map_err(failed)?;
    let device = options.real_device.as_ref().map(|_| {
        let printed = Arc::new(divert_output().map_err(failed)?);
        Ok::<_, Stop>((registry.find(&[&options.backend])?.targets.swap_remove(0), printed))
    });
    let (device, device_name) = (device.transpose()?, options.device()?.1.name);
    let recorder = options.recording.clone().map(|recording| {
        Arc::new(Recorder::new(
            (recording, options.kernels.as_deref()),
            (number, command),
            (device_name, device.is_some()),
            outlet.clone(),
        ))
    });
    let (is_intercepted, shared) =
        (recorder.is_some() || device.is_some(), (recorder.clone(), outlet.clone()));
    let interceptor = move || -> Box<dyn Interceptor> {
        let ((recorder, outlet), device) = (shared.clone(), device.clone());
        Box::new(Launches::new(
            recorder,
            device.map(|(target, printed)| Offload::new(target, printed)),
            outlet,
        ))
    };
    let settings = Settings {
        profile: options.profile()?,
        devices: options.devices,
        schedule: options.seed.map_or(Schedule::Forward, Schedule::Seeded),
        kernels: options.kernels,
        tells_kernels_apart: options.tells_kernels_apart,
        interceptor: is_intercepted.then(|| Arc::new(interceptor) as _),
    };
    serve_with(settings, &outlet).map_err(failed)?;
    recorder.inspect(|recorder| recorder.finish());
    Ok(())
}

/// Ties this process's life to the run's, and returns the way to talk to that.
fn connect() -> io::Result<Outlet> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // A thread of the program would otherwise wait for ever for the one that has panicked.
    let describe = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        describe(panic);
        process::exit(101);
    }));
    let mut signals = Signals::new([SIGTERM])?;
    thread::spawn(move || signals.forever().for_each(|_| coincide_sim::direct::interrupt()));
    let mut run = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    Ok(Outlet::new(move |event| {
        let line = serde_json::to_string(&event).map_err(io::Error::from);
        if line.and_then(|line| run.write_all((line + "\n").as_bytes())).is_err() {
            // The run has ended, and nobody is left to tell.
            process::exit(1);
        }
    }))
}

/// Sends standard output to a file, since a driver puts there what kernels print. Returns the file, for reading.
fn divert_output() -> io::Result<File> {
    let file = tempfile::NamedTempFile::new()?;
    rustix::stdio::dup2_stdout(&file)?;
    file.reopen()
}

fn serve_with(settings: Settings, outlet: &Outlet) -> io::Result<()> {
    let process = Arc::new(Process::greet(io::stdin().as_fd().try_clone_to_owned()?.into())?);
    let opencl = OpenCl::new(process.clone(), settings.clone(), outlet.clone());
    let cuda = Cuda::new(process.clone(), settings, outlet.clone());
    coincide_frontend::serve(&process, (&opencl, &cuda), outlet)
}
