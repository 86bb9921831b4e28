//! The logical time of a launch, and which group was running at each time.

use super::knowledge::Time;

#[derive(Default)]
pub struct Timeline {
    pub now: Time,
    /// Each time that another group came to touch memory, and that group's number.
    turns: Vec<(Time, u32)>,
    /// By its number, each group's index in the grid.
    pub groups: Vec<u64>,
}

impl Timeline {
    /// Returns a time that is after all accesses so far, and not after any later one.
    #[inline]
    pub fn tick(&mut self) -> Time {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn has_run_out(&self) -> bool {
        self.now == Time::MAX
    }

    /// Returns since when `group` has been the only one to touch memory.
    #[inline]
    pub fn turn_of(&mut self, group: u32) -> Time {
        match self.turns.last() {
            Some(&(since, running)) if running == group => since,
            _ => {
                let now = self.tick();
                self.turns.push((now, group));
                now
            }
        }
    }

    pub fn group_at(&self, time: Time) -> u32 {
        self.turns[self.turns.partition_point(|(since, _)| *since <= time) - 1].1
    }
}
