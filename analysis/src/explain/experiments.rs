//! Running what differs in other ways: on the device with other options, and on other hardware.

use std::fmt;

use coincide_core::compare::compare;
use coincide_core::program::Math;
use coincide_sim::{Contraction, Profile};

use super::{Bench, Log, Outputs, Subject, Tally, simulator};
use coincide_formats::names::counted;
use coincide_runner::Stop;
use coincide_runner::case::Variant;
use coincide_runner::check::POISONS;
use coincide_runner::results::LocatedFinding;

pub const STRICT: Variant = Variant { is_unoptimised: false, math: Some(Math::Strict) };
const WIDTHS: [u32; 4] = [4, 8, 16, 64];

/// How a simulated run compares with the device's, from the least to the most like it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    NotRun(String),
    Right,
    WrongOtherwise,
    SameFirstValue,
    Reproduces,
}

impl fmt::Display for Effect {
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

pub struct Evidence {
    pub varies: bool,
    pub is_right_unoptimised: bool,
    pub is_right_when_strict: bool,
    /// Of the simulator with strict maths, and then with one thing changed.
    pub plain: Effect,
    pub modes: Vec<(&'static str, Effect)>,
    pub widths: Vec<(u32, Effect)>,
}

pub fn are_same(first: &Outputs, second: &Outputs) -> bool {
    match (first, second) {
        (Ok(first), Ok(second)) => first.iter().zip(second).all(|(a, b)| compare(a, b).is_none()),
        (first, second) => first.as_ref().err() == second.as_ref().err(),
    }
}

/// `tally` is that of the subject as its case has it.
pub fn run(subject: &dyn Subject, bench: &Bench<'_>, tally: &Tally, log: &mut Log) -> Evidence {
    let mut row = |name: &str, result: &dyn fmt::Display| log.line(format!("  {name:<38}{result}"));
    row("on the device", &describe(tally));
    let mut is_right = |name: &str, variant| {
        let tally = bench.tally(subject, variant);
        match &tally {
            Ok(tally) => row(name, &describe(tally)),
            Err(why) => row(name, &Effect::NotRun(why.to_string())),
        }
        tally.is_ok_and(|tally| tally.wrong == 0)
    };
    let is_right_unoptimised = is_right("  with the optimiser off", Variant::UNOPTIMISED);
    let own = subject.options();
    let is_right_when_strict = STRICT.apply(&own) != own && is_right("  with strict maths", STRICT);

    let simulate = |variant, change: &dyn Fn(&mut Profile)| {
        let mut profile = Profile::default();
        change(&mut profile);
        effect(subject, subject.run(&simulator(profile), variant, POISONS[0]), tally)
    };
    let with_math = |math| simulate(Variant { math: Some(math), ..STRICT }, &|_| {});
    let fusing = |side| simulate(STRICT, &|profile| profile.contraction = Some(side));
    let plain = simulate(STRICT, &|_| {});
    row("in the simulator, with strict maths", &plain);
    let (mut modes, mut widths) = (Vec::new(), Vec::new());
    if !matches!(plain, Effect::NotRun(_)) {
        // Compilers differ in what they fuse, so the way that says most counts.
        let mut ways =
            [fusing(Contraction::Left), fusing(Contraction::Right), with_math(Math::Native)];
        ways.sort();
        let is_telling = |effect: &&Effect| **effect == Effect::Right && plain != Effect::Right;
        modes = vec![
            ("contraction", ways.iter().find(is_telling).unwrap_or(&ways[2]).clone()),
            ("flushed denormals", simulate(STRICT, &|profile| profile.denormals = false)),
            (
                "approximate division",
                simulate(STRICT, &|profile| profile.approximates_division = true),
            ),
        ];
        let without_doubles = simulate(STRICT, &|profile| profile.f64 = false);
        if !matches!(without_doubles, Effect::NotRun(_)) {
            modes.push(("the lack of doubles", without_doubles));
        }
        if own.math == Math::Fast || STRICT.apply(&own).flags != own.flags {
            modes.push(("the case's own fast maths", simulate(Variant::default(), &|_| {})));
        }
        widths = WIDTHS
            .map(|width| (width, simulate(STRICT, &|profile| profile.sub_group_width = width)))
            .into();
    }
    modes.iter().for_each(|(mode, effect)| row(&format!("  with {mode}"), effect));
    widths.iter().for_each(|(width, effect)| row(&format!("  with sub-groups of {width}"), effect));
    Evidence {
        varies: tally.varies,
        is_right_unoptimised,
        is_right_when_strict,
        plain,
        modes,
        widths,
    }
}

fn describe(tally: &Tally) -> String {
    let runs = counted(tally.runs as usize, "run");
    match tally.wrong {
        0 => format!("right in {runs}"),
        wrong if wrong < tally.runs => format!("wrong in {wrong} of {runs}"),
        _ if tally.varies => format!("wrong in {runs}, and not always alike"),
        _ => format!("wrong in {runs}, always alike"),
    }
}

fn effect(subject: &dyn Subject, outputs: Result<Outputs, Stop>, device: &Tally) -> Effect {
    let outputs = match outputs {
        Ok(outputs) => outputs,
        Err(why) => return Effect::NotRun(why.to_string()),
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
    match (subject.mismatch(&outputs), &device.first) {
        (None, _) => Effect::Right,
        (_, Some((theirs, _))) if are_same(&outputs, theirs) => Effect::Reproduces,
        (Some(own), Some((_, theirs)))
            if own.value.is_some() && first_value(&own) == first_value(theirs) =>
        {
            Effect::SameFirstValue
        }
        _ => Effect::WrongOtherwise,
    }
}
