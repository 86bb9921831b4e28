//! Tries a launch under other schedules, and reports where its writes then differ.

use coincide_core::backend::{Finding, FindingKind, Mark, Schedule};
use coincide_engine::machine::Grid;
use coincide_engine::memory::Writes;
use rustc_hash::FxHashSet;

use super::{Bench, Checked};
use crate::{Found, History};

/// The checks that need to know nothing of earlier work.
const CHECKS: [FindingKind; 5] = [
    FindingKind::Race,
    FindingKind::OutOfBounds,
    FindingKind::Misaligned,
    FindingKind::BarrierDivergence,
    FindingKind::OrderDependence,
];
/// So many of the differing bytes of each allocation are traced to their lines.
const MAX_DIFFERENCES: usize = 1 << 16;
const HELP: &str = "take slots from a prefix sum, sum floats in a fixed order and break ties by an id; if the order \
    is free, waive this";

impl Bench<'_> {
    /// Tries the reverse order and then random ones, `count` in all. The launch's own order `writes` this.
    pub(super) fn try_schedules(&mut self, writes: &Writes, count: u32) -> Vec<Found> {
        let seed = if let Schedule::Seeded(own) = self.grid.schedule { own } else { 0 };
        let seeded = (1..).map(|step| Schedule::Seeded(seed.wrapping_add(step)));
        let mut all = Vec::new();
        for schedule in [Schedule::Reverse].into_iter().chain(seeded).take(count as usize) {
            let Checked { mut findings, history, writes: other } =
                self.check(Grid { schedule, ..self.grid.clone() }, &CHECKS);
            let changed = match other {
                Ok(Some(other)) => self.differences([writes, &other], &history),
                Ok(None) => vec![self.dependence("it cannot finish")],
                Err(error) => vec![self.dependence(&format!("it fails: {error}"))],
            };
            findings.extend(
                changed.into_iter().filter(|_| self.checks.contains(FindingKind::OrderDependence)),
            );
            findings
                .iter_mut()
                .for_each(|found| found.finding.message += &format!(" (in {schedule})"));
            all.extend(findings);
        }
        all
    }

    /// For each line whose writes differ between two trials, the first such byte. The second has left this `history`.
    fn differences(&self, trials: [&Writes; 2], history: &History) -> Vec<Found> {
        let (mut found, mut lines) = (Vec::new(), FxHashSet::default());
        for (allocation, offsets) in self.memory.differences(trials) {
            for offset in offsets.take(MAX_DIFFERENCES) {
                let address = self.memory.address_in(allocation, offset).unwrap_or_default();
                let marks = self
                    .memory
                    .span_at(address, 1)
                    .map(|span| history.last_write(&span))
                    .unwrap_or_default();
                if lines.insert(marks.first().map(|mark| (mark.file.clone(), mark.line))) {
                    found.push(self.difference(address, marks));
                }
            }
        }
        found
    }

    /// The finding for the byte at `address`, whose last write has these `marks`.
    fn difference(&self, address: u64, marks: Vec<Mark>) -> Found {
        let object = self.memory.object_at(address);
        let place = object
            .map_or("a byte".into(), |it| format!("byte {} of {}", address - it.start, it.title()));
        let mut found =
            self.dependence(&format!("{place} is not what it is in {}", self.grid.schedule));
        if let Some(mark) = marks.first() {
            found.finding.message =
                format!("{}:{}: {}", mark.file, mark.line, found.finding.message);
        }
        Found { finding: found.finding.with_marks(marks), object: object.cloned(), ..found }
    }

    fn dependence(&self, problem: &str) -> Found {
        let message = format!("in `{}`: {problem}", self.grid.name);
        let mut finding = Finding::new(FindingKind::OrderDependence, message).with_help(HELP);
        finding.kernel = Some(self.grid.name.clone());
        Found {
            ptx_line: self.grid.program().functions[0].blocks[0].end_site.ptx_line,
            ..finding.into()
        }
    }
}
