//! The schedules that a simulator runs a case under, and the finding when their results differ.

use coincide_core::backend::{Finding, FindingKind, Mark, Schedule};
use serde::{Deserialize, Serialize};

use super::LocatedFinding;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedules {
    pub count: u32,
    /// That of the third. Each further one has the next.
    pub seed: u64,
}

impl Schedules {
    pub const DEFAULT: Self = Self { count: 2, seed: 1 };

    /// Those after the first, which is forward.
    pub fn further(self) -> impl Iterator<Item = Schedule> {
        let seeded = (0..).map(move |step| Schedule::Seeded(self.seed.wrapping_add(step)));
        [Schedule::Reverse].into_iter().chain(seeded).take(self.count as usize - 1)
    }

    /// The command's options for them.
    pub fn options(self) -> String {
        let count =
            (self.count != Self::DEFAULT.count).then(|| format!(" --schedules {}", self.count));
        let seed = (self.seed != Self::DEFAULT.seed).then(|| format!(" --seed {}", self.seed));
        count.into_iter().chain(seed).collect()
    }
}

impl Default for Schedules {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl LocatedFinding {
    /// Turns the mismatch between a result in forward order, as expected, and one under `schedule`
    /// into what it means. The marks are those of the value's last write in each, in that order.
    pub(super) fn into_order_dependence(self, schedule: Schedule, writes: [Vec<Mark>; 2]) -> Self {
        let mut marks: Vec<Mark> = Vec::new();
        for (schedule, mut write) in [Schedule::Forward, schedule].into_iter().zip(writes) {
            write.iter_mut().take(1).for_each(|mark| mark.label += &format!(", in {schedule}"));
            write.retain(|mark| !marks.contains(mark));
            marks.extend(write);
        }
        let place = marks.first().map(|mark| format!("{}:{}: ", mark.file, mark.line));
        let difference = self.finding.message.replacen(": expected", ": forward order gives", 1);
        let difference = difference.replacen(", got", &format!(", {schedule} gives"), 1);
        let finding =
            Finding::new(FindingKind::OrderDependence, place.unwrap_or_default() + &difference);
        let help = "take slots from a prefix sum, sum floats in a fixed order and break ties by an id; \
                    if the order is free, say so with `unordered`, `labels` or a tolerance";
        Self { finding: finding.with_marks(marks).with_help(help), ..self }
    }
}
