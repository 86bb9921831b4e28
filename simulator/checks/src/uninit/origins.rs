//! Where undefined values were first picked up.

use coincide_core::backend::{FindingKind, Mark};
use coincide_engine::memory::{Home, Object};
use coincide_ptx::program::Site;
use rustc_hash::FxHashMap;

use super::device::HELP;
use crate::places::KernelSites;
use crate::report::Report;

/// Beyond so many, an origin names its array and no longer its element.
const MAX_ORIGINS: usize = 1 << 14;

/// The numbers that a screen gives to all origins of each kind.
const ANY_UNSET: u32 = u32::MAX;
const ANY_ARITHMETIC: u32 = u32::MAX - 1;

pub struct Origin {
    place: u32,
    what: String,
    pub kind: FindingKind,
    pub help: &'static str,
    /// The memory that the value was read from, and its address there if that is remembered.
    pub object: Option<Object>,
    address: Option<u64>,
    /// Whether it is a variable, or shared memory, of a library's own kernel.
    pub is_in_library: bool,
    pub has_source_names: bool,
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
    numbers: FxHashMap<(u32, Option<u64>, bool), u32>,
    is_anonymous: bool,
}

impl Origins {
    /// Those of a screen, which shows none and so need not tell them apart.
    pub fn anonymous() -> Self {
        Self { is_anonymous: true, ..Self::default() }
    }

    /// The number, from 1, of the unset value at `site`. A `detail` tells those at one site apart, and
    /// `describe` is told whether it may use that. For memory, the detail is the address.
    pub fn number(
        &mut self,
        (report, site): (&mut Report<'_>, Site),
        (detail, object): (Option<u64>, Option<&Object>),
        describe: impl FnOnce(&Report<'_>, bool) -> String,
    ) -> u32 {
        if self.is_anonymous {
            return ANY_UNSET;
        }
        let place = report.place(site);
        self.find_or_add((place, detail, false), |has_room| {
            let is_global = object.is_some_and(|object| matches!(object.home, Home::Device { .. }));
            Origin {
                place,
                what: describe(report, has_room),
                kind: FindingKind::Uninitialized,
                help: HELP,
                object: object.cloned(),
                address: detail.filter(|_| has_room),
                is_in_library: !is_global && report.is_in_library(site),
                has_source_names: object
                    .zip(detail)
                    .is_some_and(|(object, address)| report.named(object, address).is_some()),
            }
        })
    }

    /// Likewise for the undefined result of a computation.
    pub fn arithmetic(
        &mut self,
        (report, site): (&mut Report<'_>, Site),
        detail: u64,
        help: &'static str,
        describe: impl FnOnce(bool) -> String,
    ) -> u32 {
        if self.is_anonymous {
            return ANY_ARITHMETIC;
        }
        let place = report.place(site);
        self.find_or_add((place, Some(detail), true), |has_room| Origin {
            place,
            what: describe(has_room),
            kind: FindingKind::Arithmetic,
            help,
            object: None,
            address: None,
            is_in_library: false,
            has_source_names: false,
        })
    }

    fn find_or_add(
        &mut self,
        mut key: (u32, Option<u64>, bool),
        make: impl FnOnce(bool) -> Origin,
    ) -> u32 {
        let has_room = self.all.len() < MAX_ORIGINS || self.numbers.contains_key(&key);
        key.1.take_if(|_| !has_room);
        *self.numbers.entry(key).or_insert_with(|| {
            self.all.push(make(has_room));
            self.all.len() as u32
        })
    }

    /// The kind of finding that the use of a value from this origin is.
    pub fn kind(&self, number: u32) -> FindingKind {
        let anonymous = if number == ANY_ARITHMETIC {
            FindingKind::Arithmetic
        } else {
            FindingKind::Uninitialized
        };
        self.get(number).map_or(anonymous, |origin| origin.kind)
    }

    /// Whether two values were read from the same place in memory, as far as that is remembered.
    pub fn are_one_place(&self, numbers: [u32; 2]) -> bool {
        let [first, second] = numbers.map(|number| {
            let Origin { object, address, .. } = self.get(number)?;
            Some((object.as_ref().filter(|it| it.home.is_between_threads())?.start, *address))
        });
        first
            .zip(second)
            .is_some_and(|(a, b)| a.0 == b.0 && a.1.zip(b.1).is_none_or(|(a, b)| a == b))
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
