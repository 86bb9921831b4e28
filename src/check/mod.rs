//! Running one case on one backend, and judging it.

mod chain;
mod execution;
#[cfg(test)]
mod faulty;
mod kernel;
mod outcome;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::time::Instant;

use coincide_core::backend::{DeviceInfo, DeviceKind};
use serde::{Deserialize, Serialize};

pub use outcome::{Located, Outcome, Verdict};

use crate::case::Case;
use crate::case::chain::Need;
use crate::{Stop, Target};

/// What memory starts as. As `f32` and as `i32` each is huge, and their signs differ, so a
/// value that is never written, or is summed into, cannot be right under both.
const POISONS: [u8; 2] = [0xcd, 0x7b];

/// One case on one backend: all that it takes to run it again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub case: String,
    pub backend: String,
    /// How often to run the whole chain, or all launches.
    pub repeat: u32,
    /// Overrides a chain's own.
    pub group_size: Option<u32>,
    /// Whether a large case runs on a simulator.
    pub large: bool,
}

impl Job {
    pub fn new(case: &str, target: &Target) -> Self {
        let (case, backend) = (case.to_owned(), target.name().to_owned());
        Self { case, backend, repeat: 1, group_size: None, large: false }
    }

    /// Why `case` cannot run on a device, if it cannot.
    pub fn skip_reason(&self, case: &Case, device: &DeviceInfo) -> Option<String> {
        let (obstacle, is_large) = match case {
            Case::Kernel(case) => (case.units_for(device).err(), case.is_large),
            Case::Chain(case)
                if case.definition.needs.contains(&Need::Denormals) && !device.denormals =>
            {
                return Some(
                    "the case needs denormals, and the device flushes them to zero".into(),
                );
            }
            Case::Chain(case) => {
                let obstacle = device.source_for(&case.chain.program()).err();
                (obstacle.map(|error| error.to_string()), case.definition.large)
            }
        };
        let is_left_out = is_large
            && device.kind == DeviceKind::Simulator
            && !self.large
            && !case.location().is_named;
        obstacle
            .or(is_left_out.then(|| "the case is large; name it in full, or add --large".into()))
    }

    /// `peers` are the backends of the whole run, with which some outputs must agree.
    pub fn run(&self, case: &Case, target: &Target, peers: &[Target]) -> Outcome {
        let (start, mut outcome) = (Instant::now(), self.outcome());
        outcome.reason = self.skip_reason(case, target.info());
        if outcome.reason.is_none() {
            let ended = match case {
                Case::Chain(case) => {
                    self.judge_chain(case, target, &mut outcome).map_err(Stop::Failed)
                }
                Case::Kernel(case) => self.judge_kernels(case, target, peers, &mut outcome),
            };
            outcome.conclude(ended);
        }
        outcome.seconds = start.elapsed().as_secs_f64();
        outcome
    }

    /// That of a job that has not run.
    fn outcome(&self) -> Outcome {
        Outcome {
            case: self.case.clone(),
            backend: self.backend.clone(),
            replay: self.replay(),
            ..Outcome::default()
        }
    }

    fn replay(&self) -> String {
        let folder = if self.case.starts_with('-') { "./" } else { "" };
        let mut command =
            format!("coincide check {folder}{} -b {}", quoted(&self.case), quoted(&self.backend));
        if self.repeat > 1 {
            command += &format!(" --repeat {}", self.repeat);
        }
        if let Some(size) = self.group_size {
            command += &format!(" --group-size {size}");
        }
        command
    }
}

fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}
