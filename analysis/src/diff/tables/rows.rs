//! From the arrays of two tables to sets of flat rows.

use indexmap::IndexMap;

use coincide_formats::columns::{Array, Cells};
use coincide_formats::input::typed::common_counts;
use coincide_formats::mapping::Scale;
use coincide_runner::Stop;

/// Columns that have the same rows, in A and in B.
pub struct Part {
    pub names: Vec<String>,
    /// For each column, as in [`Paired`].
    pub has_strings: Vec<bool>,
    pub sides: [Rows; 2],
}

pub struct Rows {
    /// For each row; all are 0 in a table without events.
    pub events: Vec<i128>,
    pub columns: Vec<(Cells, Option<Scale>)>,
}

/// A column that both tables have. Each pair is for A and for B.
pub struct Paired {
    pub name: String,
    pub arrays: [Array; 2],
    pub scales: [Option<Scale>; 2],
    /// Whether it is in an encoding of its format's own, whose lists need not fit the others.
    pub is_encoded: bool,
    /// Whether a binary file stores it as strings.
    pub has_strings: bool,
}

/// How a table's entries belong to events.
pub enum Numbering {
    OneEvent,
    ByEntry,
    Stated(Vec<i128>),
}

impl Numbering {
    /// The arrays of a `.npz` file may differ in length, and the events then number only some.
    fn event(&self, entry: usize, entries: usize) -> i128 {
        match self {
            Self::Stated(events) if events.len() == entries => events[entry],
            Self::Stated(_) | Self::OneEvent => 0,
            Self::ByEntry => entry as i128,
        }
    }
}

/// What is known of a table besides its columns.
pub struct Frame {
    pub shown: String,
    pub numbering: Numbering,
    pub has_lists: bool,
}

/// Two files of lists may each hold several collections. Beside plain rows, lists must be one.
pub fn split(
    columns: &[Paired],
    frames: &[Frame; 2],
    ignores_empty: bool,
) -> Result<Vec<Part>, Stop> {
    let have_lists = frames.iter().all(|frame| frame.has_lists);
    let mut groups = IndexMap::<_, Vec<&Paired>>::new();
    for column in columns {
        let is_apart = have_lists || column.is_encoded;
        let lengths = column
            .arrays
            .each_ref()
            .map(|array| (array.entries(), array.counts.as_deref().filter(|_| is_apart)));
        groups.entry(lengths).or_default().push(column);
    }
    let part = |columns: &Vec<&Paired>| {
        let names = Vec::from_iter(columns.iter().map(|column| column.name.clone()));
        let [a, b] = [0, 1].map(|side| {
            let (frame, other) = (&frames[side], &frames[1 - side]);
            let own = Vec::from_iter(columns.iter().map(|it| (&it.arrays[side], it.scales[side])));
            let must_lose_nothing = frame.has_lists && !other.has_lists && !ignores_empty;
            flatten(&own, &names, &frame.numbering, must_lose_nothing).map_err(
                |(entry, problem)| Stop::at(format!("{}: entry {entry}", frame.shown), problem),
            )
        });
        let has_strings = columns.iter().map(|column| column.has_strings).collect();
        Ok(Part { sides: [a?, b?], names, has_strings })
    };
    groups.values().map(part).collect()
}

/// An entry's plain values are repeated for each item of its lists.
fn flatten(
    columns: &[(&Array, Option<Scale>)],
    names: &[String],
    numbering: &Numbering,
    must_lose_nothing: bool,
) -> Result<Rows, (usize, String)> {
    let counts = common_counts(columns.iter().map(|(array, _)| *array), names)
        .map_err(|(entry, error)| (entry, error.to_string()))?;
    let len = columns.first().map_or(0, |(array, _)| array.entries());
    if let Some(counts) = counts.filter(|_| must_lose_nothing) {
        // An entry that has nothing but its place shows as a gap in the numbers of the later ones.
        let has_more = matches!(numbering, Numbering::Stated(_))
            || columns.iter().any(|(array, _)| array.counts.is_none());
        let is_lost = |&entry: &usize| counts[entry] == 0 && (has_more || entry == len - 1);
        if let Some(entry) = (0..len).find(is_lost) {
            let problem = "its lists are empty, so a flat table has no row to compare it with; \
                           --ignore-empty leaves such entries out";
            return Err((entry, problem.into()));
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
