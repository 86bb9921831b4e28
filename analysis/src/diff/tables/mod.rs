//! Comparing tables, across formats. A pair of tables is held in memory.

mod comments;
mod decimal;
mod files;
mod findings;
mod folders;
mod load;
mod matching;
mod options;
mod pairing;
mod rows;
mod types;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use coincide_core::compare::Tolerance;
use coincide_core::table::ElementType;

pub use findings::Findings;
pub use options::{Bound, TableOptions};

use coincide_formats::columns::Cells;
use coincide_formats::source::Source;
use coincide_formats::text::excerpt;
use coincide_runner::Stop;
use coincide_runner::results::histogram;
use findings::{ColumnFindings, Mismatch, PartFindings, Place, ShownRow, TableFindings, Unmatched};
use load::{Loaded, Table};
use options::Criteria;
use pairing::{Column, Rule};
use rows::Part;

const FORMAT: u32 = 1;
const MAX_LISTED_ROWS: usize = 1000;

/// Compares all that two files hold.
pub fn compare_files(sources: [&Source; 2], options: &TableOptions) -> Result<Findings, Stop> {
    compare_all(options, |criteria, found| files::compare_files("", sources, None, criteria, found))
}

/// Compares all files in and below two folders.
pub fn compare_folders(folders: [&Path; 2], options: &TableOptions) -> Result<Findings, Stop> {
    compare_all(options, |criteria, found| files::compare_folders(folders, criteria, found))
}

/// The files that a comparison reads for `path`, which is a file or a folder.
pub fn input_files(path: &Path, options: &TableOptions) -> Result<Vec<PathBuf>, Stop> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listing = folders::list(path, &Criteria::new(options))?;
    Ok(listing.files.iter().map(|file| path.join(file)).collect())
}

fn compare_all(
    options: &TableOptions,
    walk: impl FnOnce(&Criteria<'_>, &mut Findings) -> Result<(), Stop>,
) -> Result<Findings, Stop> {
    let criteria = Criteria::new(options);
    let mut found = Findings { format: FORMAT, ..Findings::default() };
    walk(&criteria, &mut found)?;
    criteria.check_names()?;
    found.equal = found.tables.iter().all(|table| table.equal)
        && found.by_bytes.iter().all(|object| object.equal);
    if found.equal && found.values_compared() == 0 && found.bytes_compared() == 0 {
        return Err(Stop::BadInput("neither side has a value to compare".into()));
    }
    Ok(found)
}

fn compare(
    pair: [Table; 2],
    criteria: &Criteria<'_>,
    found: &mut TableFindings,
) -> Result<(), Stop> {
    let shown = pair.each_ref().map(|table| table.shown.clone());
    let has_text_file = pair.iter().any(|table| table.is_text);
    comments::compare(
        pair.each_ref().map(|table| &*table.columns),
        criteria.options.ignore_comments,
        found,
    );
    let Loaded { parts, unpaired, has_events, entries } = load::load(pair, criteria)?;
    let compare = |part| {
        compare_part(part, has_events, has_text_file, criteria)
            .map_err(|(side, problem): (usize, _)| Stop::at(&shown[side], problem))
    };
    found.parts = parts.into_iter().map(compare).collect::<Result<_, _>>()?;
    (found.unpaired_columns, found.entries) = (unpaired, entries);
    found.equal = found.has_no_difference();
    Ok(())
}

/// A cell for the user. The words for nulls start with a character that is not to be printed.
fn show(cells: &Cells, row: usize) -> String {
    excerpt(cells.show(row).trim_start_matches('\0'))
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
    has_text_file: bool,
    criteria: &Criteria<'_>,
) -> Result<PartFindings, (usize, String)> {
    let Part { names, has_strings, sides: [a, b] } = part;
    let mut columns = Vec::new();
    for ((name, has_strings), ((a, a_scale), (b, b_scale))) in
        names.into_iter().zip(has_strings).zip(a.columns.into_iter().zip(b.columns))
    {
        let are_words = a.element().or(b.element()).is_none();
        let demands =
            criteria.demands(&name, a_scale.or(b_scale).is_some(), has_text_file, has_strings);
        let mut cells = types::unify([a, b], demands);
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
        let mut tolerance = criteria.tolerance(&name, element.is_some_and(ElementType::is_float));
        let has_amount =
            [tolerance.absolute, tolerance.relative].into_iter().any(|x| x > Some(0.0));
        if are_words && element == Some(ElementType::F64) && has_amount {
            // Reading has rounded both, which must not push a pair that is just at the bound over it.
            tolerance.relative = Some(tolerance.relative.unwrap_or(0.0) + f64::EPSILON);
        }
        let column = Column { name, cells, tolerance };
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
        !column.is_label() && (criteria.options.unordered || criteria.is_key(&column.name))
    };
    let (exact, near): (Vec<_>, _) = columns
        .iter()
        .filter(pairs_by)
        .partition(|column| column.tolerance == Tolerance::default());
    let rule = Rule {
        events: places.events,
        is_keyed: !criteria.options.unordered && !exact.is_empty(),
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
            values: columns.iter().map(|column| show(&column.cells[side], row)).collect(),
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
        values: [0, 1].map(|side| show(&column.cells[side], pair[side])),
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
