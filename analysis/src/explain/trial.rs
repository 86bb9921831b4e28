//! Runs a suspect part of a case on the device, repeatedly, and counts how often it goes wrong.

use std::sync::Arc;

use coincide_core::backend::{Finding, FindingKind};
use coincide_core::compare::compare;
use coincide_core::program::{CompileOptions, Math};
use coincide_core::table::Table;
use coincide_runner::case::Variant;
use coincide_runner::check::{Job, Outputs, POISONS};
use coincide_runner::profiles::SimDriver;
use coincide_runner::results::{LocatedFinding, Schedules};
use coincide_runner::{Stop, Target};
use coincide_sim::Profile;

use super::folder::StagedFolder;

/// The optimised build with strict maths.
pub const STRICT: Variant = Variant { is_unoptimised: false, math: Some(Math::Strict) };
/// The simulator's schedules: forward, reverse and two seeded ones.
pub const SCHEDULES: Schedules = Schedules { count: 4, ..Schedules::DEFAULT };

/// A part of a case that may go wrong. It is one stage or launch with correct inputs, or the whole
/// case.
pub trait Suspect {
    /// Names the part for the user.
    fn title(&self) -> String;

    /// The options that the case compiles it with.
    fn options(&self) -> CompileOptions;

    /// Runs the part once. A failure of the device counts as a wrong output, so an error means that
    /// the part cannot run in this way at all.
    fn run(&self, target: &Target, variant: Variant, poison: u8) -> Result<Outputs, Stop>;

    /// The expected outputs, if all are known and each is a single column.
    fn expected(&self) -> Option<Vec<Table>> {
        None
    }

    /// Finds the first difference from the expected outputs.
    fn mismatch(&self, outputs: &Outputs) -> Option<LocatedFinding>;

    /// Writes `case.yaml` and its files, and says in a few words what they hold.
    fn write_case(
        &self,
        tested: &DeviceUnderTest<'_>,
        folder: &StagedFolder,
    ) -> Result<String, Stop>;
}

/// The device on which the case goes wrong, and the settings for the runs on it.
pub struct DeviceUnderTest<'a> {
    pub target: &'a Target,
    pub job: Job,
    pub repeat: u32,
}

/// The results of running one suspect several times on the device.
pub struct Trial {
    pub runs: u32,
    pub wrong: u32,
    /// The first wrong outputs, with what is wrong with them.
    pub first: Option<(Outputs, LocatedFinding)>,
    /// Whether runs differ that start from the same memory.
    pub varies: bool,
}

/// The smallest part of a case that goes wrong, or the whole case if no part does.
pub struct Narrowed<'a> {
    pub suspect: Box<dyn Suspect + 'a>,
    /// Its runs on the device, if any of them was wrong.
    pub trial: Option<Trial>,
}

impl DeviceUnderTest<'_> {
    /// Runs `suspect` repeatedly, and alternates the pattern that fills fresh memory.
    pub fn trial(&self, suspect: &dyn Suspect, variant: Variant) -> Result<Trial, Stop> {
        let mut trial = Trial { runs: self.repeat, wrong: 0, first: None, varies: false };
        let mut first_with_poison: [Option<Option<Outputs>>; 2] = [None, None];
        for run in 0..self.repeat as usize {
            let outputs = suspect.run(self.target, variant, POISONS[run % 2])?;
            let wrong = suspect.mismatch(&outputs).map(|mismatch| {
                trial.wrong += 1;
                trial.first.get_or_insert_with(|| (outputs.clone(), mismatch));
                outputs
            });
            trial.varies |=
                match (&*first_with_poison[run % 2].get_or_insert_with(|| wrong.clone()), &wrong) {
                    (Some(first), Some(now)) => !are_same(first, now),
                    (first, now) => first.is_some() != now.is_some(),
                };
        }
        Ok(trial)
    }
}

/// A simulated device with the properties of `profile`.
pub fn simulator(profile: Profile) -> Target {
    let driver = Arc::new(SimDriver::default());
    let found = driver.add("explain", profile);
    Target::new(driver, found)
}

/// Turns a failure of the device into a wrong output. Other errors are not the device's fault, and
/// stay errors.
pub fn failure_as_output(stop: Stop) -> Result<Outputs, Stop> {
    match stop {
        Stop::Failed(why) | Stop::KernelAborted(why) => {
            Ok(Err(Box::new(Finding::new(FindingKind::Mismatch, why).into())))
        }
        other => Err(other),
    }
}

/// Whether two runs have given the same bits, or have failed in the same way.
pub fn are_same(first: &Outputs, second: &Outputs) -> bool {
    match (first, second) {
        (Ok(first), Ok(second)) => first.iter().zip(second).all(|(a, b)| compare(a, b).is_none()),
        (first, second) => first.as_ref().err() == second.as_ref().err(),
    }
}
