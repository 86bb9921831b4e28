//! How far the values of a column are from the expected ones.

use std::collections::BTreeMap;

use coincide_core::compare::ulp_distance;
use coincide_core::table::Value;
use serde::{Deserialize, Serialize};

/// One bar of a histogram of distances, which are in units in the last place (ULP).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    /// The smallest distance in the bin.
    pub from: u64,
    /// The largest distance in the bin.
    pub to: u64,
    /// How many rows have such a distance.
    pub count: usize,
}

impl Bin {
    /// The bin's label, such as `4-7`.
    pub fn range(&self) -> String {
        if self.from == self.to {
            self.from.to_string()
        } else {
            format!("{}-{}", self.from, self.to)
        }
    }
}

/// The distance between two values in ULP. Two NaNs count as equal.
pub fn distance(a: Value, b: Value) -> Option<u64> {
    ulp_distance(a, b).or((a.to_f64().is_nan() && b.to_f64().is_nan()).then_some(0))
}

/// Sorts `distances` into one bin for 0 and one for each power of two, and omits empty bins.
pub fn by_powers_of_two(distances: impl Iterator<Item = u64>) -> Vec<Bin> {
    let mut bins = BTreeMap::<u64, usize>::new();
    distances.for_each(|ulp| {
        *bins.entry(ulp.checked_ilog2().map_or(0, |bits| 1 << bits)).or_default() += 1
    });
    bins.into_iter()
        .map(|(from, count)| Bin { from, to: from + from.saturating_sub(1), count })
        .collect()
}
