//! Runs a whole program, for `coincide run`.
//!
//! The program loads coincide's libraries in place of NVIDIA's, and as its only OpenCL driver. Each of its processes that calls them
//! gets a worker process, which simulates its devices and sends back what it finds.

mod launches;
mod processes;
mod recording;
mod results;
mod supervisor;
mod toolkit;
mod worker;

use std::ffi::OsString;
use std::time::Duration;

use coincide_core::backend::DeviceInfo;
use coincide_sim::PROFILES;
use serde::{Deserialize, Serialize};

pub use coincide_frontend::MAX_DEVICES;
pub use launches::Recording;
pub use processes::quote;
pub use supervisor::run;
pub use toolkit::own_toolkit;
pub use worker::{is_worker, serve};

use crate::case::Waiver;
use crate::results::Outcome;
use crate::simulation::Simulation;
use crate::worker::Cancellation;
use crate::{Stop, profiles};

/// How each process of a program is simulated.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Options {
    /// The backend as the user has named it, such as `sim:warp32`.
    pub backend: String,
    /// The properties of that backend's device, unless it is the simulator.
    pub real_device: Option<DeviceInfo>,
    /// Where the launches are recorded, if they are.
    pub recording: Option<Recording>,
    /// The checks and the threads.
    pub simulation: Simulation,
    /// How many devices each process sees.
    pub devices: usize,
    /// The seed of the order in which threads run, if that is not the forward order.
    pub seed: Option<u64>,
    /// A pattern for the kernels that are recorded and whose findings count, if that does not hold for all.
    pub kernels: Option<String>,
    /// Under how many schedules each launch runs.
    pub schedules: u32,
    /// The project's waivers. A worker needs to know only whether any depends on names.
    #[serde(skip)]
    pub waivers: Vec<Waiver>,
    /// Whether any of them does.
    pub tells_kernels_apart: bool,
}

/// A program to run.
pub struct Job<'a> {
    /// The program and its arguments.
    pub command: &'a [OsString],
    /// How it is simulated.
    pub options: &'a Options,
    /// The time limit for all of it.
    pub timeout: Option<Duration>,
    /// Stops it when it is raised.
    pub halt: Cancellation,
    /// Is told now and then how far it has come.
    pub on_progress: &'a dyn Fn(&Totals),
}

/// What all processes have done together.
#[derive(Debug, Clone, Default)]
pub struct Totals {
    /// Their launches.
    pub launches: u64,
    /// Those of them that are in the recording.
    pub recorded: u64,
    /// Their findings, without the notes.
    pub findings: usize,
    /// The kernel that was launched last.
    pub kernel: String,
}

/// What has come of a program.
pub struct Ended {
    /// One for each process that has used a device, and one for the program itself if that has failed.
    pub outcomes: Vec<Outcome>,
    /// What they have done together.
    pub totals: Totals,
    /// The program's own exit code, unless a signal has ended it.
    pub exit_code: Option<i32>,
    /// Says which tool a process has needed in vain.
    pub missing_tool: Option<String>,
    /// How many processes the program has left running, which were then killed.
    pub leftovers: usize,
}

impl Options {
    /// The simulator's profile that a `backend` names, if it names the simulator.
    pub fn selector_of(backend: &str) -> Option<&str> {
        let (driver, selector) = backend.split_once(':').unwrap_or((backend, PROFILES[0].0));
        (driver == "sim").then_some(selector)
    }

    fn selector(&self) -> &str {
        Self::selector_of(&self.backend).unwrap_or(PROFILES[0].0)
    }

    /// What the program is told about its devices.
    fn profile(&self) -> Result<coincide_sim::Profile, Stop> {
        let mut profile =
            profiles::load(self.selector(), self.simulation).map_err(|why| {
                match why.is_bad_input {
                    true => Stop::BadInput(why.to_string()),
                    false => Stop::Unavailable(why.to_string()),
                }
            })?;
        (profile.counts_coverage, profile.further_schedules) =
            (self.simulation.counts_coverage, self.schedules - 1);
        if let Some(device) = &self.real_device {
            profile.name.clone_from(&device.name);
            profile.max_group_size = profile.max_group_size.min(device.max_group_size[0]);
            profile.local_memory = profile.local_memory.min(device.local_memory);
            (profile.f64, profile.i64, profile.denormals) =
                (device.f64, !device.lacks_int64, device.denormals);
            // A program sizes a cooperative launch by this number.
            profile.multiprocessors =
                device.cooperative_launches.then_some(device.compute_units.clamp(1, 256));
        }
        Ok(profile)
    }

    /// The full name of the backend, and its device.
    pub fn device(&self) -> Result<(String, DeviceInfo), Stop> {
        Ok(match &self.real_device {
            Some(device) => (self.backend.clone(), device.clone()),
            None => (format!("sim:{}", self.selector()), self.profile()?.describe_hardware()),
        })
    }

    /// The command-line options that select this, each after a space.
    fn words(&self) -> String {
        let backend =
            (self.backend != "sim").then(|| format!(" -b {}", processes::quote([&self.backend])));
        let devices = (self.devices != 1).then(|| format!(" --devices {}", self.devices));
        let seed = self.seed.map(|seed| format!(" --seed {seed}"));
        let kernels = self
            .kernels
            .as_ref()
            .map(|kernels| format!(" --kernel {}", processes::quote([kernels])));
        [
            backend,
            devices,
            seed,
            kernels,
            (self.schedules > 1).then(|| format!(" --schedules {}", self.schedules)),
        ]
        .into_iter()
        .flatten()
        .chain([self.simulation.options()])
        .collect()
    }
}
