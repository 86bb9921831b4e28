//! Device-wide prefix sums, and the event offsets of the tables that are built with them.

use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, Grid, Rows};
use coincide_core::device::View;
use coincide_core::twin::Twin;
use coincide_core::{Error, args};

/// As in `kernels-cl/scan.cl`.
const CHUNK: usize = 2048;

/// Exactly as many rows for the table `name` as `from` has `u32` `flags` of 1, and the scan of
/// those. It waits for the device.
pub fn rows_from_flags(
    batch: &mut Batch<'_>,
    name: &str,
    flags: &View,
    from: &Rows,
) -> Result<(Rows, View), Error> {
    rows_from_sizes(batch, name, flags, from, from.capacity())
}

/// Like [`rows_from_flags`], where each row of `from` makes a number of rows, and all at most `most`.
pub fn rows_from_sizes(
    batch: &mut Batch<'_>,
    name: &str,
    sizes: &View,
    from: &Rows,
    most: usize,
) -> Result<(Rows, View), Error> {
    let (rows, before) = roomy_rows_from_sizes(batch, name, sizes, from, most)?;
    Ok((batch.shrink(rows)?, before))
}

/// Like [`rows_from_sizes`], but it does not wait, and so leaves room for the `most` rows.
pub fn roomy_rows_from_sizes(
    batch: &mut Batch<'_>,
    name: &str,
    sizes: &View,
    from: &Rows,
    most: usize,
) -> Result<(Rows, View), Error> {
    let (before, rows) = (scan(batch, "rows_before", sizes)?, batch.rows(name, most)?);
    let args = args![from.offsets(), batch.events() as u32, before, rows.offsets()];
    batch.launch("scan_pick_offsets", Grid::Items(batch.events() + 1), args)?;
    Ok((rows, before))
}

/// For each of some `u32` counts the sum of those before it, and then the sum of all.
pub fn scan(batch: &mut Batch<'_>, name: &str, counts: &View) -> Result<View, Error> {
    let sums = batch.scratch::<u32>(name, counts.len() / size_of::<u32>() + 1)?;
    scan_into(batch, counts, &sums)?;
    Ok(sums)
}

/// [`scan`] into a view that has one more `u32` than `counts`.
pub fn scan_into(batch: &mut Batch<'_>, counts: &View, sums: &View) -> Result<(), Error> {
    let length = counts.len() / size_of::<u32>();
    let (chunks, counts) = (length.div_ceil(CHUNK), args![*counts, length as u32]);
    if chunks <= 1 {
        return batch.launch("scan_counts", Grid::Groups(1), [counts, args![*sums]].concat());
    }
    let totals = batch.scratch::<u32>("chunk_totals", chunks)?;
    batch.launch(
        "scan_total_chunks",
        Grid::Groups(chunks),
        [counts.clone(), args![totals]].concat(),
    )?;
    let args = [counts, group_counts(batch, &totals)?, args![*sums]];
    batch.launch("scan_chunks", Grid::Groups(chunks), args.concat())
}

/// The two arguments for `sum_before_group`.
pub fn group_counts(batch: &mut Batch<'_>, counts: &View) -> Result<Vec<Arg>, Error> {
    if counts.len() / size_of::<u32>() <= CHUNK {
        return Ok(args![*counts, 0_u32]);
    }
    Ok(args![scan(batch, "scanned_counts", counts)?, 1_u32])
}

pub fn twins() -> [Twin; 4] {
    [
        Twin::new("scan_counts", scan_counts),
        Twin::new("scan_total_chunks", total_chunks),
        Twin::new("scan_chunks", scan_chunks),
        Twin::new("scan_pick_offsets", pick_offsets),
    ]
}

pub fn scan_counts(counts: &[u32], length: u32, sums: &mut [u32]) {
    let mut total = 0;
    for (count, sum) in counts.iter().zip(&mut *sums) {
        *sum = total;
        total += count;
    }
    sums[length as usize] = total;
}

fn total_chunks(counts: &[u32], _length: u32, totals: &mut [u32]) {
    for (chunk, total) in counts.chunks(CHUNK).zip(totals) {
        *total = chunk.iter().sum();
    }
}

fn scan_chunks(counts: &[u32], length: u32, _totals: &[u32], _are_scanned: u32, sums: &mut [u32]) {
    scan_counts(counts, length, sums);
}

fn pick_offsets(offsets: &[u32], _events: u32, sums: &[u32], new_offsets: &mut [u32]) {
    for (offset, new) in offsets.iter().zip(new_offsets) {
        *new = sums[*offset as usize];
    }
}
