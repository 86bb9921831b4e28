//! Tries a launch in the other ways in which a device may run it, to learn which outputs it does not define to the bit.
//!
//! All that one line writes to one buffer is judged together. A single element may well come out the same by chance.

use std::collections::{HashMap, HashSet};

use coincide_core::backend::{Mark, Schedule};
use coincide_core::compare::{Arrangement, Tolerance, compare_within};
use coincide_core::table::ElementType;
use coincide_sim::direct::capture::{Capture, Traits, Variation};
use coincide_sim::direct::{AllocationId, Footprint, Tried, Writer};
use indexmap::IndexMap;

use super::arguments::plain_type;
use crate::case::kernel::one_column;
use crate::spread;
use crate::store::Ranges;

/// The random orders that are tried besides the reverse one. A launch of few warp instructions gets more.
const SEEDS: u64 = 2;
const SEEDS_IF_SHORT: u64 = 6;
const SHORT_EFFORT: u64 = 1 << 17;
const OTHER_WIDTHS: [usize; 2] = [4, 128];
/// A variation is given up once it has taken so many times the effort of the launch itself.
const MAX_SLOWDOWN: u64 = 64;
/// Beside a real device, the simulator runs only as much of a launch as takes so many warp instructions.
const AFFORDABLE_EFFORT: u64 = 1 << 24;

/// Why some output may differ from device to device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Order,
    Width,
    Rounding,
    /// The kernel has shown a race for the first time, when it was too late to try other orders.
    Race,
    /// The launch could not be tried.
    Untried,
}

/// The instructions of one line that write one type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Line {
    pub place: Option<(String, u32)>,
    is_float: bool,
    element_bytes: usize,
}

/// How far some output may differ.
#[derive(Clone, PartialEq)]
pub struct Latitude {
    pub cause: Cause,
    /// It is `None` if the output cannot be compared.
    pub tolerance: Option<Tolerance>,
    /// Whether it is compared together with the output of other lines that have the same type and say this too.
    pub is_pooled: bool,
}

impl Latitude {
    /// That of an output which cannot be compared.
    pub fn unbounded(cause: Cause) -> Self {
        Self { cause, tolerance: None, is_pooled: false }
    }
}

/// What one line has written to a buffer.
pub struct Written {
    pub bytes: Ranges,
    /// The latest atomic before that whose order matters.
    pub atomic: Option<Mark>,
}

#[derive(Default)]
pub struct Survey {
    /// The lines whose results have varied, in each buffer.
    latitudes: HashMap<(AllocationId, Line), Latitude>,
    /// The buffers in which other bytes were written from one run to the next.
    pub shifting: IndexMap<AllocationId, Cause>,
    /// Why nothing can be compared, if that is so.
    obstacle: Option<Cause>,
    /// For a sample of a launch, the lines that have written each buffer, unless they have written undefined bits.
    pub sampled: HashMap<AllocationId, Vec<Line>>,
}

impl Line {
    fn of(Writer { place, element_bytes, is_float, .. }: &Writer) -> Self {
        let place = place.as_ref().map(|mark| (mark.file.clone(), mark.line));
        Self { place, is_float: *is_float, element_bytes: *element_bytes }
    }

    pub fn element(&self) -> ElementType {
        plain_type(self.is_float, self.element_bytes)
    }
}

/// What each line has written to the buffer with this `id`.
pub fn by_line(footprint: &Footprint, id: AllocationId) -> IndexMap<Line, Written> {
    // There may be millions of runs, and few writers.
    let mut by_writer = IndexMap::<_, (&Writer, Vec<_>)>::new();
    for (bytes, writer) in footprint.get(&id).into_iter().flatten() {
        by_writer
            .entry(std::sync::Arc::as_ptr(writer))
            .or_insert((writer, Vec::new()))
            .1
            .push(bytes.clone());
    }
    let mut lines = IndexMap::<Line, Written>::new();
    for (writer, runs) in by_writer.into_values() {
        let own = lines
            .entry(Line::of(writer))
            .or_insert(Written { bytes: Ranges::default(), atomic: None });
        own.bytes = own.bytes.iter().chain(runs).collect();
        own.atomic = own.atomic.take().or(writer.atomic.clone());
    }
    lines
}

