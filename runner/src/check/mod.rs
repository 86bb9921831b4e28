//! Runs one case on one backend, and judges the result.

mod argument_kind;
mod chain;
#[cfg(feature = "sim")]
mod coverage;
mod execution;
#[cfg(any(test, feature = "faulty"))]
pub mod faulty;
mod filing;
mod kernel;
mod memory_need;
mod padding;
mod queues;
mod recorded;
mod runtime;
pub(crate) mod source_lines;
mod source_runner;
#[cfg(test)]
mod tests;
mod unoptimised;
pub mod unrun;
mod upload;

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use coincide_core::backend::{DeviceInfo, DeviceKind, Schedule};
use coincide_core::chain::RunOptions;
use coincide_core::table::Table;
use serde::{Deserialize, Serialize};

pub(crate) use chain::stop;
pub use chain::{IsolatedStage, Outputs, first_mismatch};
pub use execution::{Execution, blame};
pub use kernel::{PeerOutputs, RecordError, stored_answer};
pub use memory_need::require_room;

use crate::Target;
use crate::case::chain::Need;
use crate::case::{Case, Waiver};
use crate::results::{Outcome, Schedules};
use crate::sharing::Sharing;
use crate::simulation::Simulation;
use crate::timeline::Plan;

/// The bytes that uninitialised memory is filled with. Both are huge as `f32` and as `i32`, and
/// their signs differ. So a value that is never written, or is only added to, cannot be right with
/// both.
pub const POISONS: [u8; 2] = [0xcd, 0x7b];

/// The poison and the schedule of the first run, which later runs are compared with.
pub const FORWARD: (u8, Schedule) = (POISONS[0], Schedule::Forward);

type Watch<'a> = dyn FnMut((usize, &str), &[Table]) + 'a;

/// One case on one backend, with everything that is needed to run it again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// The name of the case.
    pub case: String,
    /// The name of the backend, such as `cuda:0`.
    pub backend: String,
    /// How often to run the whole chain, or all launches.
    pub repeat: u32,
    /// A block size that overrides the one in a chain's case.
    pub group_size: Option<u32>,
    /// Whether a large case runs on a simulator.
    pub large: bool,
    /// The schedules that a simulator runs the case under, if a check needs them. With a count of
    /// 1, it leaves out the unoptimised build.
    pub schedules: Schedules,
    /// Whether all the schedules run even if no check needs them, because the user asked for them.
    pub forces_schedules: bool,
    /// The checks and the host threads. The code that opens the target passes them to a simulator.
    pub simulation: Simulation,
    /// How launches are sliced. The code that opens the target applies this.
    pub sharing: Sharing,
    /// What to record. The code that opens the target applies this too, inside the slicing.
    pub recording: Option<Plan>,
    /// If the case is to be timed, for about how long.
    pub timed_for: Option<Duration>,
    /// The only one of a user's sources to run.
    pub source: Option<PathBuf>,
    /// The waivers of the whole project.
    pub waivers: Vec<Waiver>,
    /// What the other backends of the run have given, where outputs must agree.
    pub peers: Vec<PeerOutputs>,
    /// Stages of a chain that run on another device. A worker is sent their names.
    #[serde(skip)]
    pub placed: Vec<(String, Target)>,
}

impl Job {
    /// A job with the default options.
    pub fn new(case: &str, target: &Target) -> Self {
        let (case, backend) = (case.to_owned(), target.name().to_owned());
        Self {
            case,
            backend,
            repeat: 1,
            group_size: None,
            large: false,
            schedules: Schedules::default(),
            forces_schedules: false,
            simulation: Simulation::default(),
            sharing: Sharing::default(),
            recording: None,
            timed_for: None,
            source: None,
            waivers: Vec::new(),
            peers: Vec::new(),
            placed: Vec::new(),
        }
    }

    /// Why `case` cannot run on a device, if it cannot.
    pub fn skip_reason(&self, case: &Case, device: &DeviceInfo) -> Option<String> {
        let obstacle = match case {
            Case::Runtime(case) => case.obstacle(device),
            Case::Kernel(case) => case.sources_for(device).err().map(|reason| reason.to_string()),
            Case::Chain(case)
                if case.definition.needs.contains(&Need::Denormals) && !device.denormals =>
            {
                return Some(
                    "the case needs denormals, and the device flushes them to zero".into(),
                );
            }
            Case::Chain(case) => {
                let (size, most) =
                    (self.group_size.or(case.definition.group_size), device.max_group_size[0]);
                let too_small = size
                    .or(Some(RunOptions::GROUP_SIZES[0]))
                    .filter(|&size| size > most)
                    .map(|size| {
                        format!(
                            "the case needs groups of {size}, and the device has at most {most}"
                        )
                    });
                let obstacle = device.source_for(&case.chain.program()).err();
                obstacle.map(|error| error.to_string()).or(too_small)
            }
        };
        let is_slow = device.kind == DeviceKind::Simulator
            || self.timed_for.is_some() && device.kind != DeviceKind::Gpu;
        let is_left_out = case.is_large() && is_slow && !self.large && !case.location().is_named;
        let is_too_rigid =
            self.sharing.slice.is_some() && !device.slices_any_kernel && !case.is_sliceable();
        let why = "the kernels cannot be sliced here, since they would see only a slice's group ids; the simulator can";
        obstacle
            .or(is_too_rigid.then(|| why.into()))
            .or(is_left_out.then(|| "the case is large; name it in full, or add --large".into()))
    }

