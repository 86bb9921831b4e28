//! Flattens the arrays of two tables into groups of plain rows.

use coincide_formats::InputError;
use coincide_formats::columns::{Array, Cells};
use coincide_formats::input::typed::common_counts;
use coincide_formats::mapping::Scale;
use indexmap::IndexMap;

use super::error::TableProblem;

/// Columns that have the same rows, in A and in B.
pub struct RowGroup {
    pub names: Vec<String>,
    /// For each column, as in [`PairedArrays`].
    pub has_strings: Vec<[bool; 2]>,
    pub sides: [Rows; 2],
}

pub struct Rows {
    /// The event of each row. All are 0 in a table without events.
    pub events: Vec<i128>,
    pub columns: Vec<(Cells, Option<Scale>)>,
}

/// A column that both tables have. Each pair is for A and for B.
pub struct PairedArrays {
    pub name: String,
    pub arrays: [Array; 2],
    pub scales: [Option<Scale>; 2],
    /// Whether it is in an encoding of its format's own, whose lists need not fit the others.
    pub is_encoded: bool,
    /// Whether the file is binary and stores it as strings.
    pub has_strings: [bool; 2],
}

/// How a table's entries belong to events.
pub enum EventNumbering {
    OneEvent,
    ByEntry,
    Stated(Vec<i128>),
}

impl EventNumbering {
    /// The arrays of a `.npz` file may differ in length, and the events then number only some.
    fn event(&self, entry: usize, entries: usize) -> i128 {
        match self {
            Self::Stated(events) if events.len() == entries => events[entry],
            Self::Stated(_) | Self::OneEvent => 0,
            Self::ByEntry => entry as i128,
        }
    }
}

/// A table's name and structure, apart from its columns.
pub struct TableLayout {
    pub shown: String,
    pub numbering: EventNumbering,
    pub has_lists: bool,
}

/// Groups the columns that have the same rows, and flattens each group. If both files have lists,
/// each may hold several collections. If the other file is flat, all lists must belong to one
/// collection.
pub fn split(
    columns: &[PairedArrays],
    layouts: &[TableLayout; 2],
    ignores_empty: bool,
) -> Result<Vec<RowGroup>, InputError> {
    let have_lists = layouts.iter().all(|layout| layout.has_lists);
    let mut groups = IndexMap::<_, Vec<&PairedArrays>>::new();
    for column in columns {
        let is_apart = have_lists || column.is_encoded;
        let lengths = column
            .arrays
            .each_ref()
            .map(|array| (array.entries(), array.counts.as_deref().filter(|_| is_apart)));
        groups.entry(lengths).or_default().push(column);
    }
    let part = |columns: &Vec<&PairedArrays>| {
        let names = Vec::from_iter(columns.iter().map(|column| column.name.clone()));
        let [a, b] = [0, 1].map(|side| {
            let (layout, other) = (&layouts[side], &layouts[1 - side]);
            let own = Vec::from_iter(columns.iter().map(|it| (&it.arrays[side], it.scales[side])));
            let must_lose_nothing = layout.has_lists && !other.has_lists && !ignores_empty;
            flatten(&own, &names, layout, must_lose_nothing)
        });
        let has_strings = columns.iter().map(|column| column.has_strings).collect();
        Ok(RowGroup { sides: [a?, b?], names, has_strings })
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
    let at_entry = |entry: usize| format!("{}: entry {entry}", layout.shown);
    let counts = common_counts(columns.iter().map(|(array, _)| *array), names)
        .map_err(|(entry, problem)| InputError::at(at_entry(entry), problem))?;
    let len = columns.first().map_or(0, |(array, _)| array.entries());
    if let Some(counts) = counts.filter(|_| must_lose_nothing) {
        // An entry that has nothing but its place shows as a gap in the numbers of the later ones.
        let has_more = matches!(numbering, EventNumbering::Stated(_))
            || columns.iter().any(|(array, _)| array.counts.is_none());
        let is_lost = |&entry: &usize| counts[entry] == 0 && (has_more || entry == len - 1);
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
        events: entries().map(|entry| numbering.event(entry, len)).collect(),
        columns: columns.iter().map(flat).collect(),
    })
}
