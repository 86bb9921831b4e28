//! How far the values of a column are from the expected ones.

use std::collections::BTreeMap;

use coincide_core::compare::ulp_distance;
use coincide_core::table::Value;
use serde::{Deserialize, Serialize};

/// The rows that are from `from` to `to` ULP away.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    pub from: u64,
    pub to: u64,
    pub count: usize,
}

impl Bin {
    pub fn range(&self) -> String {
        if self.from == self.to {
            self.from.to_string()
        } else {
            format!("{}-{}", self.from, self.to)
        }
    }
}

/// As `ulp_distance`, but two NaNs are equal.
pub fn distance(a: Value, b: Value) -> Option<u64> {
    ulp_distance(a, b).or((a.to_f64().is_nan() && b.to_f64().is_nan()).then_some(0))
}

/// The bins that are not empty, of 0 and then of each power of two.
pub fn by_powers_of_two(distances: impl Iterator<Item = u64>) -> Vec<Bin> {
    let mut bins = BTreeMap::<u64, usize>::new();
    distances.for_each(|ulp| {
        *bins.entry(ulp.checked_ilog2().map_or(0, |bits| 1 << bits)).or_default() += 1
    });
    bins.into_iter()
        .map(|(from, count)| Bin { from, to: from + from.saturating_sub(1), count })
        .collect()
}
