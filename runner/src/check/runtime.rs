//! Judging a case of the `runtime` suite: its repeats, and on a simulator its further schedules.

use coincide_core::Error;
use coincide_core::backend::{Finding, FindingKind, Schedule};

use super::{Job, POISONS, is_simulator};
use crate::results::Outcome;
use crate::runtime::{Probe, ProbeFailure, Rig, Run};
use crate::{Stop, Target};

impl Job {
    /// Adds what it finds to `outcome`, and fails with the reason if it cannot go on.
    pub(super) fn judge_runtime(
        &self,
        probe: &Probe,
        target: &Target,
        outcome: &mut Outcome,
    ) -> Result<(), Stop> {
        let (seed, group_size) = (self.schedules.seed, self.group_size);
        outcome.seed = Some(seed);
        let repeats = (0..self.repeat).map(|number| (number, Schedule::Forward));
        let further = self.schedules_to_run().further().filter(|_| is_simulator(target));
        for (number, schedule) in repeats.chain(further.map(|schedule| (0, schedule))) {
            let context = match schedule {
                Schedule::Forward if number == 0 => String::new(),
                Schedule::Forward => format!(" (in run {}, after the others passed)", number + 1),
                _ => format!(" (in {schedule})"),
            };
            outcome.repeats += u32::from(schedule == Schedule::Forward);
            let poison = POISONS[number as usize % POISONS.len()];
            let run = Run { seed, number, poison, schedule, group_size };
            run_once(probe, target, run, outcome, &context).map_err(|error| match error {
                Error::Unsupported(why) | Error::BeyondLimit(why) if context.is_empty() => {
                    Stop::Unavailable(why)
                }
                error => Stop::Failed(format!("{error}{context}")),
            })?;
            if !outcome.findings.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

fn run_once(
    probe: &Probe,
    target: &Target,
    run: Run,
    outcome: &mut Outcome,
    context: &str,
) -> Result<(), Error> {
    let mut rig = Rig::new(target, run)?;
    let tested = (probe.test)(&mut rig);
    if let Some(module) = rig.module.get() {
        outcome.compile_options = Some(module.compile_options().to_owned());
        outcome.from_cache = module.is_from_cache();
    }
    let ended = match tested {
        Ok(()) => Ok(()),
        Err(ProbeFailure::Call(error)) => Err(error),
        Err(ProbeFailure::Broken(evidence)) => {
            let message = format!("broken promise that {}: {evidence}", probe.promise);
            let finding = Finding::new(FindingKind::Mismatch, message).with_help(probe.help);
            outcome.add(finding, &[], context);
            Ok(())
        }
    };
    outcome.add_all(rig.into_findings(), &[], context);
    ended
}
