//! Comparing tables, across formats. A pair of tables is held in memory.

mod files;
mod findings;
mod load;
mod matching;
mod options;
mod pairing;
mod types;

use std::collections::HashMap;
use std::path::Path;

use coincide_core::compare::Tolerance;

pub use files::list;
pub use findings::Findings;
pub use options::TableOptions;

use crate::Stop;
use crate::check::histogram;
use crate::files::columns::Cells;
use crate::files::source::Source;
use crate::files::text::excerpt;
use files::{Table, Visitor};
use findings::{ColumnFindings, Mismatch, PartFindings, Place, ShownRow, TableFindings, Unmatched};
use load::{Loaded, Part};
use pairing::{Column, Rule};
use types::Whole;

const FORMAT: u32 = 1;
const MAX_LISTED_ROWS: usize = 1000;

pub fn compare_files(sources: [&Source; 2], options: &TableOptions) -> Result<Findings, Stop> {
    compare_all(options, |visit| {
        files::visit_files("", sources.map(Some), options.picks.tree.as_deref(), visit)
            .map(|()| Vec::new())
    })
}

pub fn compare_folders(folders: [&Path; 2], options: &TableOptions) -> Result<Findings, Stop> {
    compare_all(options, |visit| {
        files::visit_folders(folders, options.picks.tree.as_deref(), visit)
    })
}

