//! The rows of a table's events, for twins and generators.

use std::ops::Range;

use coincide_core::Error;
use coincide_core::table::{Schema, Table};

/// The rows of each event.
pub fn events(offsets: &[u32]) -> impl Iterator<Item = Range<usize>> {
    offsets.array_windows().map(|&[first, end]| first as usize..end as usize)
}

/// Every row, with the number and the rows of its event.
pub fn rows(offsets: &[u32]) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
    let each = |(number, event): (usize, Range<usize>)| {
        event.clone().map(move |row| (row, number, event.clone()))
    };
    events(offsets).enumerate().flat_map(each)
}

/// A table of one event, from the bits of each row's fields, which all have 32.
pub fn one_event<const N: usize>(schema: Schema, rows: &[[u32; N]]) -> Result<Table, Error> {
    let column = |field: usize| rows.iter().flat_map(|row| row[field].to_ne_bytes()).collect();
    Table::new(schema, &[0, rows.len() as u32], &(0..N).map(column).collect::<Vec<Vec<u8>>>())
}