fn all_written(footprint: &Footprint, id: AllocationId) -> Ranges {
    footprint.get(&id).into_iter().flatten().map(|(bytes, _)| bytes.clone()).collect()
}

/// All groups of a launch, or as many of its first as the simulator can afford, if it can afford any.
pub fn affordable_groups(capture: &mut Capture<'_>, traits: &Traits) -> Option<[u32; 3]> {
    let count = |groups: [u32; 3]| groups.into_iter().map(u64::from).product::<u64>();
    let all = capture.shape().groups;
    let (mut groups, expected) = (all, capture.expected_effort());
    let mut most = expected
        .map_or(count(all), |effort| (count(all) * (AFFORDABLE_EFFORT / 2) / effort.max(1)).max(1));
    loop {
        while count(groups) > most {
            groups.iter_mut().max().into_iter().for_each(|longest| *longest = longest.div_ceil(2));
        }
        if groups != all && capture.shape().cooperative {
            return None;
        }
        if capture.try_out((traits, Variation::Plain), groups, AFFORDABLE_EFFORT).is_some() {
            return Some(groups);
        }
        most = (count(groups) > 1).then(|| (count(groups) / 64).max(1))?;
    }
}

/// Whether a kernel gives the same bits on every device, if it has no race.
pub fn is_exact(traits: &Traits) -> bool {
    !traits.may_follow_order && !traits.uses_sub_groups && traits.nudged.is_empty()
}

impl Survey {
    pub fn of_whole(capture: &mut Capture<'_>, traits: &Traits) -> Self {
        if is_exact(traits) {
            Self::default()
        } else {
            Self::of_sample(capture, traits, capture.shape().groups)
        }
    }

    pub fn of_race() -> Self {
        Self { obstacle: Some(Cause::Race), ..Self::default() }
    }

    /// That of the first `groups` of a launch.
    pub fn of_sample(capture: &mut Capture<'_>, traits: &Traits, groups: [u32; 3]) -> Self {
        let Some(base) = capture.try_out((traits, Variation::Plain), groups, u64::MAX) else {
            return Self { obstacle: Some(Cause::Untried), ..Self::default() };
        };
        let effort = capture.expected_effort().unwrap_or(0);
        let seeds =
            (1..=if effort < SHORT_EFFORT { SEEDS_IF_SHORT } else { SEEDS }).map(Schedule::Seeded);
        let orders =
            [Schedule::Reverse].into_iter().chain(seeds).filter(|_| traits.may_follow_order);
        let widths = OTHER_WIDTHS.into_iter().filter(|_| traits.uses_sub_groups);
        let variations: [(Cause, Vec<Variation>); 3] = [
            (Cause::Order, orders.map(Variation::Order).collect()),
            (Cause::Width, widths.map(Variation::Width).collect()),
            (Cause::Rounding, (0..traits.nudged.len()).map(Variation::Rounding).collect()),
        ];
        let (limit, mut survey, mut trials) =
            ((effort + SHORT_EFFORT).saturating_mul(MAX_SLOWDOWN), Self::default(), Vec::new());
        for (cause, ways) in variations.into_iter().filter(|(_, ways)| !ways.is_empty()) {
            let known = trials.len();
            trials.extend(
                ways.into_iter().filter_map(|way| {
                    Some((cause, capture.try_out((traits, way), groups, limit)?))
                }),
            );
            survey.obstacle = survey.obstacle.or((trials.len() == known).then_some(cause));
        }
        for &id in base.footprint.keys() {
            survey.judge_buffer(capture, id, &base, &trials);
        }
        for (cause, trial) in &trials {
            for &id in trial.footprint.keys().filter(|&id| !base.footprint.contains_key(id)) {
                survey.shifting.entry(id).or_insert(*cause);
            }
        }
        survey
    }

    /// How far the output of a `line` may differ, unless it must have the same bits.
    pub fn latitude(&self, id: AllocationId, line: &Line) -> Option<Latitude> {
        let everywhere = self.obstacle.map(Latitude::unbounded);
        everywhere.or_else(|| self.latitudes.get(&(id, line.clone())).cloned())
    }

