//! Works out how far a value may move, from runs that have rounded in other ways.

use coincide_core::compare::{Arrangement, Tolerance};
use coincide_core::table::{ElementType, Table, Value};

/// A few runs do not meet the worst case, so a device may be this many times as far off as they were.
const MARGIN: f64 = 16.0;
/// A tolerance of more than this share of the values would say nothing about them.
const MAX_SHARE: f64 = 0.02;
/// Integers that are made from floats may move by a step or two, if they are at least this large.
const LEAST_MOVING_INTEGER: i128 = 64;
const MAX_INTEGER_STEPS: i128 = 2;

/// The tolerance for the elements in `first`, given what `others` have left in their place. It is `None` if they
/// differ by more than rounding can explain.
pub fn tolerance(element: ElementType, first: &[u8], others: &[Vec<u8>]) -> Option<Tolerance> {
    let size = element.size();
    let value = |bytes: &[u8], index: usize| element.read(&bytes[index * size..][..size]);
    let rows = (0..first.len() / size)
        .map(|index| (value(first, index), others.iter().map(move |other| value(other, index))));
    if element.is_float() { of_floats(element, rows) } else { of_integers(rows) }
}

/// Whether more than half of the integers differ although their `tolerance` is 1. That tolerance is given only where
/// rounding changes few of them, so it cannot explain this.
pub fn is_systematic(tolerance: &Tolerance, tables: [&Table; 2]) -> bool {
    let [Some(own), Some(other)] = tables.map(|table| table.columns().next()) else { return false };
    let element = own.column.element;
    let pairs = own.bytes.chunks(element.size()).zip(other.bytes.chunks(element.size()));
    tolerance.ulp == Some(1)
        && tolerance.arrangement == Arrangement::Fixed
        && !element.is_float()
        && pairs.len() < 2 * pairs.filter(|(own, other)| own != other).count()
}

fn of_integers(
    rows: impl Iterator<Item = (Value, impl Iterator<Item = Value>)>,
) -> Option<Tolerance> {
    let (mut steps, mut largest, mut moved, mut count) = (0, 0, 0, 0);
    for (own, others) in rows {
        let own = own.to_integer()?;
        largest = own.abs().max(largest);
        let distances = others.filter_map(Value::to_integer).map(|other| (other - own).abs());
        let distance = distances.max().unwrap_or(0);
        (steps, moved, count) = (steps.max(distance), moved + usize::from(distance > 0), count + 1);
    }
    let mut tolerance = Tolerance::default();
    tolerance.ulp = Some(if steps == 1 && moved * 8 <= count { 1 } else { 2 * steps as u64 });
    (steps <= MAX_INTEGER_STEPS && largest >= LEAST_MOVING_INTEGER * steps).then_some(tolerance)
}

/// Most values get by with a relative bound. An absolute one covers those that have come from a cancellation.
fn of_floats(
    element: ElementType,
    rows: impl Iterator<Item = (Value, impl Iterator<Item = Value>)>,
) -> Option<Tolerance> {
    let mut spreads = Vec::new();
    for (own, others) in rows {
        let distances = others
            .filter(|other| other.canonical().bytes() != own.canonical().bytes())
            .map(|other| (other.to_f64() - own.to_f64()).abs());
        let spread = distances.max_by(f64::total_cmp).unwrap_or(0.0);
        if !spread.is_finite() {
            return None;
        }
        spreads.extend(own.to_f64().is_finite().then_some((own.to_f64().abs(), spread)));
    }
    let unit = if element == ElementType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let moved = spreads.iter().filter(|&&(size, spread)| size > 0.0 && spread > 0.0);
    let mut shares = Vec::from_iter(moved.map(|(size, spread)| spread / size));
    shares.sort_unstable_by(f64::total_cmp);
    let usual = shares.get(shares.len() * 9 / 10).map_or(unit, |share| share.max(unit));
    let share = usual.min(MAX_SHARE / MARGIN);
    let excess = spreads.iter().map(|(size, spread)| spread - share * size).fold(0.0, f64::max);
    let sizes = spreads.iter().map(|&(size, _)| size).filter(|&size| size > 0.0);
    let mean_size = sizes.clone().sum::<f64>() / sizes.count().max(1) as f64;
    let mut tolerance = Tolerance::default();
    tolerance.relative = Some(rounded_up(MARGIN * share));
    tolerance.absolute = (excess > 0.0).then(|| rounded_up(MARGIN * excess));
    (MARGIN * excess <= MAX_SHARE * mean_size).then_some(tolerance)
}

/// A number with two digits, which is a little more than `bound`.
fn rounded_up(bound: f64) -> f64 {
    format!("{:.1e}", bound * 1.06).parse().unwrap_or(bound)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(first: &[f32], other: &[f32]) -> Option<Tolerance> {
        tolerance(
            ElementType::F32,
            bytemuck::cast_slice(first),
            &[bytemuck::cast_slice(other).to_vec()],
        )
    }

    #[test]
    fn a_last_bit_gives_a_relative_bound_and_a_cancellation_an_absolute_one() {
        let relative = of(&[1.0, 8.0], &[1.0_f32.next_up(), 8.0]).unwrap();
        assert_eq!((relative.relative, relative.absolute), (Some(2e-6), None));
        assert_eq!(of(&[1.0, 0.0], &[1.0, 1e-7]).unwrap().absolute, Some(1.7e-6));
    }

    #[test]
    fn values_that_have_changed_places_or_become_nan_get_no_tolerance() {
        assert_eq!(of(&[1.0, 2.0], &[2.0, 1.0]), None);
        assert_eq!(of(&[1.0, 2.0], &[1.0, f32::NAN]), None);
        assert_eq!(tolerance(ElementType::U8, &[0, 1], &[vec![1, 1]]), None);
    }
}
