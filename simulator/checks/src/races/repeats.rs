//! Remembers the threads that have all stored one value to one place. Each may read that value back
//! without a barrier, because it gets the same result in any order.

use rustc_hash::FxHashMap;

use super::clocks::AtomicLocation;
use super::records::Kind;
use coincide_engine::lanes::{LANES, Lanes};

/// With more, all are forgotten, and such a read counts as the race that it formally is.
const MAX_LOCATIONS: usize = 4096;

/// A group's number and a thread's index.
type Who = (u32, usize);

/// For a group and a location, the lanes of each warp that have stored its value.
#[derive(Default)]
pub struct Repeats(FxHashMap<(u32, AtomicLocation), [Lanes; LANES]>);

impl Repeats {
    /// `first` is the thread whose store it repeats, if that is of the same group.
    pub fn add(&mut self, location: AtomicLocation, (group, thread): Who, first: Option<usize>) {
        if self.0.len() >= MAX_LOCATIONS {
            self.0.clear();
        }
        let warps = self.0.entry((group, location)).or_default();
        for thread in first.into_iter().chain([thread]) {
            warps[thread / LANES] |= Lanes::one(thread % LANES);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sees an access, and returns whether it is such a read.
    #[inline]
    pub fn excuses(
        &mut self,
        location: AtomicLocation,
        (group, thread): Who,
        kind: Kind,
        is_unchanged: bool,
    ) -> bool {
        if self.0.is_empty() {
            return false;
        }
        if kind.writes() && !is_unchanged {
            self.0.remove(&(group, location));
        }
        let has_stored = |warps: &[Lanes; LANES]| warps[thread / LANES].contains(thread % LANES);
        !kind.writes() && self.0.get(&(group, location)).is_some_and(has_stored)
    }

    /// After a barrier, the stores are ordered, and a read must be recorded like any other.
    pub fn clear(&mut self, group: u32) {
        if !self.0.is_empty() {
            self.0.retain(|(other, _), _| *other != group);
        }
    }
}