    fn judge_buffer(
        &mut self,
        capture: &Capture<'_>,
        id: AllocationId,
        base: &Tried,
        trials: &[(Cause, Tried)],
    ) {
        let (lines, written) = (by_line(&base.footprint, id), all_written(&base.footprint, id));
        let has_shifted =
            trials.iter().find(|(_, trial)| all_written(&trial.footprint, id) != written);
        self.shifting.extend(has_shifted.map(|&(cause, _)| (id, cause)));
        if capture.undefined(Some(base), id, 0..written.end()).is_empty() {
            self.sampled.insert(id, lines.keys().cloned().collect());
        }
        let runs_of = |element: ElementType, bytes: &Ranges| {
            let bytes = bytes.whole_elements(element.size());
            let gather = |trial| {
                let mut all = vec![0; bytes.len()];
                bytes.iter().fold(0, |done, run| {
                    capture.read(Some(trial), id, run.start, &mut all[done..done + run.len()]);
                    done + run.len()
                });
                all
            };
            Runs {
                element,
                first: gather(base),
                others: trials.iter().map(|(_, trial)| gather(trial)).collect(),
            }
        };
        let mut moved = Vec::new();
        for (line, Written { bytes, .. }) in &lines {
            let runs = runs_of(line.element(), bytes);
            let differing =
                trials.iter().zip(&runs.others).filter(|(_, other)| **other != runs.first);
            let Some(cause) = differing.map(|((cause, _), _)| *cause).min() else { continue };
            // An integer that follows the order is an index or a count, and nothing is near to that.
            let may_be_near = line.is_float || cause == Cause::Rounding;
            let tolerance = may_be_near
                .then(|| spread::tolerance(runs.element, &runs.first, &runs.others))
                .flatten();
            moved.extend((tolerance.is_none() && cause != Cause::Rounding).then_some(line));
            self.latitudes
                .insert((id, line.clone()), Latitude { cause, tolerance, is_pooled: false });
        }
        for &line in &moved {
            // Lines that fill one list between them cannot be compared one by one.
            let alike = moved.iter().filter(|other| other.element() == line.element());
            let together = Ranges::from_iter(alike.flat_map(|&other| lines[other].bytes.iter()));
            let pooled = runs_of(line.element(), &together).in_any_order();
            let alone = || {
                let own = runs_of(line.element(), &lines[line].bytes);
                own.in_any_order().or_else(|| own.as_labels())
            };
            if let Some(latitude) = self.latitudes.get_mut(&(id, line.clone())) {
                (latitude.is_pooled, latitude.tolerance) =
                    (pooled.is_some(), pooled.or_else(alone));
            }
        }
    }
}

/// What the same elements hold after each run.
struct Runs {
    element: ElementType,
    first: Vec<u8>,
    others: Vec<Vec<u8>>,
}

impl Runs {
    fn sorted(&self, bytes: &[u8]) -> Vec<u8> {
        let mut values = Vec::from_iter(
            bytes.chunks(self.element.size()).map(|it| self.element.read(it).canonical()),
        );
        values.sort_by(|a, b| {
            a.to_integer().cmp(&b.to_integer()).then(a.to_f64().total_cmp(&b.to_f64()))
        });
        values.iter().flat_map(|value| value.bytes()).copied().collect()
    }

    /// The tolerance for them once they are sorted, if there is one.
    fn in_any_order(&self) -> Option<Tolerance> {
        let (first, others) = (
            self.sorted(&self.first),
            Vec::from_iter(self.others.iter().map(|it| self.sorted(it))),
        );
        let mut tolerance = match others.iter().all(|other| *other == first) {
            true => Tolerance::default(),
            false => spread::tolerance(self.element, &first, &others)
                .filter(|_| self.element.is_float())?,
        };
        tolerance.arrangement = Arrangement::Unordered;
        Some(tolerance)
    }

    /// Likewise if each run only numbers the same groups in another way.
    fn as_labels(&self) -> Option<Tolerance> {
        let mut tolerance = Tolerance::default();
        tolerance.arrangement = Arrangement::Labels;
        let (table, size) =
            (|bytes: &[u8]| one_column("", self.element, bytes), self.element.size());
        let groups = HashSet::<_>::from_iter(self.first.chunks(size)).len();
        let says_something =
            !self.element.is_float() && groups > 1 && 2 * groups <= self.first.len() / size;
        let fits = |other: &Vec<u8>| {
            compare_within(&table(&self.first), &table(other), &tolerance).is_none()
        };
        (says_something && self.others.iter().all(fits)).then_some(tolerance)
    }
}