    /// The schedules that a simulator really runs.
    fn schedules_to_run(&self) -> Schedules {
        let runs_all = self.forces_schedules || self.simulation.checks.need_schedules();
        Schedules { count: if runs_all { self.schedules.count } else { 1 }, ..self.schedules }
    }

    /// Runs the job in this process, and judges it.
    pub fn run(&self, case: &Case, target: &Target) -> Outcome {
        self.run_watched(case, target, &mut |_, _| {})
    }

    /// Does the same as [`Job::run`], and passes `watch` the position, the name and the products of
    /// each stage that has run in isolation.
    pub fn run_watched(&self, case: &Case, target: &Target, watch: &mut Watch<'_>) -> Outcome {
        if case.recorded().is_some() && self.schedules.count > 1 {
            // Recording it has tried the other schedules, and has marked what follows them.
            let schedules = Schedules { count: 1, ..self.schedules };
            let outcome = Self { schedules, ..self.clone() }.run_watched(case, target, watch);
            return Outcome { replay: self.replay(), ..outcome };
        }
        let (start, mut outcome) = (Instant::now(), self.outcome());
        outcome.schedules = is_simulator(target).then_some(self.schedules_to_run());
        outcome.reason = self.skip_reason(case, target.info());
        if outcome.reason.is_none() {
            outcome.project_waivers.clone_from(&self.waivers);
            let ended = match case {
                Case::Chain(case) => self.judge_chain(case, target, &mut outcome, watch),
                Case::Runtime(case) => self.judge_runtime(case.probe, target, &mut outcome),
                Case::Kernel(case) => self.judge_kernels(case, target, &mut outcome),
            };
            outcome.conclude(ended.and_then(|()| outcome.require_unoptimised_build()));
            source_lines::Texts::new(Some(case)).add_lines(outcome.all_findings_mut());
            outcome.project_waivers.clear();
            #[cfg(feature = "sim")]
            if self.simulation.counts_coverage {
                outcome.coverage = self.coverage(case, target);
            }
        }
        outcome.seconds = start.elapsed().as_secs_f64();
        outcome
    }

    /// The outcome of this job before it has run, which is a skip.
    pub fn outcome(&self) -> Outcome {
        Outcome {
            case: self.case.clone(),
            backend: self.backend.clone(),
            placed_on: self.placed.iter().map(|(_, target)| target.name().to_owned()).collect(),
            checks_off: self.simulation.checks.off(),
            replay: self.replay(),
            ..Outcome::default()
        }
    }

    /// The command that runs this job again.
    pub fn replay(&self) -> String {
        let folder = if self.case.starts_with('-') { "./" } else { "" };
        let subcommand = if self.timed_for.is_some() { "bench" } else { "check" };
        let mut command = format!(
            "coincide {subcommand} {folder}{} -b {}",
            quoted(&self.case),
            quoted(&self.backend)
        );
        if self.repeat > 1 {
            command += &format!(" --repeat {}", self.repeat);
        }
        if let Some(size) = self.group_size {
            command += &format!(" --group-size {size}");
        }
        if let Some(groups) = self.sharing.slice {
            command += &format!(" --slice {groups}");
        }
        for (stage, target) in &self.placed {
            command += &format!(" --place {}", quoted(&format!("{stage}={}", target.name())));
        }
        command += &self.simulation.options();
        // With such checks, even the default count must be spelt out to have an effect.
        let is_forced = self.forces_schedules && !self.simulation.checks.need_schedules();
        if is_forced && self.schedules.count == Schedules::DEFAULT.count {
            command += &format!(" --schedules {}", self.schedules.count);
        }
        let peers = self.peers.iter().map(|peer| format!(" -b {}", quoted(&peer.backend)));
        command + &self.schedules.options() + &peers.collect::<String>()
    }
}

/// Whether `target` is a simulator, which can check accesses and reorder threads.
pub fn is_simulator(target: &Target) -> bool {
    target.info().kind == DeviceKind::Simulator
}

/// Quotes `word` for a shell, if it needs that.
pub fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}
