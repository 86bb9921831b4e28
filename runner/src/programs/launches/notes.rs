//! The report on reproducibility: which kernels give other bits under another schedule or on another device, and where.

use std::collections::{BTreeMap, BTreeSet};

use coincide_core::backend::{Finding, FindingKind, Mark};
use coincide_frontend::names::brief;
use coincide_sim::direct::capture::Capture;
use indexmap::IndexMap;

use super::Omission;
use super::parts::Output;
use super::survey::Cause;

/// A file and a line.
type Place = (String, u32);

#[derive(Default)]
pub struct Notes(IndexMap<String, Kernel>);

#[derive(Default)]
struct Kernel {
    launches: u64,
    /// For each cause, in how many launches some output has varied, and the lines that have written those.
    varied: BTreeMap<Cause, (u64, BTreeSet<Place>)>,
    /// The atomics whose order matters: first those that add floats, and then the others.
    atomics: [BTreeMap<Place, Mark>; 2],
    omitted: IndexMap<String, u64>,
}

impl Notes {
    /// How many launches of a `kernel` have been added.
    pub fn launches(&self, kernel: &str) -> u64 {
        self.0.get(kernel).map_or(0, |kernel| kernel.launches)
    }

    pub fn add(&mut self, capture: &Capture<'_>, outputs: Result<&[Output], &Omission>) {
        let kernel = self.0.entry(capture.name().to_owned()).or_default();
        kernel.launches += 1;
        let outputs = match outputs {
            Ok(outputs) => outputs,
            Err(why) => return *kernel.omitted.entry(why.to_string()).or_default() += 1,
        };
        let mut causes = BTreeSet::new();
        for part in outputs.iter().flat_map(|output| &output.parts) {
            let Some(latitude) = &part.latitude else { continue };
            let (launches, lines) = kernel.varied.entry(latitude.cause).or_default();
            *launches += u64::from(causes.insert(latitude.cause));
            lines.extend(part.place.clone());
        }
        if causes.contains(&Cause::Order) {
            for (mark, adds_floats) in capture.ordered_atomics() {
                kernel.atomics[usize::from(!adds_floats)]
                    .insert((mark.file.clone(), mark.line), mark);
            }
        }
    }

    /// A note for each kernel and each cause.
    pub fn findings(&self) -> Vec<Finding> {
        let mut all = Vec::new();
        for (name, kernel) in &self.0 {
            let name = brief(name);
            let mut add = |mut finding: Finding| {
                (finding.kernel, finding.is_note) = (Some(name.clone()), true);
                all.push(finding);
            };
            let share = |count| format!("{count} of its {} recorded launches", kernel.launches);
            for (&cause, (count, lines)) in &kernel.varied {
                add(kernel.note(cause, format!("in {}, `{name}`", share(count)), lines));
            }
            for (why, count) in &kernel.omitted {
                let message =
                    format!("every backend will skip `{name}` in {}, because {why}", share(count));
                add(Finding::new(FindingKind::ApiError, message));
            }
        }
        all
    }
}

impl Kernel {
    fn note(&self, cause: Cause, subject: String, lines: &BTreeSet<Place>) -> Finding {
        let (kind, what) = match cause {
            Cause::Order => {
                (FindingKind::OrderDependence, "gives other bits under another schedule")
            }
            Cause::Race => (
                FindingKind::OrderDependence,
                "may give other bits under another schedule, because of a race",
            ),
            Cause::Width => {
                (FindingKind::OrderDependence, "gives other bits with another width of sub-group")
            }
            Cause::Rounding => (
                FindingKind::Arithmetic,
                "may give other bits on another device, because its code leaves roundings open",
            ),
            Cause::Untried => (
                FindingKind::OrderDependence,
                "has outputs that the simulator could not try under other schedules",
            ),
        };
        let mut finding = Finding::new(kind, format!("{subject} {what}"));
        if cause == Cause::Order {
            for (atomics, what) in self
                .atomics
                .iter()
                .zip(["float atomics", "atomics whose results depend on their order"])
            {
                finding.context.extend(
                    listed(atomics.keys()).map(|places| format!("it has {what} at {places}")),
                );
            }
            let labelled = |mark: &Mark| {
                Mark::new(
                    &mark.file,
                    mark.line,
                    mark.column,
                    "the order of the threads matters here",
                )
            };
            finding = finding
                .with_marks(self.atomics.iter().flat_map(|atomics| atomics.values()).map(labelled));
        }
        finding.context.extend(
            listed(lines.iter()).map(|places| format!("those outputs are written at {places}")),
        );
        finding
    }
}

fn listed<'a>(places: impl Iterator<Item = &'a Place>) -> Option<String> {
    let places = Vec::from_iter(places.map(|(file, line)| format!("{file}:{line}")));
    (!places.is_empty()).then(|| places.join(", "))
}
