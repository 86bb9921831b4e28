//! What a case's outputs must be.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use coincide_core::compare::{Arrangement, Tolerance};
use coincide_core::table::{Column, ElementType, MAX_ROWS, Schema, Table};
use coincide_formats::InputError;
use coincide_formats::yaml::{Document, KeyPath};
use serde::de::IgnoredAny;

use super::arrays::{Array, load_npy};
use super::definition;
use super::numbers::numbers;
use super::recorded::{RecordedOutput, RecordedPart};
use crate::case::CaseLocation;

/// What one output must hold after the last launch.
pub struct Expectation {
    /// The index of a buffer or a view.
    pub array: usize,
    /// The expected contents.
    pub answer: Answer,
    /// How far the output may differ from them.
    pub tolerance: Tolerance,
}

/// Where the expected contents of an output come from.
pub enum Answer {
    /// The case lists them.
    Values(Table),
    /// This `.npy` file holds them.
    File(PathBuf),
    /// None are stored, and all runs must give the same.
    Agreed,
    /// They are a part of what a recorded launch has left in the buffer.
    Recorded(RecordedPart),
}

/// An output has more elements than the comparator can hold.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{name}` has {len} elements, and at most {MAX_ROWS} can be compared; expect views of the parts that matter"
)]
pub struct TooLongToCompare {
    name: String,
    len: usize,
}

/// A table whose only column has these `bytes`.
pub fn one_column(name: &str, element: ElementType, bytes: &[u8]) -> Table {
    let mut column = Column::new::<u8>(name);
    column.element = element;
    let offsets = [0, (bytes.len() / element.size()) as u32];
    Table::new(Schema::new(name, "element", [column]), &offsets, &[bytes])
        .expect("a buffer holds whole elements, and fewer than a table can")
}

impl Array {
    /// Fails if `len` of its elements are more than [`Array::table`] takes.
    pub fn check_comparable(&self, len: usize) -> Result<(), TooLongToCompare> {
        match len {
            ..=MAX_ROWS => Ok(()),
            _ => Err(TooLongToCompare { name: self.name.clone(), len }),
        }
    }

    /// Wraps `bytes` as a table of one column, which is what the comparator takes.
    pub fn table(&self, bytes: &[u8]) -> Table {
        one_column(&self.name, self.element, bytes)
    }

    /// Reads the array's expected contents from a `.npy` file.
    pub fn read_answer(&self, file: &Path) -> Result<Table, InputError> {
        let (_, bytes) = load_npy(file, Some(self.element), MAX_ROWS * self.element.size())?;
        Ok(self.table(&bytes))
    }
}

impl Expectation {
    /// All that `given` asks of an array. A recorded output has one for each part that is compared.
    pub(super) fn read_all(
        given: &definition::Expectation,
        (index, array): (usize, &Array),
        location: &CaseLocation,
        place: &KeyPath<'_>,
    ) -> Result<Vec<Self>, InputError> {
        let Some(data) = &given.data else {
            return match given.parts.is_empty() {
                true => Ok(vec![Self::new(given, (index, array), location, place)?]),
                false => Err(place.key("parts").error("they go with `data`")),
            };
        };
        let has_answer = given.values.is_some() || given.file.is_some() || given.agree;
        if has_answer || tolerance(given, array.element, place)? != Tolerance::default() {
            return Err(place.error("only `parts` can go with `data`; give a part its tolerance"));
        }
        let output = Arc::new(RecordedOutput::new((data, &given.parts), array, location, place)?);
        let of_part =
            |(part, tolerance)| Self { array: index, answer: Answer::Recorded(part), tolerance };
        Ok(output.compared().map(of_part).collect())
    }

    /// The part of a recorded output that it is for, if it is for one.
    pub fn part(&self) -> Option<&RecordedPart> {
        if let Answer::Recorded(part) = &self.answer { Some(part) } else { None }
    }

    fn new(
        given: &definition::Expectation,
        (index, array): (usize, &Array),
        location: &CaseLocation,
        place: &KeyPath<'_>,
    ) -> Result<Self, InputError> {
        array.check_comparable(array.len.unwrap_or(0)).map_err(|why| place.error(why))?;
        let answer = match (&given.values, &given.file, given.agree) {
            (Some(values), None, false) => {
                let place = place.key("values");
                if let Some(len) = array.len.filter(|&len| len != values.len()) {
                    let (name, count) = (&array.name, values.len());
                    return Err(place.error(format!("there are {count}, and `{name}` has {len}")));
                }
                Answer::Values(array.table(&numbers(array.element, values, &place)?))
            }
            (None, Some(name), false) if !name.ends_with(".npy") => {
                return Err(place.key("file").error("it must end in .npy"));
            }
            (None, Some(name), false) => Answer::File(location.beside(name)),
            (None, None, true) if array.len == Some(0) => {
                return Err(place.error(format!("`{}` has no elements to agree on", array.name)));
            }
            (None, None, true) => Answer::Agreed,
            _ => return Err(place.error("give one of `values`, `file` and `agree: true`")),
        };
        Ok(Self { array: index, answer, tolerance: tolerance(given, array.element, place)? })
    }
}

/// Refuses an `expect` that any kernel would meet. A case may leave the key out on purpose.
pub fn require_elements(
    expectations: &[Expectation],
    arrays: &[Array],
    document: &Document,
) -> Result<(), InputError> {
    if expectations.iter().any(|expectation| arrays[expectation.array].len != Some(0))
        || !document.parse::<HashMap<String, IgnoredAny>>()?.contains_key("expect")
    {
        return Ok(());
    }
    let problem = "it compares no element; expect the contents of a buffer, or leave `expect` out \
                   to check only for faults";
    Err(document.at("expect").error(problem))
}

pub(super) fn tolerance(
    given: &definition::Expectation,
    element: ElementType,
    place: &KeyPath<'_>,
) -> Result<Tolerance, InputError> {
    for (key, bound) in [("abs", given.abs), ("rel", given.rel)] {
        if bound.is_some_and(|bound| !bound.is_finite() || bound < 0.0) {
            return Err(place.key(key).error("it must be finite, and not negative"));
        }
    }
    let mut tolerance = Tolerance::default();
    (tolerance.ulp, tolerance.absolute, tolerance.relative) = (given.ulp, given.abs, given.rel);
    let is_exact = tolerance == Tolerance::default();
    tolerance.arrangement = match (given.labels, given.unordered) {
        (false, false) => Arrangement::Fixed,
        (false, true) => Arrangement::Unordered,
        (true, false) if is_exact && !element.is_float() => Arrangement::Labels,
        (true, _) => {
            let problem = "it is for integers, with no tolerance and in order";
            return Err(place.key("labels").error(problem));
        }
    };
    if !given.none.is_empty() && !given.labels {
        return Err(place.key("none").error("it goes with `labels: true`"));
    }
    tolerance.none.clone_from(&given.none);
    Ok(tolerance)
}
