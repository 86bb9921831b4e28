//! The device-wide scan that divides a new table into events.

use coincide_core::chain::{Batch, Grid, Rows};
use coincide_core::device::View;
use coincide_core::twin::Twin;
use coincide_core::{Error, args};

/// Rows for the table `name`, given a `u32` count for each event that sums to at most `capacity`.
pub fn rows_from_counts(
    batch: &mut Batch<'_>,
    name: &str,
    counts: &View,
    capacity: usize,
) -> Result<Rows, Error> {
    let rows = batch.rows(name, capacity)?;
    let args = args![*counts, batch.events() as u32, rows.offsets()];
    batch.launch("scan_counts", Grid::Groups(1), args)?;
    Ok(rows)
}

pub fn twin() -> Twin {
    Twin::new("scan_counts", scan_counts)
}

fn scan_counts(counts: &[u32], events: u32, offsets: &mut [u32]) {
    offsets[0] = 0;
    for event in 0..events as usize {
        offsets[event + 1] = offsets[event] + counts[event];
    }
}
