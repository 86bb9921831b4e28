//! Compares the values of two tables, once their columns are paired and their rows are flat.

use std::collections::HashMap;

use coincide_core::compare::Tolerance;
use coincide_core::table::ElementType;
use coincide_formats::columns::Cells;
use coincide_formats::text::excerpt;
use coincide_runner::results::histogram::{self, Bin};

use super::error::TableProblem;
use super::findings::{
    ColumnFindings, Mismatch, RowGroupFindings, RowPosition, ShownRow, Unmatched,
};
use super::options::Criteria;
use super::pairing::{ColumnPair, PairingRule};
use super::rows::{ColumnId, ColumnInfo, Role, RowGroup};
use super::types::{self, Needs, Singles};
use super::windows::EarlierRows;

pub const MAX_LISTED_ROWS: usize = 1000;

/// Formats a cell for the user. The marker of a null starts with a character that must not be
/// printed.
fn show(cells: &Cells, row: usize) -> String {
    excerpt(cells.show(row).trim_start_matches('\0'))
}

/// Orders mismatches by their distance in ULP. A NaN has none, and is further from a number than any
/// other number is.
pub fn severity(ulp: Option<u64>) -> u128 {
    ulp.map_or(u128::MAX, u128::from)
}

/// Turns the index of a row into its event and its number within that event.
struct RowNumbering<'a> {
    events: [&'a [i128]; 2],
    has_events: bool,
    /// Each row's number in its event.
    numbers: [Vec<usize>; 2],
}

impl<'a> RowNumbering<'a> {
    fn new(events: [&'a [i128]; 2], Context { has_events, earlier, .. }: &Context<'_>) -> Self {
        let numbers = [0, 1].map(|side| {
            let mut counts: HashMap<i128, usize> =
                earlier.iter().map(|(event, rows)| (*event, rows[side])).collect();
            let number = |run: &[i128]| {
                let count = counts.entry(run[0]).or_default();
                *count += run.len();
                *count - run.len()..*count
            };
            events[side].chunk_by(i128::eq).flat_map(number).collect()
        });
        Self { events, has_events: *has_events, numbers }
    }

    fn of(&self, side: usize, row: usize) -> RowPosition {
        RowPosition {
            event: self.has_events.then(|| self.events[side][row]),
            row: self.numbers[side][row],
        }
    }
}

/// What all groups of a window share.
pub struct Context<'a> {
    pub has_events: bool,
    pub has_text_file: bool,
    pub earlier: EarlierRows,
    pub criteria: &'a Criteria<'a>,
}

/// Compares one group of rows, in types that meet the `needs` of earlier windows too. An error comes with
/// the side that it is about: 0 for A, and 1 for B.
pub fn compare_group(
    RowGroup { columns: infos, sides: [a, b] }: RowGroup,
    context: &Context<'_>,
    needs: &mut HashMap<ColumnId, Needs>,
    singles: &mut Singles,
) -> Result<RowGroupFindings, (usize, TableProblem)> {
    let (criteria, mut columns) = (context.criteria, Vec::new());
    for (info, ((a, a_scale), (b, b_scale))) in
        infos.iter().zip(a.columns.into_iter().zip(b.columns))
    {
        let ColumnInfo { id, name, has_strings, role } = info.clone();
        let are_words = a.element().or(b.element()).is_none();
        let type_rules = criteria.type_rules(
            &name,
            a_scale.or(b_scale).is_some(),
            context.has_text_file,
            has_strings,
        );
        let mut cells =
            types::unify([a, b], type_rules, needs.entry(id).or_default(), (singles, id.0));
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
        let mut tolerance = match role == Role::InnerLengths {
            true => Tolerance::default(),
            false => criteria.tolerance(&name, element.is_some_and(ElementType::is_float)),
        };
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

    let positions = RowNumbering::new([&a.events, &b.events], context);
    let pairs_by = |(column, info): &(&ColumnPair, &ColumnInfo)| {
        !column.is_label()
            && info.role == Role::Plain
            && (criteria.options.unordered || criteria.is_key(&column.name))
    };
    let (exact, near): (Vec<_>, _) = columns
        .iter()
        .zip(&infos)
        .filter(pairs_by)
        .map(|(column, _)| column)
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
    let is_in_step = pairing.pairs.iter().all(|[a, b]| a == b);
    let compare = |column: &ColumnPair| match is_in_step && column.cells[0] == column.cells[1] {
        true => same_bits(column, pairing.pairs.len()),
        false => compare_column(column, &pairing.pairs, &positions),
    };
    let columns = columns.iter().map(compare).collect();
    Ok(RowGroupFindings { rows: positions.events.map(<[i128]>::len), unmatched, columns })
}

impl ColumnPair {
    fn has_distances(&self) -> bool {
        !self.is_label() && self.cells[0].element().is_some()
    }
}

/// The findings for a column in which this number of `pairs` have the same bits, as nearly all do.
fn same_bits(column: &ColumnPair, pairs: usize) -> ColumnFindings {
    let bin = (column.has_distances() && pairs > 0).then_some(Bin { from: 0, to: 0, count: pairs });
    ColumnFindings {
        name: column.name.clone(),
        element: column.cells[0].element().map_or("text".into(), |element| element.to_string()),
        ulp_histogram: bin.into_iter().collect(),
        ..ColumnFindings::default()
    }
}

fn compare_column(
    column: &ColumnPair,
    pairs: &[[usize; 2]],
    positions: &RowNumbering<'_>,
) -> ColumnFindings {
    let has_distances = column.has_distances();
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
    let worst = differing.iter().rev().max_by_key(|&&pair| severity(distance(pair)));
    ColumnFindings {
        differing: differing.len(),
        first: differing.first().map(mismatch),
        worst: worst.filter(|_| has_distances).map(mismatch),
        ulp_histogram: histogram::by_powers_of_two(distances().flatten()),
        one_is_nan: distances().filter(Option::is_none).count(),
        ..same_bits(column, 0)
    }
}
