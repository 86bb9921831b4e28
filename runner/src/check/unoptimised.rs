//! Judges the unoptimised build on a simulator.
//!
//! A kernel that is right only when it is optimised usually has undefined behaviour. But maths that
//! is not strict lets two builds round differently, and no tolerance can bound that: cancellation
//! magnifies one fused product, and a comparison turns it into another integer. So both builds are
//! made again with strict maths, and a wrong output is excused only if those two agree on it.
//!
//! A wrong output is a mismatch, which `--checks` cannot switch off. So this build runs whichever
//! checks are on.

use coincide_core::backend::{FindingKind, Schedule};
use coincide_core::compare::compare_within;
use coincide_core::device::Device;
use coincide_core::program::{CompileOptions, Math};
use coincide_core::table::Table;

use super::source_runner::{Baseline, SourceRunner};
use super::{Execution, FORWARD, IsolatedStage, Job, POISONS};
use crate::Stop;
use crate::case::kernel::Expectation;
use crate::case::{ChainCase, Variant};
use crate::results::{LocatedFinding, Outcome, Schedules};

/// Ends the message of a finding from that build.
pub const CONTEXT: &str = " (in the unoptimised build)";

const REVERSE: (u8, Schedule) = (POISONS[0], Schedule::Reverse);

/// The optimised and the unoptimised build with strict maths.
const STRICT_BUILDS: [Variant; 2] = [
    Variant { is_unoptimised: false, math: Some(Math::Strict) },
    Variant { is_unoptimised: true, math: Some(Math::Strict) },
];

/// Why an output is wrong in the unoptimised build alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnoptimisedCause {
    /// Nothing in the case allows it.
    Unexplained,
    MathsMode,
    /// The output changes with the schedule too, and the case waives that.
    WaivedOrder,
    /// The output changes with the schedule too, and the check for that is off.
    UncheckedOrder,
}

impl UnoptimisedCause {
    /// Makes `mismatch` a fault or a note, with advice.
    pub fn apply(self, mut mismatch: LocatedFinding) -> LocatedFinding {
        let help = match self {
            Self::Unexplained => {
                "only the optimised build is right, so look for undefined behaviour, such as a signed \
                 overflow or too wide a shift; if the compiler has folded a library function, give \
                 the output a tolerance"
            }
            Self::MathsMode => {
                "the two builds agree under strict maths, so the case's maths mode allows this"
            }
            Self::WaivedOrder => {
                "this output depends on the order of execution, which the case waives"
            }
            Self::UncheckedOrder => {
                "this output depends on the order of execution, and `order-dependence` is off"
            }
        };
        mismatch.finding.help = Some(help.into());
        mismatch.finding.is_note = self != Self::Unexplained;
        LocatedFinding { unoptimised: true, ..mismatch }
    }
}

/// Whether `options` allow more than strict maths, by their mode or by a flag.
fn has_loose_maths(options: &CompileOptions) -> bool {
    STRICT_BUILDS[0].apply(options) != *options
}

