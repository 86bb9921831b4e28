//! Compares the values of two tables, once their columns are paired and their rows are flat.

use std::collections::HashMap;

use coincide_core::compare::Tolerance;
use coincide_core::table::ElementType;
use coincide_formats::columns::Cells;
use coincide_formats::text::excerpt;
use coincide_runner::results::histogram;

use super::error::TableProblem;
use super::findings::{
    ColumnFindings, Mismatch, RowGroupFindings, RowPosition, ShownRow, Unmatched,
};
use super::options::Criteria;
use super::pairing::{ColumnPair, PairingRule};
use super::rows::RowGroup;
use super::types;

const MAX_LISTED_ROWS: usize = 1000;

/// Formats a cell for the user. The marker of a null starts with a character that must not be
/// printed.
fn show(cells: &Cells, row: usize) -> String {
    excerpt(cells.show(row).trim_start_matches('\0'))
}

/// Turns the index of a row into its event and its number within that event.
struct RowNumbering<'a> {
    events: [&'a [i128]; 2],
    has_events: bool,
    /// Each row's number in its event.
    numbers: [Vec<usize>; 2],
}

impl<'a> RowNumbering<'a> {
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

    fn of(&self, side: usize, row: usize) -> RowPosition {
        RowPosition {
            event: self.has_events.then(|| self.events[side][row]),
            row: self.numbers[side][row],
        }
    }
}

/// Compares one group of rows. An error comes with the side that it is about: 0 for A, and 1 for B.
pub fn compare_group(
    part: RowGroup,
    has_events: bool,
    has_text_file: bool,
    criteria: &Criteria<'_>,
) -> Result<RowGroupFindings, (usize, TableProblem)> {
    let RowGroup { names, has_strings, sides: [a, b] } = part;
    let mut columns = Vec::new();
    for ((name, has_strings), ((a, a_scale), (b, b_scale))) in
        names.into_iter().zip(has_strings).zip(a.columns.into_iter().zip(b.columns))
    {
        let are_words = a.element().or(b.element()).is_none();
        let type_rules =
            criteria.type_rules(&name, a_scale.or(b_scale).is_some(), has_text_file, has_strings);
        let mut cells = types::unify([a, b], type_rules);
        for (side, scale) in [a_scale, b_scale].into_iter().enumerate() {
            match (&mut cells[side], scale) {
                (Cells::Numbers(element, bytes), Some(scale)) if element.is_float() => {
                    scale.apply(*element, bytes)
                }
                (_, Some(_)) => {
                    return Err((side, TableProblem::FactorWithoutFloats { column: name }));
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
        let column = ColumnPair { name, cells, tolerance };
        match element {
            Some(element) if !(element.is_float() && column.is_label()) => {}
            None if column.tolerance == Tolerance::default() => {}
            _ if column.is_label() => {
                return Err((0, TableProblem::LabelsNotWhole { column: column.name }));
            }
            _ => {
                return Err((0, TableProblem::ToleranceOnText { column: column.name }));
            }
        }
        columns.push(column);
    }

    let positions = RowNumbering::new([&a.events, &b.events], has_events);
    let pairs_by = |column: &&ColumnPair| {
        !column.is_label() && (criteria.options.unordered || criteria.is_key(&column.name))
    };
    let (exact, near): (Vec<_>, _) = columns
        .iter()
        .filter(pairs_by)
        .partition(|column| column.tolerance == Tolerance::default());
    let rule = PairingRule {
        events: positions.events,
        is_keyed: !criteria.options.unordered && !exact.is_empty(),
        exact,
        near,
    };
    let pairing = rule
        .pair()
        .map_err(|(side, row)| (side, TableProblem::RepeatedKey(positions.of(side, row))))?;
    let unmatched = [0, 1].map(|side| {
        let shown = |&row: &usize| ShownRow {
            place: positions.of(side, row),
            values: columns.iter().map(|column| show(&column.cells[side], row)).collect(),
        };
        let rows = &pairing.unmatched[side];
        Unmatched {
            count: rows.len(),
            first: rows.iter().take(MAX_LISTED_ROWS).map(shown).collect(),
        }
    });
    let columns =
        columns.iter().map(|column| compare_column(column, &pairing.pairs, &positions)).collect();
    Ok(RowGroupFindings { rows: positions.events.map(<[i128]>::len), unmatched, columns })
}

fn compare_column(
    column: &ColumnPair,
    pairs: &[[usize; 2]],
    positions: &RowNumbering<'_>,
) -> ColumnFindings {
    let has_distances = !column.is_label() && column.cells[0].element().is_some();
    let distance = |[a, b]: [usize; 2]| {
        let (a, b) =
            column.cells[0].number(a).zip(column.cells[1].number(b)).filter(|_| has_distances)?;
        histogram::distance(a, b)
    };
    let mut differing = Vec::new();
    for event in
        pairs.chunk_by(|one, other| positions.events[0][one[0]] == positions.events[0][other[0]])
    {
        let mut fits = column.judge();
        differing.extend(event.iter().filter(|&&pair| !fits(pair)));
    }
    let distances = || pairs.iter().filter(|_| has_distances).map(|&pair| distance(pair));
    differing.sort_unstable();
    let mismatch = |&pair: &[usize; 2]| Mismatch {
        place: positions.of(0, pair[0]),
        row_in_b: positions.of(1, pair[1]).row,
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
