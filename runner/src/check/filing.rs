//! Adds findings and hashes to an outcome while its job runs.

use coincide_core::backend::{Finding, FindingKind};
use coincide_core::table::Table;

use super::source_lines::Texts;
use crate::Stop;
use crate::case::Waiver;
use crate::case::chain::hashes;
use crate::results::{LocatedFinding, Outcome, Waived};

impl Outcome {
    /// Keeps a case from passing when its unoptimised build should have been checked and was not.
    pub(crate) fn require_unoptimised_build(&self) -> Result<(), Stop> {
        match self.unchecked.as_ref().filter(|_| self.findings.is_empty()) {
            Some(why) => Err(Stop::Unavailable(format!(
                "the optimised build is right, but the unoptimised one could not be checked: {why}\n\
                 `--schedules 1` checks the optimised build alone"
            ))),
            None => Ok(()),
        }
    }

    /// Records a finding as a fault, a note or a waived fault, unless a similar one is already
    /// recorded or its kind is switched off. `context` is appended to its message, and says which
    /// run it is from. A repeat that has the source's own names takes the place of the first.
    pub(super) fn add(
        &mut self,
        found: impl Into<LocatedFinding>,
        waivers: &[Waiver],
        context: &str,
    ) {
        let mut located: LocatedFinding = found.into();
        if !self.looks_for(located.finding.kind) {
            return;
        }
        if waivers.iter().chain(&self.project_waivers).any(Waiver::names_a_function) {
            Texts::new(None).add_lines([&mut located.finding].into_iter());
        }
        let waiver = self.waiver_for(&located.finding, waivers);
        // A line may race with several others, and each of those is a fault of its own.
        let is_new = |known: &Finding| {
            !known.is_like(&located.finding)
                || known.kernel_stem() != located.finding.kernel_stem()
                || known.kind == FindingKind::Race
                    && !known.is_note
                    && known.lines() != located.finding.lines()
        };
        let is_new = match &waiver {
            Some(waiver) => self
                .waived
                .iter()
                .all(|known| known.waiver != waiver.name || is_new(&known.finding)),
            None => self.findings.iter().map(|known| &known.finding).chain(&self.notes).all(is_new),
        };
        if !is_new && located.finding.has_source_names {
            let is_it = |known: &&mut Finding| {
                !known.has_source_names
                    && known.is_like(&located.finding)
                    && known.kernel_stem() == located.finding.kernel_stem()
                    && (known.kind != FindingKind::Race || known.lines() == located.finding.lines())
                    && known
                        .variable
                        .iter()
                        .all(|name| located.finding.variable.as_ref().is_none_or(|own| own == name))
            };
            self.all_findings_mut()
                .find(is_it)
                .into_iter()
                .for_each(|known| *known = located.finding.clone());
        }
        located.finding.message += context;
        match waiver {
            _ if !is_new => {}
            Some(Waiver { reason, name, .. }) => {
                self.waived.push(Waived { finding: located.finding, reason, waiver: name })
            }
            None if located.finding.is_note => self.notes.push(located.finding),
            None => self.findings.push(located),
        }
    }

    /// The first waiver of the case's `waivers` or the project's that covers `finding`. One that names only one
    /// side of a race is used up by the first race that it covers.
    pub(crate) fn waiver_for(&self, finding: &Finding, waivers: &[Waiver]) -> Option<Waiver> {
        let is_used_up = |waiver: &Waiver| {
            let is_other = |known: &Waived| {
                known.waiver == waiver.name
                    && !known.finding.is_note
                    && known.finding.lines() != finding.lines()
            };
            waiver.is_one_sided() && !finding.is_note && self.waived.iter().any(is_other)
        };
        waivers
            .iter()
            .chain(&self.project_waivers)
            .find(|waiver| waiver.covers(finding) && !is_used_up(waiver))
            .cloned()
    }

    /// Records each of `findings`, with `context` after its message. Repeats are dropped, and
    /// `waivers` are applied.
    pub fn add_all(&mut self, findings: Vec<Finding>, waivers: &[Waiver], context: &str) {
        findings.into_iter().for_each(|finding| self.add(finding, waivers, context));
    }

    /// Whether uninitialised memory was read, which could by itself make results vary with the
    /// schedule.
    pub(super) fn has_junk(&self) -> bool {
        self.findings.iter().any(|known| known.finding.kind == FindingKind::Uninitialized)
    }

    pub(super) fn all_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        let faults = self.findings.iter_mut().map(|located| &mut located.finding);
        faults
            .chain(self.waived.iter_mut().map(|waived| &mut waived.finding))
            .chain(&mut self.notes)
    }

    /// Notes the hash of one run's results, and returns whether it is a new one.
    pub(super) fn add_hash(&mut self, results: &[Table]) -> bool {
        let columns: String =
            hashes::of(results).into_values().flat_map(|table| table.into_values()).collect();
        let hash = blake3::hash(columns.as_bytes()).to_string();
        let is_new = !self.hashes.contains(&hash);
        self.hashes.extend(is_new.then_some(hash));
        is_new
    }
}
