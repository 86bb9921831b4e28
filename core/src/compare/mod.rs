//! Compares a table with the expected one. Every check of results goes through this module.
//!
//! A NaN equals any other NaN, whatever its payload. All other values, including the sign of zero,
//! must have the same bits unless a [`Tolerance`] allows otherwise.

mod tolerance;

use std::fmt;

pub use tolerance::{Arrangement, Tolerance};

use crate::table::{Table, Value, Values};

/// The first way in which a table differs from the expected one.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Difference {
    /// The tables have different columns or numbers of events, as described.
    Shape(String),
    /// An event has the wrong number of rows.
    #[non_exhaustive]
    Rows {
        /// The first such event.
        event: usize,
        /// Its number of rows in the expected table.
        expected: usize,
        /// Its number of rows in the other.
        actual: usize,
        /// How many events have the wrong number.
        differing_events: usize,
    },
    /// A value is wrong.
    #[non_exhaustive]
    Value {
        /// The first column with a wrong value.
        column: String,
        /// The event of its first wrong value.
        event: usize,
        /// That value's row within the event.
        row: usize,
        /// What it should be.
        expected: Value,
        /// What it is.
        actual: Value,
        /// How many rows of the column differ.
        differing_rows: usize,
        /// How many rows the column has.
        rows: usize,
    },
}

/// Compares two tables; `None` means that they are the same.
pub fn compare(expected: &Table, actual: &Table) -> Option<Difference> {
    compare_within(expected, actual, &Tolerance::default())
}

/// Compares two tables; `None` means that they are as alike as `tolerance` asks.
pub fn compare_within(
    expected: &Table,
    actual: &Table,
    tolerance: &Tolerance,
) -> Option<Difference> {
    let (wanted, given) = (describe_shape(expected), describe_shape(actual));
    if wanted != given {
        return Some(Difference::Shape(format!("expected {wanted}, got {given}")));
    }
    compare_rows(expected, actual).or_else(|| {
        let mut pairs = expected.columns().zip(actual.columns());
        pairs.find_map(|(wanted, given)| {
            compare_values(expected.offsets(), wanted, given, tolerance)
        })
    })
}

fn describe_shape(table: &Table) -> String {
    let columns: Vec<String> = (table.schema().columns.iter())
        .map(|column| format!("{}: {}", column.name, column.element))
        .collect();
    format!("{} events of ({})", table.events(), columns.join(", "))
}

fn compare_rows(expected: &Table, actual: &Table) -> Option<Difference> {
    let mut wrong = (0..expected.events())
        .map(|event| (event, expected.event_rows(event).len(), actual.event_rows(event).len()))
        .filter(|(_, expected, actual)| expected != actual);
    let (event, expected, actual) = wrong.next()?;
    Some(Difference::Rows { event, expected, actual, differing_events: 1 + wrong.count() })
}

fn compare_values(
    offsets: &[u32],
    wanted: Values<'_>,
    given: Values<'_>,
    tolerance: &Tolerance,
) -> Option<Difference> {
    if wanted.bytes == given.bytes {
        return None;
    }
    let events = offsets.array_windows().map(|&[start, end]| start as usize..end as usize);
    let mut wrong = events.flat_map(|rows| tolerance.mismatches(wanted, given, rows));
    let (row, expected, actual) = wrong.next()?;
    let event = offsets.partition_point(|&offset| offset as usize <= row) - 1;
    Some(Difference::Value {
        column: wanted.column.name.clone(),
        event,
        row: row - offsets[event] as usize,
        expected,
        actual,
        differing_rows: 1 + wrong.count(),
        rows: wanted.bytes.len() / wanted.column.element.size(),
    })
}

