//! How far a result may be from the expected value, and which values are compared with which.

use std::collections::HashMap;
use std::ops::Range;

use super::ulp_distance;
use crate::table::{Value, Values};

/// How far a result may be from the expected one. By default it must have the same bits.
///
/// A value passes if its error is within `ulp`, or within `absolute` plus `relative` times the
/// expected value. A NaN matches only a NaN, and an infinity only the same infinity.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Tolerance {
    /// Steps between neighbouring floats, or the difference of integers.
    pub ulp: Option<u64>,
    /// The allowed absolute error.
    pub absolute: Option<f64>,
    /// The allowed error, as a fraction of the expected value.
    pub relative: Option<f64>,
    /// Which values are paired, in each event of each column on its own.
    pub arrangement: Arrangement,
    /// The labels that mean "none", as every negative one does.
    pub none: Vec<i64>,
}

/// Which values of two columns are compared with each other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arrangement {
    /// Those in the same row.
    #[default]
    Fixed,
    /// Those in the same row once both are sorted.
    Unordered,
    /// Those in the same row, up to a renumbering. "None" matches only "none".
    Labels,
}

impl Tolerance {
    /// Each row that does not fit, with its expected and its actual value.
    pub(super) fn mismatches<'a>(
        &'a self,
        wanted: Values<'a>,
        given: Values<'a>,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (usize, Value, Value)> + 'a {
        let [wanted, given] = [wanted, given].map(|values| self.arranged(values, rows.clone()));
        let mut fits = self.judge();
        let pairs =
            rows.zip(wanted).zip(given).map(|((row, expected), actual)| (row, expected, actual));
        pairs.filter(move |&(_, expected, actual)| !fits(expected, actual))
    }

    /// Says of each pair of one event in turn, the expected value first, whether it fits.
    #[doc(hidden)]
    pub fn judge(&self) -> impl FnMut(Value, Value) -> bool {
        let (mut forward, mut backward) = (HashMap::new(), HashMap::new());
        let label = move |value: Value| {
            let is_some =
                |&label: &i128| label >= 0 && self.none.iter().all(|&none| label != none.into());
            value.to_integer().filter(is_some)
        };
        move |expected: Value, actual: Value| {
            if self.arrangement != Arrangement::Labels || expected.to_integer().is_none() {
                return self.allows(expected, actual);
            }
            let (Some(a), Some(b)) = (label(expected), label(actual)) else {
                return label(expected) == label(actual);
            };
            // Labels pair up as they first appear, and a misfit pairs nothing.
            if !forward.contains_key(&a) && !backward.contains_key(&b) {
                forward.insert(a, b);
                backward.insert(b, a);
            }
            forward.get(&a) == Some(&b)
        }
    }

    /// The values in the order in which they are paired. A column may be large, so none is copied.
    fn arranged<'a>(
        &self,
        values: Values<'a>,
        rows: Range<usize>,
    ) -> impl Iterator<Item = Value> + use<'a> {
        let sorted = (self.arrangement == Arrangement::Unordered).then(|| {
            let mut order: Vec<u32> = rows.clone().map(|row| row as u32).collect();
            order.sort_by(|&a, &b| {
                let [a, b] = [a, b].map(|row| values.get(row as usize));
                let floats = || a.canonical().to_f64().total_cmp(&b.canonical().to_f64());
                a.to_integer().cmp(&b.to_integer()).then_with(floats)
            });
            order
        });
        rows.enumerate().map(move |(place, row)| {
            values.get(sorted.as_ref().map_or(row, |order| order[place] as usize))
        })
    }

    fn allows(&self, expected: Value, actual: Value) -> bool {
        if expected.canonical().bytes() == actual.canonical().bytes() {
            return true;
        }
        let (wanted, given) = (expected.to_f64(), actual.to_f64());
        let Some(steps) =
            ulp_distance(expected, actual).filter(|_| wanted.is_finite() && given.is_finite())
        else {
            return false;
        };
        let distance =
            if expected.to_integer().is_some() { steps as f64 } else { (wanted - given).abs() };
        let bound = self.absolute.unwrap_or(0.0) + self.relative.unwrap_or(0.0) * wanted.abs();
        self.ulp.is_some_and(|ulp| steps <= ulp)
            || self.absolute.or(self.relative).is_some() && distance <= bound
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::compare_within;
    use crate::table::{Element, Table};

    fn passes<T: Element>(tolerance: &Tolerance, expected: &[T], actual: &[T]) -> bool {
        let offsets = [0, expected.len() as u32];
        let table =
            |values| Table::builder("t", "row", &offsets).column("c", values).build().unwrap();
        compare_within(&table(expected), &table(actual), tolerance).is_none()
    }

    #[test]
    fn each_bound_ends_where_it_says() {
        let ulp = Tolerance { ulp: Some(1), ..Tolerance::default() };
        assert!(passes(&ulp, &[1.0_f32], &[1.0_f32.next_up()]));
        assert!(!passes(&ulp, &[1.0_f32], &[1.0_f32.next_up().next_up()]));
        let both = Tolerance { absolute: Some(1.0), relative: Some(0.25), ..Tolerance::default() };
        assert!(passes(&both, &[-8.0_f64, 0.0], &[-5.0, 1.0]));
        assert!(!passes(&both, &[-8.0_f64], &[-4.99]));
        let none = Tolerance { absolute: Some(0.0), ..Tolerance::default() };
        assert!(passes(&none, &[0.0_f32], &[-0.0]));
        assert!(!passes(&none, &[u64::MAX], &[u64::MAX - 1]));
    }

    #[test]
    fn no_tolerance_reaches_nan_or_infinity() {
        let wide =
            Tolerance { ulp: Some(u64::MAX), relative: Some(f64::MAX), ..Tolerance::default() };
        for (expected, actual) in
            [(f32::INFINITY, f32::MAX), (f32::MAX, f32::INFINITY), (f32::NAN, 1.0)]
        {
            assert!(!passes(&wide, &[expected], &[actual]));
        }
    }

    #[test]
    fn unordered_values_are_counted() {
        let unordered = Tolerance { arrangement: Arrangement::Unordered, ..Tolerance::default() };
        assert!(passes(&unordered, &[f32::NAN, 1.0, -2.0], &[1.0, -f32::NAN, -2.0]));
        assert!(!passes(&unordered, &[1, 1, 2], &[1, 2, 2]));
    }

    #[test]
    fn labels_may_be_renumbered_but_not_merged_split_or_dropped() {
        let labels = Tolerance { arrangement: Arrangement::Labels, ..Tolerance::default() };
        assert!(passes(&labels, &[0, 1, 0, -1, 2], &[7, 0, 7, -1, 1]));
        assert!(passes(
            &Tolerance { none: vec![99], ..labels.clone() },
            &[0, -1, -1],
            &[1, 99, -1]
        ));
        for wrong in [[7, 7, 7, -1, 1], [7, 0, 3, -1, 1], [7, 0, 7, 4, 1], [7, -1, 7, -1, 1]] {
            assert!(!passes(&labels, &[0, 1, 0, -1, 2], &wrong), "{wrong:?}");
        }
    }
}
