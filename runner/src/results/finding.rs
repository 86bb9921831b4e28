//! A finding, together with the place in the outputs where a mismatch was found.

use std::fmt;

use coincide_core::backend::{Finding, FindingKind, Mark, Schedule};
use coincide_core::compare::{
    Arrangement, Difference, compare, compare_within, describe_values, ulp_distance,
};
use coincide_core::table::{Table, Values};
use serde::{Deserialize, Serialize};

use super::histogram::{self, Bin};
use crate::case::kernel::Expectation;
use crate::spread;

/// A finding. For a mismatch it also says, in a form that scripts can read, which output is wrong.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LocatedFinding {
    /// The kind of fault, its message and its source locations.
    #[serde(flatten)]
    pub finding: Finding,
    /// In a chain, the stage whose product is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// In a chain, the table that is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// For a user's own kernels, the buffer or view that is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// Whether this is a mismatch that only the unoptimised build has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unoptimised: bool,
    /// The first wrong value.
    #[serde(flatten)]
    pub value: Option<WrongValue>,
}

/// The first value of an output that differs from the expected one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WrongValue {
    /// The column that holds the value.
    pub column: String,
    /// The index of its event.
    pub event: usize,
    /// Its row within that event.
    pub row: usize,
    /// The expected value. It is text, because JSON has no NaN or infinity.
    pub expected: String,
    /// The value that the backend gave.
    pub actual: String,
    /// The distance between the two, in units in the last place.
    pub ulp: Option<u64>,
    /// How many rows of the column differ.
    pub differing_rows: usize,
    /// How far all the rows of the column are from the expected values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ulp_histogram: Vec<Bin>,
}

impl From<Finding> for LocatedFinding {
    fn from(finding: Finding) -> Self {
        Self { finding, stage: None, table: None, buffer: None, unoptimised: false, value: None }
    }
}

impl LocatedFinding {
    /// Adds the places where the wrong value was written.
    pub(crate) fn written_at(self, marks: Vec<Mark>) -> Self {
        Self { finding: self.finding.with_marks(marks), ..self }
    }

    /// Adds how far each row of the wrong column is from the expected one.
    pub(crate) fn with_histogram(mut self, tables: [&Table; 2]) -> Self {
        if let Some(value) = &mut self.value {
            let [expected, actual] = tables.map(|table| {
                table
                    .columns()
                    .filter(|values| values.column.name == value.column)
                    .flat_map(Values::iter)
            });
            let distances = expected.zip(actual).filter_map(|(a, b)| histogram::distance(a, b));
            value.ulp_histogram = histogram::by_powers_of_two(distances);
        }
        self
    }

    /// Turns a mismatch between the result in forward order and the result under `schedule` into a
    /// finding of order dependence. `writes` locates the value's last write in each of the two
    /// runs.
    pub(crate) fn into_order_dependence(self, schedule: Schedule, writes: [Vec<Mark>; 2]) -> Self {
        let mut marks: Vec<Mark> = Vec::new();
        for (schedule, mut write) in [Schedule::Forward, schedule].into_iter().zip(writes) {
            write.iter_mut().take(1).for_each(|mark| mark.label += &format!(", in {schedule}"));
            write.retain(|mark| !marks.contains(mark));
            marks.extend(write);
        }
        let place = marks.first().map(|mark| format!("{}:{}: ", mark.file, mark.line));
        let difference = self.finding.message.replacen(": expected", ": forward order gives", 1);
        let difference = difference.replacen(", got", &format!(", {schedule} gives"), 1);
        let finding =
            Finding::new(FindingKind::OrderDependence, place.unwrap_or_default() + &difference);
        let help = "take slots from a prefix sum, sum floats in a fixed order and break ties by an id; \
                    if the order is free, say so with `unordered`, `labels` or a tolerance";
        Self { finding: finding.with_marks(marks).with_help(help), ..self }
    }

    /// A mismatch in a product that `problem` describes.
    pub fn in_table(stage: &str, table: &str, problem: impl fmt::Display) -> Self {
        let message = format!("stage `{stage}`, table `{table}`, {problem}");
        let found = Finding::new(FindingKind::Mismatch, message).into();
        Self { stage: Some(stage.to_owned()), table: Some(table.to_owned()), ..found }
    }

    /// A `difference` in a product of a chain.
    pub fn mismatch(stage: &str, table: &str, difference: Difference) -> Self {
        let located = Self::in_table(stage, table, &difference);
        Self { value: WrongValue::of(difference), ..located }
    }

    /// How `actual` differs from the `expected` contents of an output, if that is by more than `expectation` allows. A
    /// row counts the elements of the whole buffer.
    pub fn in_output(expectation: &Expectation, [expected, actual]: [&Table; 2]) -> Option<Self> {
        let (name, tolerance) = (&actual.schema().name, &expectation.tolerance);
        let is_systematic =
            expectation.part().is_some() && spread::is_systematic(tolerance, [expected, actual]);
        let mut difference = if is_systematic {
            compare(expected, actual)
        } else {
            compare_within(expected, actual, tolerance)
        }?;
        let Some(part) = expectation.part() else {
            return Some(Self::in_buffer(name, difference, tolerance.arrangement));
        };
        let (described, mut context) = (part.described(), Vec::new());
        if let Difference::Value { row, .. } = &mut difference
            && tolerance.arrangement != Arrangement::Unordered
        {
            let (offset, element) = (part.offset_of(*row), described.element);
            *row = offset / element.size();
            context.push(format!("that is the {element} at byte {offset}"));
        }
        context
            .extend(described.written_at.as_ref().map(|place| format!("it is written at {place}")));
        context.extend(
            described.because.as_ref().map(|why| format!("the comparison allows for this: {why}")),
        );
        let mut located = Self::in_buffer(name, difference, tolerance.arrangement);
        located.finding.context = context;
        Some(located)
    }

    /// A mismatch in one of a user's buffers or views.
    pub fn in_buffer(name: &str, difference: Difference, arrangement: Arrangement) -> Self {
        let message = match difference {
            Difference::Value { row, expected, actual, differing_rows, rows, .. } => {
                let values = match arrangement {
                    Arrangement::Labels => format!(
                        ": expected {expected}, got {actual}, and no renumbering makes them one"
                    ),
                    Arrangement::Unordered => {
                        format!(" when sorted: {}", describe_values(expected, actual))
                    }
                    _ => format!(": {}", describe_values(expected, actual)),
                };
                format!("`{name}[{row}]`{values}; {differing_rows} of {rows} elements differ")
            }
            Difference::Rows { expected, actual, .. } => {
                format!("`{name}`: expected {expected} elements, got {actual}")
            }
            _ => format!("`{name}`: {difference}"),
        };
        let found = Finding::new(FindingKind::Mismatch, message).into();
        Self { buffer: Some(name.to_owned()), value: WrongValue::of(difference), ..found }
    }
}

impl WrongValue {
    fn of(difference: Difference) -> Option<Self> {
        let Difference::Value { column, event, row, expected, actual, differing_rows, .. } =
            difference
        else {
            return None;
        };
        let ulp = ulp_distance(expected, actual);
        let (expected, actual) = (expected.to_string(), actual.to_string());
        Some(Self {
            column,
            event,
            row,
            expected,
            actual,
            ulp,
            differing_rows,
            ulp_histogram: Vec::new(),
        })
    }
}
