//! Adds up what the windows of two tables have shown.

use indexmap::IndexMap;

use super::findings::{ColumnFindings, Mismatch, RowGroupFindings};
use super::rows::ColumnId;
use super::values::{MAX_LISTED_ROWS, severity};

#[derive(Default)]
pub struct Totals {
    entries: Option<[usize; 2]>,
    /// By the first column of each group.
    parts: IndexMap<ColumnId, RowGroupFindings>,
}

impl Totals {
    /// Takes the entries of each column in a window. If they differ, it counts the first in which A and B do.
    pub fn add_entries(&mut self, mut columns: impl Iterator<Item = [usize; 2]> + Clone) {
        if let Some(more) = columns.clone().find(|[a, b]| a != b).or(columns.next()) {
            let before = self.entries.unwrap_or_default();
            self.entries = Some([0, 1].map(|side| before[side] + more[side]));
        }
    }

    pub fn add(&mut self, group: ColumnId, more: RowGroupFindings) {
        let Some(all) = self.parts.get_mut(&group) else {
            self.parts.insert(group, more);
            return;
        };
        for (side, unmatched) in more.unmatched.into_iter().enumerate() {
            all.rows[side] += more.rows[side];
            all.unmatched[side].count += unmatched.count;
            let first = &mut all.unmatched[side].first;
            first.extend(unmatched.first.into_iter().take(MAX_LISTED_ROWS - first.len()));
        }
        for (position, column) in more.columns.into_iter().enumerate() {
            match all.columns.get_mut(position).filter(|known| known.name == column.name) {
                Some(known) => add_to_column(known, column),
                None => all.columns.push(column),
            }
        }
    }

    pub fn finish(self) -> (Option<[usize; 2]>, Vec<RowGroupFindings>) {
        (self.entries, self.parts.into_values().collect())
    }
}

fn add_to_column(all: &mut ColumnFindings, more: ColumnFindings) {
    all.differing += more.differing;
    all.one_is_nan += more.one_is_nan;
    all.first = all.first.take().or(more.first);
    let size = |worst: &Option<Mismatch>| worst.as_ref().map(|worst| severity(worst.ulp));
    if size(&more.worst) > size(&all.worst) {
        all.worst = more.worst;
    }
    for bin in more.ulp_histogram {
        match all.ulp_histogram.binary_search_by_key(&bin.from, |known| known.from) {
            Ok(position) => all.ulp_histogram[position].count += bin.count,
            Err(position) => all.ulp_histogram.insert(position, bin),
        }
    }
}
