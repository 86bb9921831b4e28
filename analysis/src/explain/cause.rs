//! Names the cause of a mismatch from the checks and the experiments.

use std::fmt;

use coincide_core::backend::FindingKind;

use super::checks::SimulatorChecks;
use super::experiments::{Evidence, Resemblance};

/// The cause of a mismatch. Each variant holds the grounds that the user is shown.
pub enum Cause {
    Fault(String),
    FloatMode(String),
    Order(String),
    Driver(&'static str),
    NotFound(String),
    NothingWrong,
}

impl Cause {
    /// Weighs what is known. There is `evidence` only if the device's results differ.
    pub fn of(checked: &SimulatorChecks, evidence: Option<&Evidence>) -> Self {
        let is_order = |kind| kind == FindingKind::OrderDependence;
        let found =
            checked.first(|kind| !is_order(kind)).or(checked.abort.clone()).map(Self::Fault);
        let found = found.or_else(|| checked.first(is_order).map(Self::Order));
        let Some(evidence) = evidence else { return found.unwrap_or(Self::NothingWrong) };

        // Every bit reproduced is better proof than a finding, which may be beside the point.
        let mode = |least| {
            evidence
                .deciding(&evidence.modes, least)
                .map(|(mode, how)| Self::FloatMode(format!("{mode} {how}")))
        };
        let width = || {
            let (width, how) = evidence.deciding(&evidence.widths, Resemblance::SameFirstValue)?;
            Some(Self::Fault(format!(
                "it depends on the sub-group width; a width of {width} {how}"
            )))
        };
        mode(Resemblance::Reproduces)
            .or(found)
            .or_else(width)
            .or_else(|| mode(Resemblance::SameFirstValue))
            .or_else(|| {
                let grounds = "the code allows contraction or approximate instructions, and that is the whole difference";
                (evidence.is_within_roundings && !evidence.is_right_when_strict).then(|| Self::FloatMode(grounds.into()))
            })
            .unwrap_or_else(|| evidence.remaining_cause(checked))
    }
}

impl Evidence {
    /// Finds a change to the simulator that decides the result. Either it turns a right result into
    /// one that is at `least` this similar to the device's, or it does the reverse.
    fn deciding<T: Copy>(
        &self,
        changes: &[(T, Resemblance)],
        least: Resemblance,
    ) -> Option<(T, &'static str)> {
        changes.iter().find_map(|(change, resemblance)| match (&self.plain, resemblance) {
            (Resemblance::Right, resemblance) if *resemblance >= least => {
                Some((*change, "reproduces the difference"))
            }
            (plain, Resemblance::Right) if *plain >= least => {
                Some((*change, "gives the expected values, and the device lacks it"))
            }
            _ => None,
        })
    }

    fn remaining_cause(&self, checked: &SimulatorChecks) -> Cause {
        if self.is_right_when_strict {
            let telling =
                self.modes.iter().filter(|(_, resemblance)| *resemblance > Resemblance::Right);
            let modes: Vec<_> = telling.map(|(mode, _)| *mode).collect();
            let hint = match modes.is_empty() || self.plain != Resemblance::Right {
                true => String::new(),
                false => format!("; the result is sensitive to {}", modes.join(" and ")),
            };
            return Cause::FloatMode(format!("`math: strict` removes the difference{hint}"));
        }
        let telling = self.widths.iter().find(|(_, resemblance)| *resemblance > Resemblance::Right);
        match self.plain {
            Resemblance::Right if let Some((width, _)) = telling => Cause::Fault(format!(
                "it depends on the sub-group width; it is right at 32, and wrong at {width}"
            )),
            Resemblance::Right if !checked.has_finished => {
                Cause::NotFound("the simulator's checks did not finish".into())
            }
            Resemblance::Right if let Some(doubt) = &checked.doubt => Cause::NotFound(doubt.clone()),
            Resemblance::Right if self.varies => Cause::Driver(
                "the device's result varies, and the simulator's is clean and right in every order",
            ),
            Resemblance::Right if self.is_right_unoptimised => Cause::Driver(
                "turning its optimiser off removes the difference, and the simulator is clean and right",
            ),
            Resemblance::Right => Cause::NotFound(
                "the simulator is clean and right, and nothing tried reproduces or removes the difference".into(),
            ),
            Resemblance::Reproduces => Cause::NotFound(
                "the simulator gives the same as the device, so look at the algorithm and at the expected values".into(),
            ),
            Resemblance::NotRun(_) => Cause::NotFound("the simulator could not run the case".into()),
            _ => {
                Cause::NotFound("the simulator gives neither the expected values nor the device's".into())
            }
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fault(grounds) => write!(formatter, "a fault in the kernel: {grounds}"),
            Self::FloatMode(grounds) => write!(formatter, "a float mode: {grounds}"),
            Self::Order(grounds) => write!(formatter, "an order: {grounds}"),
            Self::Driver(grounds) => write!(formatter, "a suspected driver: {grounds}"),
            Self::NotFound(grounds) => write!(formatter, "not found: {grounds}"),
            Self::NothingWrong => write!(formatter, "not found: there is nothing to explain"),
        }
    }
}
