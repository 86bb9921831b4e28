//! Flattens the arrays of two tables into groups of plain rows.

use std::collections::HashMap;

use coincide_formats::InputError;
use coincide_formats::columns::{Array, Cells};
use coincide_formats::input::typed::common_counts;
use coincide_formats::mapping::Scale;
use indexmap::IndexMap;

use super::error::TableProblem;

/// The position of a column among those that both tables have, and 0 for its values or else the level of its
/// inner lists.
pub type ColumnId = (usize, usize);

#[derive(Clone)]
pub struct ColumnInfo {
    pub id: ColumnId,
    pub name: String,
    /// For A and for B, whether the file is binary and stores it as strings.
    pub has_strings: [bool; 2],
    pub role: Role,
}

/// Whether a column is a part of lists of lists. Such parts are always paired in their order, since another
/// order could move a value to another inner list.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Plain,
    InnerValues,
    /// No tolerance applies to these.
    InnerLengths,
}

/// Columns that have the same rows, in A and in B.
pub struct RowGroup {
    pub columns: Vec<ColumnInfo>,
    pub sides: [Rows; 2],
}

pub struct Rows {
    /// The event of each row. All are 0 in a table without events.
    pub events: Vec<i128>,
    pub columns: Vec<(Cells, Option<Scale>)>,
}

/// A column that both tables have. Each pair is for A and for B.
pub struct PairedArrays {
    pub info: ColumnInfo,
    pub arrays: [Array; 2],
    pub scales: [Option<Scale>; 2],
    /// Whether it is in an encoding of its format's own, whose lists need not fit the others.
    pub is_encoded: bool,
}

impl PairedArrays {
    pub fn entries(&self) -> [usize; 2] {
        self.arrays.each_ref().map(Array::entries)
    }
}

/// How a table's entries belong to events.
pub enum EventNumbering {
    OneEvent,
    ByEntry,
    Stated(Vec<i128>),
}

/// A table's name, and the structure of a window of it.
pub struct TableLayout {
    pub shown: String,
    pub numbering: EventNumbering,
    pub has_lists: bool,
    /// The number of the window's first entry, and whether its last is the table's last.
    pub first_entry: usize,
    pub is_end: bool,
}

impl TableLayout {
    /// The arrays of a `.npz` file, and the branches of a tree, may differ in length. The events then number only
    /// some, and the lists of the others go by their entries, so that their boundaries still count.
    fn event(&self, entry: usize, entries: usize, are_lists: bool) -> i128 {
        match &self.numbering {
            EventNumbering::Stated(events) if events.len() == entries => events[entry],
            EventNumbering::Stated(_) if !are_lists => 0,
            EventNumbering::OneEvent => 0,
            EventNumbering::Stated(_) | EventNumbering::ByEntry => {
                (self.first_entry + entry) as i128
            }
        }
    }
}

/// Groups the columns that have the same rows, and flattens each group. If both files have lists,
/// each may hold several collections. If the other file is flat, all lists must belong to one
/// collection. `leaders` has the first column of each column's group, and keeps apart what earlier windows have.
pub fn split(
    columns: &[PairedArrays],
    layouts: &[TableLayout; 2],
    ignores_empty: bool,
    leaders: &mut HashMap<ColumnId, ColumnId>,
) -> Result<Vec<RowGroup>, InputError> {
    let have_lists = layouts.iter().all(|layout| layout.has_lists);
    let mut groups = IndexMap::<_, Vec<&PairedArrays>>::new();
    for column in columns {
        let is_apart = have_lists || column.is_encoded;
        let lengths = column
            .arrays
            .each_ref()
            .map(|array| (array.entries(), array.counts.as_deref().filter(|_| is_apart)));
        groups
            .entry((leaders.get(&column.info.id).copied(), column.info.role, lengths))
            .or_default()
            .push(column);
    }
    leaders.extend(
        groups
            .values()
            .flat_map(|group| group.iter().map(|column| (column.info.id, group[0].info.id))),
    );
    let part = |columns: &Vec<&PairedArrays>| {
        let names = Vec::from_iter(columns.iter().map(|column| column.info.name.clone()));
        let [a, b] = [0, 1].map(|side| {
            let (layout, other) = (&layouts[side], &layouts[1 - side]);
            let own = Vec::from_iter(columns.iter().map(|it| (&it.arrays[side], it.scales[side])));
            let must_lose_nothing = layout.has_lists && !other.has_lists && !ignores_empty;
            flatten(&own, &names, layout, must_lose_nothing)
        });
        Ok(RowGroup {
            sides: [a?, b?],
            columns: columns.iter().map(|column| column.info.clone()).collect(),
        })
    };
    groups.values().map(part).collect()
}

/// Makes one row for each item of an entry's lists, and repeats the entry's plain values in each.
fn flatten(
    columns: &[(&Array, Option<Scale>)],
    names: &[String],
    layout: &TableLayout,
    must_lose_nothing: bool,
) -> Result<Rows, InputError> {
    let numbering = &layout.numbering;
    let at_entry = |entry: usize| format!("{}: entry {}", layout.shown, layout.first_entry + entry);
    let counts = common_counts(columns.iter().map(|(array, _)| *array), names)
        .map_err(|(entry, problem)| InputError::at(at_entry(entry), problem))?;
    let len = columns.first().map_or(0, |(array, _)| array.entries());
    if let Some(counts) = counts.filter(|_| must_lose_nothing) {
        // An entry that has nothing but its place shows as a gap in the numbers of the later ones.
        let has_more = matches!(numbering, EventNumbering::Stated(_))
            || columns.iter().any(|(array, _)| array.counts.is_none());
        let is_lost =
            |&entry: &usize| counts[entry] == 0 && (has_more || layout.is_end && entry == len - 1);
        if let Some(entry) = (0..len).find(is_lost) {
            return Err(InputError::at(at_entry(entry), TableProblem::EmptyLists));
        }
    }
    let entries = || {
        (0..len).flat_map(|entry| {
            std::iter::repeat_n(entry, counts.map_or(1, |counts| counts[entry] as usize))
        })
    };
    let flat = |&(array, scale): &(&Array, Option<Scale>)| match (counts, &array.counts) {
        (Some(_), None) => (array.cells.select(entries()), scale),
        _ => (array.cells.clone(), scale),
    };
    Ok(Rows {
        events: entries().map(|entry| layout.event(entry, len, counts.is_some())).collect(),
        columns: columns.iter().map(flat).collect(),
    })
}
