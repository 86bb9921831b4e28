//! Sorting the rows of each event by a float, in passes.

use super::events;
use crate::sort::key_of;

pub const FIRST_RUN: usize = 16;
pub const MERGED_RUNS: usize = 8;
pub const UNSELECTED_KEY: u32 = u32::MAX;

/// Writes each run of `width` rows of each event in the order of its `(key, row)` entries.
pub fn sort_in_runs(
    offsets: &[u32],
    width: usize,
    entry: impl Fn(usize) -> (u32, u32),
    keys: &mut [u32],
    rows: &mut [u32],
) {
    let mut run = Vec::new();
    for event in events(offsets) {
        for first in event.clone().step_by(width) {
            run.extend((first..event.end.min(first.saturating_add(width))).map(&entry));
            // The stable sort makes use of the order that earlier passes have made.
            run.sort();
            (first..).zip(run.drain(..)).for_each(|(at, sorted)| (keys[at], rows[at]) = sorted);
        }
    }
}

pub fn entry_of(row: usize, value: &[f32], selected: Option<&[u8]>) -> (u32, u32) {
    let is_selected = selected.is_none_or(|selected| selected[row] != 0);
    (if is_selected { key_of(value[row]) } else { UNSELECTED_KEY }, row as u32)
}

pub fn sort_runs(
    offsets: &[u32],
    _events: u32,
    value: &[f32],
    selected: &[u8],
    has_selected: u32,
    keys: &mut [u32],
    rows: &mut [u32],
) {
    let selected = (has_selected != 0).then_some(selected);
    sort_in_runs(offsets, FIRST_RUN, |row| entry_of(row, value, selected), keys, rows);
}

pub fn merge_runs(
    offsets: &[u32],
    _events: u32,
    width: u32,
    keys: &[u32],
    rows: &[u32],
    merged_keys: &mut [u32],
    merged_rows: &mut [u32],
) {
    sort_in_runs(
        offsets,
        width as usize * MERGED_RUNS,
        |at| (keys[at], rows[at]),
        merged_keys,
        merged_rows,
    );
}
