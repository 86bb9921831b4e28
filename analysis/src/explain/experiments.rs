//! Runs the part that differs in other ways: on the device with other compiler options, and in the
//! simulator with other hardware properties.

use std::fmt;

use coincide_core::program::Math;
use coincide_formats::names::counted;
use coincide_runner::Stop;
use coincide_runner::case::Variant;
use coincide_runner::check::{Outputs, POISONS};
use coincide_runner::results::LocatedFinding;
use coincide_sim::{Contraction, Profile};

use super::log::Log;
use super::roundings;
use super::trial::{DeviceUnderTest, STRICT, Suspect, Trial, are_same, simulator};

const WIDTHS: [u32; 4] = [4, 8, 16, 64];

/// How a simulated run compares with the device's, from the least to the most like it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resemblance {
    NotRun(String),
    Right,
    WrongOtherwise,
    SameFirstValue,
    Reproduces,
}

impl fmt::Display for Resemblance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRun(why) => {
                write!(formatter, "not run: {}", why.lines().next().unwrap_or_default())
            }
            Self::Right => write!(formatter, "right"),
            Self::WrongOtherwise => write!(formatter, "wrong, but not as the device is"),
            Self::SameFirstValue => write!(formatter, "reproduces the first wrong value"),
            Self::Reproduces => write!(formatter, "reproduces every bit"),
        }
    }
}

/// The results of all experiments.
pub struct Evidence {
    pub varies: bool,
    pub is_right_unoptimised: bool,
    pub is_right_when_strict: bool,
    /// Whether the roundings that the code leaves open can account for all of the difference.
    pub is_within_roundings: bool,
    /// The result of the simulator with strict maths. In `modes` and `widths`, one more thing is
    /// changed.
    pub plain: Resemblance,
    pub modes: Vec<(&'static str, Resemblance)>,
    pub widths: Vec<(u32, Resemblance)>,
}

/// Runs and prints the experiments. `trial` holds the runs with the case's own options.
pub fn run(
    suspect: &dyn Suspect,
    tested: &DeviceUnderTest<'_>,
    trial: &Trial,
    log: &mut Log,
) -> Evidence {
    let mut row = |name: &str, result: &dyn fmt::Display| log.line(format!("  {name:<38}{result}"));
    row("on the device", &describe(trial));
    let mut is_right = |name: &str, variant| {
        let trial = tested.trial(suspect, variant);
        match &trial {
            Ok(trial) => row(name, &describe(trial)),
            Err(why) => row(name, &Resemblance::NotRun(why.to_string())),
        }
        trial.is_ok_and(|trial| trial.wrong == 0)
    };
    let is_right_unoptimised = is_right("  with the optimiser off", Variant::UNOPTIMISED);
    let own = suspect.options();
    let is_right_when_strict = STRICT.apply(&own) != own && is_right("  with strict maths", STRICT);

    let simulate = |variant, change: &dyn Fn(&mut Profile)| {
        let mut profile = Profile::default();
        change(&mut profile);
        resemblance(suspect, suspect.run(&simulator(profile), variant, POISONS[0]), trial)
    };
    let with_math = |math| simulate(Variant { math: Some(math), ..STRICT }, &|_| {});
    let fusing = |side| simulate(STRICT, &|profile| profile.contraction = Some(side));
    let plain = simulate(STRICT, &|_| {});
    row("in the simulator, with strict maths", &plain);
    let (mut modes, mut widths) = (Vec::new(), Vec::new());
    if !matches!(plain, Resemblance::NotRun(_)) {
        // Compilers differ in what they fuse, so the way that says most counts.
        let mut ways =
            [fusing(Contraction::Left), fusing(Contraction::Right), with_math(Math::Native)];
        ways.sort();
        let is_telling = |resemblance: &&Resemblance| {
            **resemblance == Resemblance::Right && plain != Resemblance::Right
        };
        modes = vec![
            ("contraction", ways.iter().find(is_telling).unwrap_or(&ways[2]).clone()),
            ("flushed denormals", simulate(STRICT, &|profile| profile.denormals = false)),
            (
                "approximate division",
                simulate(STRICT, &|profile| profile.approximates_division = true),
            ),
        ];
        let without_doubles = simulate(STRICT, &|profile| profile.f64 = false);
        if !matches!(without_doubles, Resemblance::NotRun(_)) {
            modes.push(("the lack of doubles", without_doubles));
        }
        if own.math == Math::Fast || STRICT.apply(&own).flags != own.flags {
            modes.push(("the case's own fast maths", simulate(Variant::default(), &|_| {})));
        }
        widths = WIDTHS
            .map(|width| (width, simulate(STRICT, &|profile| profile.sub_group_width = width)))
            .into();
    }
    modes.iter().for_each(|(mode, resemblance)| row(&format!("  with {mode}"), resemblance));
    widths.iter().for_each(|(width, resemblance)| {
        row(&format!("  with sub-groups of {width}"), resemblance)
    });
    let wrong = trial.first.as_ref().and_then(|(outputs, _)| outputs.as_ref().ok());
    let is_within_roundings = suspect.expected().is_some()
        && wrong.is_some_and(|outputs| roundings::account_for(suspect, outputs));
    if is_within_roundings {
        row("  with its open roundings moved", &"covers the whole difference");
    }
    Evidence {
        is_within_roundings,
        varies: trial.varies,
        is_right_unoptimised,
        is_right_when_strict,
        plain,
        modes,
        widths,
    }
}

fn describe(trial: &Trial) -> String {
    let runs = counted(trial.runs as usize, "run");
    match trial.wrong {
        0 => format!("right in {runs}"),
        wrong if wrong < trial.runs => format!("wrong in {wrong} of {runs}"),
        _ if trial.varies => format!("wrong in {runs}, and not always alike"),
        _ => format!("wrong in {runs}, always alike"),
    }
}

fn resemblance(
    suspect: &dyn Suspect,
    outputs: Result<Outputs, Stop>,
    device: &Trial,
) -> Resemblance {
    let outputs = match outputs {
        Ok(outputs) => outputs,
        Err(why) => return Resemblance::NotRun(why.to_string()),
    };
    let first_value = |wrong: &LocatedFinding| {
        let value = wrong.value.clone()?;
        Some((
            wrong.table.clone(),
            wrong.buffer.clone(),
            value.column,
            value.event,
            value.row,
            value.actual,
        ))
    };
    match (suspect.mismatch(&outputs), &device.first) {
        (None, _) => Resemblance::Right,
        (_, Some((theirs, _))) if are_same(&outputs, theirs) => Resemblance::Reproduces,
        (Some(own), Some((_, theirs)))
            if own.value.is_some() && first_value(&own) == first_value(theirs) =>
        {
            Resemblance::SameFirstValue
        }
        _ => Resemblance::WrongOtherwise,
    }
}
