//! The orders in which a simulator runs the threads of a case.

use coincide_core::backend::Schedule;
use serde::{Deserialize, Serialize};

/// A series of schedules: first forward order, then reverse order, then random orders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedules {
    /// How many schedules to run.
    pub count: u32,
    /// The seed of the first random schedule. Each later one uses the next number.
    pub seed: u64,
}

impl Schedules {
    /// Forward and reverse order.
    pub const DEFAULT: Self = Self { count: 2, seed: 1 };

    /// The schedules that follow the forward one.
    pub fn further(self) -> impl Iterator<Item = Schedule> {
        let seeded = (0..).map(move |step| Schedule::Seeded(self.seed.wrapping_add(step)));
        [Schedule::Reverse].into_iter().chain(seeded).take(self.count as usize - 1)
    }

    /// The command-line options that select these schedules, each after a space.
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
