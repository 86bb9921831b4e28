//! Where undefined values were first picked up.

use coincide_core::backend::Mark;
use coincide_engine::memory::{Home, Object};
use coincide_ptx::program::Site;
use rustc_hash::FxHashMap;

use crate::places::KernelSites;
use crate::report::Report;

/// Beyond so many, an origin names its array and no longer its element.
const MAX_ORIGINS: usize = 1 << 14;

pub struct Origin {
    place: u32,
    what: String,
    /// The memory that the value was read from.
    pub object: Option<Object>,
    /// Whether it is a variable, or shared memory, of a library's own kernel.
    pub is_in_library: bool,
}

impl Origin {
    /// Words for a message that starts at `shown`, and a mark.
    pub fn describe(&self, places: &KernelSites, shown: &str) -> (String, Option<Mark>) {
        let place = places.get(self.place);
        let at =
            if place.shown == shown { String::new() } else { format!(" (at {})", place.shown) };
        (format!("{}{at}", self.what), place.mark(&self.what))
    }
}

#[derive(Default)]
pub struct Origins {
    all: Vec<Origin>,
    numbers: FxHashMap<(u32, Option<u64>), u32>,
    is_anonymous: bool,
}

impl Origins {
    /// Those of a screen, which shows none and so need not tell them apart.
    pub fn anonymous() -> Self {
        Self { is_anonymous: true, ..Self::default() }
    }

    /// The number, from 1, of the origin at `site`. A `detail` tells those at one site apart, and
    /// `describe` is told whether it may use that.
    pub fn number(
        &mut self,
        (report, site): (&mut Report<'_>, Site),
        (detail, object): (Option<u64>, Option<&Object>),
        describe: impl FnOnce(bool) -> String,
    ) -> u32 {
        if self.is_anonymous {
            return u32::MAX;
        }
        let place = report.place(site);
        let has_room = self.all.len() < MAX_ORIGINS || self.numbers.contains_key(&(place, detail));
        *self.numbers.entry((place, detail.filter(|_| has_room))).or_insert_with(|| {
            let is_global = object.is_some_and(|object| matches!(object.home, Home::Device { .. }));
            let is_in_library = !is_global && report.is_in_library(site);
            self.all.push(Origin {
                place,
                what: describe(has_room),
                object: object.cloned(),
                is_in_library,
            });
            self.all.len() as u32
        })
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// Forgets all but the first `count`.
    pub fn truncate(&mut self, count: usize) {
        if count < self.all.len() {
            self.all.truncate(count);
            self.numbers.retain(|_, number| *number as usize <= count);
        }
    }

    pub fn get(&self, number: u32) -> Option<&Origin> {
        self.all.get((number as usize).checked_sub(1)?)
    }
}