/// How many steps between neighbouring floats separate two values, where -0 and +0 are
/// neighbours; for integers, their difference. `None` for a NaN or for two types.
pub fn ulp_distance(a: Value, b: Value) -> Option<u64> {
    fn ordinal(value: Value) -> Option<i128> {
        let float =
            |negative: bool, magnitude: i128| if negative { -1 - magnitude } else { magnitude };
        Some(match value {
            Value::F32(x) if !x.is_nan() => float(x.is_sign_negative(), x.abs().to_bits().into()),
            Value::F64(x) if !x.is_nan() => float(x.is_sign_negative(), x.abs().to_bits().into()),
            _ => value.to_integer()?,
        })
    }
    if std::mem::discriminant(&a) != std::mem::discriminant(&b) {
        return None;
    }
    ordinal(a)?.abs_diff(ordinal(b)?).try_into().ok()
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shape(description) => formatter.write_str(description),
            Self::Rows { event, expected, actual, differing_events } => write!(
                formatter,
                "event {event}: expected {expected} rows, got {actual}; \
                 events with the wrong number: {differing_events}"
            ),
            Self::Value { column, event, row, expected, actual, differing_rows, rows } => {
                let values = describe_values(*expected, *actual);
                write!(
                    formatter,
                    "column `{column}`, event {event}, row {row}: {values}; {differing_rows} of {rows} rows differ"
                )
            }
        }
    }
}

/// Says what was expected, what came, and how far apart the two are.
pub fn describe_values(expected: Value, actual: Value) -> String {
    let distance = match (ulp_distance(expected, actual), expected) {
        (None, _) => "one is NaN".to_owned(),
        (Some(ulp), Value::F32(_) | Value::F64(_)) => format!("{ulp} ULP apart"),
        (Some(steps), _) => format!("{steps} apart"),
    };
    format!("expected {}, got {}, {distance}", with_bits(expected), with_bits(actual))
}

fn with_bits(value: Value) -> String {
    match value {
        Value::F32(float) => format!("{value} ({:#010x})", float.to_bits()),
        Value::F64(float) => format!("{value} ({:#018x})", float.to_bits()),
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use similar_asserts::assert_eq;

    use super::*;

    fn table(offsets: &[u32], z: &[f32]) -> Table {
        let builder = Table::builder("vertices", "vertex", offsets);
        builder.column("z", z).build().unwrap()
    }

    #[test]
    fn nan_equals_nan_whatever_its_payload() {
        let other_nan = f32::from_bits(0xffc0_1234);
        assert_eq!(compare(&table(&[0, 1], &[f32::NAN]), &table(&[0, 1], &[other_nan])), None);
    }

    #[test]
    fn the_sign_of_zero_is_a_difference_and_empty_events_do_not_shift_it() {
        let offsets = [0, 1, 1, 4];
        let expected = table(&offsets, &[1.0, 2.0, 0.0, 4.0]);
        let actual = table(&offsets, &[1.0, 2.0, -0.0, f32::NAN]);
        assert_eq!(
            compare(&expected, &actual).unwrap().to_string(),
            "column `z`, event 2, row 1: expected 0.0 (0x00000000), got -0.0 (0x80000000), \
             1 ULP apart; 2 of 4 rows differ"
        );
    }

    #[test]
    fn rows_in_the_wrong_event_are_a_difference() {
        let (expected, actual) = (table(&[0, 1, 2], &[1.0; 2]), table(&[0, 2, 2], &[1.0; 2]));
        assert_eq!(
            compare(&expected, &actual).unwrap().to_string(),
            "event 0: expected 1 rows, got 2; events with the wrong number: 2"
        );
    }

    #[test]
    fn a_missing_empty_event_is_a_difference() {
        assert_eq!(
            compare(&table(&[0, 0], &[]), &table(&[0], &[])).unwrap().to_string(),
            "expected 1 events of (z: f32), got 0 events of (z: f32)"
        );
    }

    #[test]
    fn ulp_distance_counts_the_floats_between() {
        assert_eq!(ulp_distance(1.0_f32.into(), 2.0_f32.into()), Some(1 << 23));
        assert_eq!(ulp_distance(f64::MAX.into(), f64::INFINITY.into()), Some(1));
        assert_eq!(ulp_distance(i64::MIN.into(), i64::MAX.into()), Some(u64::MAX));
        assert_eq!(ulp_distance(f32::NAN.into(), 1.0_f32.into()), None);
    }
}
