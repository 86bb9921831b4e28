//! Divides what a launch has written into parts, each of one type and compared in one way.

use coincide_core::backend::Mark;
use coincide_core::compare::{Arrangement, Tolerance};
use coincide_core::table::ElementType;
use coincide_sim::direct::capture::Traits;
use coincide_sim::direct::{AllocationId, Footprint};

use super::survey::{self, Cause, Latitude, Survey, Written};
use crate::store::Ranges;

/// A buffer that a launch has written.
pub struct Output {
    pub id: AllocationId,
    pub parts: Vec<Part>,
    /// Why the bytes outside the parts may differ too, if they may.
    pub shifts: Option<Cause>,
}

pub struct Part {
    /// It is `None` if the simulator has not seen it being written.
    pub element: Option<ElementType>,
    pub bytes: Ranges,
    /// The file and the line that have written it.
    pub place: Option<(String, u32)>,
    /// The latest atomic before that whose order matters.
    pub atomic: Option<Mark>,
    /// It is `None` if it must have the same bits everywhere.
    pub latitude: Option<Latitude>,
}

impl Output {
    /// The bytes of all its parts.
    pub fn written(&self) -> Ranges {
        self.parts.iter().flat_map(|part| part.bytes.iter()).collect()
    }
}

impl Part {
    /// Why it may differ, as the end of a sentence.
    pub fn reason(&self) -> Option<String> {
        Some(self.latitude.as_ref()?.cause.explain(self.atomic.as_ref()))
    }
}

impl Cause {
    /// It as the end of a sentence. An `atomic` may be known to have come before the output.
    pub fn explain(self, atomic: Option<&Mark>) -> String {
        match (self, atomic) {
            (Self::Order, Some(Mark { file, line, .. })) => {
                format!(
                    "it depends on the order in which threads reach the atomic at {file}:{line}"
                )
            }
            (Self::Order, None) => "it depends on the order of the threads".into(),
            (Self::Width, _) => "it depends on the width of a sub-group".into(),
            (Self::Rounding, _) => "it depends on roundings that the code leaves open".into(),
            (Self::Race, _) => "the launch has a race".into(),
            (Self::Untried, _) => "the simulator could not try the launch in other ways".into(),
        }
    }
}

/// The outputs of a launch that the simulator has run.
pub fn of_footprint(footprint: &Footprint, survey: &Survey) -> Vec<Output> {
    let output = |&id: &AllocationId| {
        let mut parts = Vec::<Part>::new();
        for (line, Written { bytes, atomic }) in survey::by_line(footprint, id) {
            let (element, latitude) = (Some(line.element()), survey.latitude(id, &line));
            let is_pooled =
                |latitude: &Option<Latitude>| latitude.as_ref().is_some_and(|it| it.is_pooled);
            let is_pool = |part: &&mut Part| {
                part.element == element && is_pooled(&part.latitude) && is_pooled(&latitude)
            };
            match parts.iter_mut().find(is_pool) {
                Some(pool) => pool.bytes = pool.bytes.iter().chain(bytes.iter()).collect(),
                None => parts.push(Part { element, bytes, place: line.place, atomic, latitude }),
            }
        }
        Output { id, parts, shifts: survey.shifting.get(&id).copied() }
    };
    let only_otherwise = survey.shifting.keys().filter(|&id| !footprint.contains_key(id));
    footprint.keys().chain(only_otherwise).map(output).collect()
}

/// The outputs of a launch on a real device, which has `changed` some bytes from what the simulator had. That has
/// either `simulated` the whole launch, or has perhaps made a `survey` of a sample.
pub fn with_changes(
    simulated: Option<Vec<Output>>,
    changed: Vec<(AllocationId, Ranges)>,
    survey: Option<&Survey>,
    traits: &Traits,
) -> Vec<Output> {
    let mut outputs = simulated.unwrap_or_default();
    for (id, bytes) in changed {
        if outputs.iter().all(|output| output.id != id) {
            outputs.push(guess(id, bytes, survey, survey::is_exact(traits)));
        }
    }
    outputs
}

/// Takes what the simulator has seen of a buffer to hold for all of it.
fn guess(id: AllocationId, bytes: Ranges, survey: Option<&Survey>, is_exact: bool) -> Output {
    let lines = survey.and_then(|survey| Some((survey, survey.sampled.get(&id)?)));
    let seen = lines.and_then(|(survey, lines)| {
        let (first, latitudes) =
            (lines.first()?, lines.iter().filter_map(|line| survey.latitude(id, line)));
        let element =
            Some(first.element()).filter(|&own| lines.iter().all(|line| line.element() == own));
        let widest = latitudes.reduce(|one, other| Latitude {
            cause: one.cause.min(other.cause),
            tolerance: one.tolerance.zip(other.tolerance).and_then(wider),
            ..one
        });
        // The effect of an order grows with the number of groups.
        let is_usable = |it: &Latitude| it.cause == Cause::Rounding && element.is_some();
        let widest =
            widest.map(|it| if is_usable(&it) { it } else { Latitude::unbounded(it.cause) });
        Some((element, first.place.clone().filter(|_| lines.len() == 1), widest))
    });
    let unseen = || (None, None, (!is_exact).then(|| Latitude::unbounded(Cause::Untried)));
    let (element, place, latitude) = seen.unwrap_or_else(unseen);
    // A byte that this device has left as it was may have been written all the same.
    let bytes = if latitude.is_some() { Ranges::first(usize::MAX) } else { bytes };
    Output { id, parts: vec![Part { element, bytes, place, atomic: None, latitude }], shifts: None }
}

fn wider((mut one, other): (Tolerance, Tolerance)) -> Option<Tolerance> {
    let larger =
        |own: Option<f64>, other: Option<f64>| own.into_iter().chain(other).reduce(f64::max);
    (one.absolute, one.relative) =
        (larger(one.absolute, other.absolute), larger(one.relative, other.relative));
    one.ulp = one.ulp.max(other.ulp);
    (one.arrangement == Arrangement::Fixed && other.arrangement == Arrangement::Fixed)
        .then_some(one)
}