impl SourceRunner<'_> {
    /// Checks the unoptimised build, and compares its outputs with `baseline`. The first `known`
    /// findings of `outcome` are from other sources.
    pub fn run_unoptimised(
        &self,
        baseline: &Baseline<'_>,
        known: usize,
        schedules: Schedules,
        outcome: &mut Outcome,
    ) -> Result<(), Stop> {
        let is_race = |located: &LocatedFinding| located.finding.kind == FindingKind::Race;
        let suspects = &outcome.findings[known..];
        let is_in_doubt = !suspects.is_empty() && suspects.iter().all(is_race);

        let mut own = Outcome {
            checks_off: outcome.checks_off.clone(),
            project_waivers: outcome.project_waivers.clone(),
            ..Outcome::default()
        };
        let further = schedules.further().filter(|_| is_in_doubt);
        let ended = self.unoptimised_runs(baseline, further, &mut own);
        if is_in_doubt && ended.is_ok() && own.findings.is_empty() {
            let help = "the unoptimised build has no race, so the optimiser has added a load that the source lacks";
            for mut race in outcome.findings.split_off(known) {
                (race.finding.is_note, race.finding.help) = (true, Some(help.into()));
                outcome.add(race, &[], "");
            }
        }
        let waived = own.waived.into_iter().map(|waived| waived.finding);
        let found =
            own.findings.into_iter().map(|located| located.finding).chain(waived).chain(own.notes);
        outcome.add_all(found.collect(), &self.case.waivers, "");
        match ended {
            Err(Stop::Unavailable(why)) => outcome.unchecked = Some(why),
            Err(other) => return Err(other),
            Ok(wrong) if outcome.findings.is_empty() => self.judge(wrong, baseline, outcome),
            Ok(_) => {}
        }
        Ok(())
    }

    /// Runs in forward order, and then under `further` schedules until something is found. Returns
    /// the wrong outputs of the first run, each with the index of its expectation.
    fn unoptimised_runs(
        &self,
        baseline: &Baseline<'_>,
        further: impl Iterator<Item = Schedule>,
        outcome: &mut Outcome,
    ) -> Result<Vec<(usize, LocatedFinding)>, Stop> {
        let built = self.source.compile(self.device, Variant::UNOPTIMISED);
        let module = built.map_err(|error| Stop::Unavailable(error.to_string()))?.module;
        let run = |schedule, outcome: &mut Outcome| {
            let execution = self.prepare(&module, (POISONS[0], schedule));
            let execution = execution.map_err(|why| Stop::Unavailable(why.to_string()))?;
            let outputs = self.finish(&execution, outcome, CONTEXT)?;
            Ok::<_, Stop>(self.wrong_outputs(baseline, &execution, &outputs))
        };
        let wrong = run(Schedule::Forward, outcome)?;
        for schedule in further {
            if !outcome.findings.is_empty() {
                break;
            }
            run(schedule, outcome)?;
        }
        Ok(wrong)
    }

    fn wrong_outputs(
        &self,
        baseline: &Baseline<'_>,
        execution: &Execution<'_>,
        outputs: &[Table],
    ) -> Vec<(usize, LocatedFinding)> {
        let mismatch = |(index, expectation): (usize, &Expectation)| {
            let expected = baseline.stated[index].unwrap_or(&baseline.forward[index]);
            let located = LocatedFinding::in_output(expectation, [expected, &outputs[index]])?;
            Some((index, execution.with_last_write(expectation, located)))
        };
        self.case.expectations.iter().enumerate().filter_map(mismatch).collect()
    }

    fn judge(
        &self,
        wrong: Vec<(usize, LocatedFinding)>,
        baseline: &Baseline<'_>,
        outcome: &mut Outcome,
    ) {
        let may_be_rounding = !wrong.is_empty() && has_loose_maths(&self.source.options);
        let strict = may_be_rounding.then(|| self.strict_outputs()).flatten();
        // With that check off, nothing has yet shown which outputs follow the order.
        let may_be_order = !wrong.is_empty() && !outcome.looks_for(FindingKind::OrderDependence);
        let reversed = may_be_order.then(|| self.reversed_outputs()).flatten();
        for (index, mismatch) in wrong {
            let tolerance = &self.case.expectations[index].tolerance;
            let agree = |[optimised, unoptimised]: &[Vec<Table>; 2]| {
                compare_within(&optimised[index], &unoptimised[index], tolerance).is_none()
            };
            let differs = |reversed: &Vec<Table>| {
                let expected = baseline.stated[index].unwrap_or(&baseline.forward[index]);
                compare_within(expected, &reversed[index], tolerance).is_some()
            };
            let cause = if baseline.order_dependent.contains(&index) {
                UnoptimisedCause::WaivedOrder
            } else if reversed.as_ref().is_some_and(differs) {
                UnoptimisedCause::UncheckedOrder
            } else if strict.as_ref().is_some_and(agree) {
                UnoptimisedCause::MathsMode
            } else {
                UnoptimisedCause::Unexplained
            };
            outcome.add(cause.apply(mismatch), &[], CONTEXT);
        }
    }

    /// The outputs of the optimised build in reverse order, if it runs.
    fn reversed_outputs(&self) -> Option<Vec<Table>> {
        let module = self.source.compile(self.device, Variant::default()).ok()?.module;
        self.prepare(&module, REVERSE).ok()?.run().ok()
    }

    /// The outputs of the [`STRICT_BUILDS`], if both of them run.
    fn strict_outputs(&self) -> Option<[Vec<Table>; 2]> {
        let [optimised, unoptimised] = STRICT_BUILDS.map(|variant| {
            let module = self.source.compile(self.device, variant).ok()?.module;
            self.prepare(&module, FORWARD).ok()?.run().ok()
        });
        Some([optimised?, unoptimised?])
    }
}

impl Job {
    /// Why a stage of a chain is wrong in the unoptimised build alone.
    pub(super) fn cause_in_stage(
        &self,
        case: &ChainCase,
        device: &Device,
        stage: &IsolatedStage<'_>,
    ) -> UnoptimisedCause {
        let strict_builds_agree = || {
            let [optimised, unoptimised] = STRICT_BUILDS.map(|variant| {
                stage.run(&mut self.pipeline(case, device, FORWARD, variant).ok()?).ok()
            });
            Some(stage.mismatch(&optimised?.ok()?, &unoptimised?).is_none())
        };
        let follows_the_order = || {
            let mut pipeline = self.pipeline(case, device, REVERSE, Variant::default()).ok()?;
            stage.mismatch(stage.expected, &stage.run(&mut pipeline).ok()?)
        };
        let checks_order = self.simulation.checks.contains(FindingKind::OrderDependence);
        if !checks_order && follows_the_order().is_some() {
            UnoptimisedCause::UncheckedOrder
        } else if has_loose_maths(&case.chain.program().options)
            && strict_builds_agree() == Some(true)
        {
            UnoptimisedCause::MathsMode
        } else {
            UnoptimisedCause::Unexplained
        }
    }
}
