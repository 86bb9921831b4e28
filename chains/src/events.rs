//! The rows of a table's events, for kernels and their twins.

use std::ops::Range;

use coincide_core::args;
use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, Rows};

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

/// The three arguments from which a kernel finds the event of each of a table's rows.
pub fn in_events(batch: &Batch<'_>, rows: &Rows) -> Vec<Arg> {
    args![rows.capacity() as u32, rows.offsets(), batch.events() as u32]
}

/// Like [`in_events`], for a kernel that takes the number of rows from the offsets.
pub fn of_events(batch: &Batch<'_>, rows: &Rows) -> Vec<Arg> {
    args![rows.offsets(), batch.events() as u32]
}