fn compare_all(
    options: &TableOptions,
    walk: impl FnOnce(&mut Visitor<'_>) -> Result<Vec<String>, Stop>,
) -> Result<Findings, Stop> {
    let mut tables = Vec::new();
    let passed_over =
        walk(&mut |name, pair| compare(name, pair, options).map(|table| tables.push(table)))?;
    options.check_names()?;
    let equal = tables.iter().all(|table| table.equal);
    if equal && tables.iter().all(|table| table.parts.is_empty()) {
        return Err(Stop::BadInput("there is no column to compare".into()));
    }
    Ok(Findings { format: FORMAT, equal, tables, passed_over })
}

fn compare(
    name: String,
    pair: [Option<Table>; 2],
    options: &TableOptions,
) -> Result<TableFindings, Stop> {
    let files = pair.each_ref().map(|table| Some(table.as_ref()?.shown.clone()));
    let mut found = TableFindings { name, files, ..TableFindings::default() };
    if let [Some(a), Some(b)] = pair {
        let shown = [a.shown.clone(), b.shown.clone()];
        let Loaded { parts, unpaired, has_events, entries } = load::load([a, b], options)?;
        let compare = |part| {
            compare_part(part, has_events, options)
                .map_err(|(side, problem): (usize, _)| Stop::at(&shown[side], problem))
        };
        found.parts = parts.into_iter().map(compare).collect::<Result<_, _>>()?;
        (found.unpaired_columns, found.entries) = (unpaired, entries);
    }
    Ok(TableFindings { equal: found.has_no_difference(), ..found })
}

/// Names rows as users count them.
struct Places<'a> {
    events: [&'a [i128]; 2],
    has_events: bool,
    /// Each row's number in its event.
    numbers: [Vec<usize>; 2],
}

impl<'a> Places<'a> {
    fn new(events: [&'a [i128]; 2], has_events: bool) -> Self {
        let numbers = events.map(|events| {
            let mut counts = HashMap::new();
            events
                .iter()
                .map(|event| *counts.entry(event).and_modify(|count| *count += 1).or_insert(0))
                .collect()
        });
        Self { events, has_events, numbers }
    }

    fn of(&self, side: usize, row: usize) -> Place {
        Place {
            event: self.has_events.then(|| self.events[side][row]),
            row: self.numbers[side][row],
        }
    }
}

/// A problem comes with its side.
fn compare_part(
    part: Part,
    has_events: bool,
    options: &TableOptions,
) -> Result<PartFindings, (usize, String)> {
    let Part { names, sides: [a, b] } = part;
    let mut columns = Vec::new();
    for (name, ((a, a_scale), (b, b_scale))) in
        names.into_iter().zip(a.columns.into_iter().zip(b.columns))
    {
        let whole = match a_scale.or(b_scale) {
            Some(_) => Whole::Never,
            None if options.tolerance(&name, true) != options.tolerance(&name, false) => {
                Whole::IfBoth
            }
            None => Whole::IfEither,
        };
        let mut cells = types::unify([a, b], whole, options.double);
        for (side, scale) in [a_scale, b_scale].into_iter().enumerate() {
            match (&mut cells[side], scale) {
                (Cells::Numbers(element, bytes), Some(scale)) if element.is_float() => {
                    scale.apply(*element, bytes)
                }
                (_, Some(_)) => {
                    return Err((
                        side,
                        format!("column `{name}` holds no floats, and takes no factor"),
                    ));
                }
                _ => {}
            }
        }
        let element = cells[0].element();
        let column = Column {
            tolerance: options.tolerance(&name, element.is_some_and(|element| element.is_float())),
            name,
            cells,
        };
        match element {
            Some(element) if !(element.is_float() && column.is_label()) => {}
            None if column.tolerance == Tolerance::default() => {}
            _ if column.is_label() => {
                return Err((
                    0,
                    format!("the labels in `{}` must be whole numbers in both files", column.name),
                ));
            }
            _ => {
                return Err((
                    0,
                    format!(
                        "column `{}` has words in one of the files, and takes no tolerance",
                        column.name
                    ),
                ));
            }
        }
        columns.push(column);
    }

    let places = Places::new([&a.events, &b.events], has_events);
    let pairs_by = |column: &&Column| {
        !column.is_label() && (options.unordered || options.is_key(&column.name))
    };
    let (exact, near): (Vec<_>, _) = columns
        .iter()
        .filter(pairs_by)
        .partition(|column| column.tolerance == Tolerance::default());
    let rule = Rule {
        events: places.events,
        is_keyed: !options.unordered && !exact.is_empty(),
        exact,
        near,
    };
    let pairing = rule.pair().map_err(|(side, row)| {
        (
            side,
            format!(
                "{}: an earlier row has the same key; add to --key, or use --unordered",
                places.of(side, row)
            ),
        )
    })?;
    let unmatched = [0, 1].map(|side| {
        let shown = |&row: &usize| ShownRow {
            place: places.of(side, row),
            values: columns.iter().map(|column| excerpt(&column.cells[side].show(row))).collect(),
        };
        let rows = &pairing.unmatched[side];
        Unmatched {
            count: rows.len(),
            first: rows.iter().take(MAX_LISTED_ROWS).map(shown).collect(),
        }
    });
    let columns =
        columns.iter().map(|column| compare_column(column, &pairing.pairs, &places)).collect();
    Ok(PartFindings { rows: places.events.map(<[i128]>::len), unmatched, columns })
}

fn compare_column(column: &Column, pairs: &[[usize; 2]], places: &Places<'_>) -> ColumnFindings {
    let has_distances = !column.is_label() && column.cells[0].element().is_some();
    let distance = |[a, b]: [usize; 2]| {
        let (a, b) =
            column.cells[0].number(a).zip(column.cells[1].number(b)).filter(|_| has_distances)?;
        histogram::distance(a, b)
    };
    let mut differing = Vec::new();
    for event in pairs.chunk_by(|one, other| places.events[0][one[0]] == places.events[0][other[0]])
    {
        let mut fits = column.judge();
        differing.extend(event.iter().filter(|&&pair| !fits(pair)));
    }
    let distances = || pairs.iter().filter(|_| has_distances).map(|&pair| distance(pair));
    differing.sort_unstable();
    let mismatch = |&pair: &[usize; 2]| Mismatch {
        place: places.of(0, pair[0]),
        row_in_b: places.of(1, pair[1]).row,
        values: [0, 1].map(|side| excerpt(&column.cells[side].show(pair[side]))),
        ulp: distance(pair),
    };
    let worst =
        differing.iter().rev().max_by_key(|&&pair| distance(pair).map_or(u128::MAX, u128::from));
    ColumnFindings {
        name: column.name.clone(),
        element: column.cells[0].element().map_or("text".into(), |element| element.to_string()),
        differing: differing.len(),
        first: differing.first().map(mismatch),
        worst: worst.filter(|_| has_distances).map(mismatch),
        ulp_histogram: histogram::by_powers_of_two(distances().flatten()),
        one_is_nan: distances().filter(Option::is_none).count(),
    }
}
