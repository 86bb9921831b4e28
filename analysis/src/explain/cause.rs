//! From the evidence to the cause.

use std::fmt;

use coincide_core::backend::FindingKind;

use super::checks::Checked;
use super::experiments::{Effect, Evidence};

/// Each with its grounds.
pub enum Cause {
    Fault(String),
    FloatMode(String),
    Order(String),
    Driver(&'static str),
    NotFound(&'static str),
    NothingWrong,
}

impl Cause {
    /// `evidence` is there if the device's results differ.
    pub fn of(checked: &Checked, evidence: Option<&Evidence>) -> Self {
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
            let (width, how) = evidence.deciding(&evidence.widths, Effect::SameFirstValue)?;
            Some(Self::Fault(format!(
                "it depends on the sub-group width; a width of {width} {how}"
            )))
        };
        mode(Effect::Reproduces)
            .or(found)
            .or_else(width)
            .or_else(|| mode(Effect::SameFirstValue))
            .unwrap_or_else(|| evidence.remaining_cause(checked.has_finished))
    }
}

impl Evidence {
    /// The one of `changes` that makes the simulator at `least` so like the device where it was
    /// right, or right where it was like the device.
    fn deciding<T: Copy>(
        &self,
        changes: &[(T, Effect)],
        least: Effect,
    ) -> Option<(T, &'static str)> {
        changes.iter().find_map(|(change, effect)| match (&self.plain, effect) {
            (Effect::Right, effect) if *effect >= least => {
                Some((*change, "reproduces the difference"))
            }
            (plain, Effect::Right) if *plain >= least => {
                Some((*change, "gives the expected values, and the device lacks it"))
            }
            _ => None,
        })
    }

    fn remaining_cause(&self, was_checked: bool) -> Cause {
        if self.is_right_when_strict {
            let telling = self.modes.iter().filter(|(_, effect)| *effect > Effect::Right);
            let modes: Vec<_> = telling.map(|(mode, _)| *mode).collect();
            let hint = match modes.is_empty() || self.plain != Effect::Right {
                true => String::new(),
                false => format!("; the result is sensitive to {}", modes.join(" and ")),
            };
            return Cause::FloatMode(format!("`math: strict` removes the difference{hint}"));
        }
        let telling = self.widths.iter().find(|(_, effect)| *effect > Effect::Right);
        match self.plain {
            Effect::Right if let Some((width, _)) = telling => Cause::Fault(format!(
                "it depends on the sub-group width; it is right at 32, and wrong at {width}"
            )),
            Effect::Right if !was_checked => {
                Cause::NotFound("the simulator's checks did not finish")
            }
            Effect::Right if self.varies => Cause::Driver(
                "the device's result varies, and the simulator's is clean and right in every order",
            ),
            Effect::Right if self.is_right_unoptimised => Cause::Driver(
                "turning its optimiser off removes the difference, and the simulator is clean and right",
            ),
            Effect::Right => Cause::NotFound(
                "the simulator is clean and right, and nothing tried reproduces or removes the difference",
            ),
            Effect::Reproduces => Cause::NotFound(
                "the simulator gives the same as the device, so look at the algorithm and at the expected values",
            ),
            Effect::NotRun(_) => Cause::NotFound("the simulator could not run the case"),
            _ => {
                Cause::NotFound("the simulator gives neither the expected values nor the device's")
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
