//! The schedules that a simulator runs a case under, and the finding when their results differ.

use coincide_core::backend::Schedule;
use serde::{Deserialize, Serialize};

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
