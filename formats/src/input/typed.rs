//! A chain's table from the columns of a binary file.

use std::collections::BTreeMap;

use coincide_core::table::{Column, ElementType, Value};

use super::Request;
use super::chunk::{Chunk, Chunks, Origin, Seen};
use super::identity::{Cell, Identity, Numbering};
use crate::InputError;
use crate::columns::{Array, Block, Cells, Columns};
use crate::csv::{EVENT, Numbers};
use crate::mapping::{ENTRY, NONE};
use crate::names;

/// The column within which experiments number their events.
const RUN: &str = "run";

/// The wanted columns that the file has, by position, and its rows.
pub fn read(
    file: Box<dyn Columns>,
    request: &Request<'_>,
    origin: &Origin,
) -> Result<(Vec<usize>, Chunks), String> {
    let (Request { wanted, event, is_pinned }, fields) = (*request, file.fields());
    let names: Vec<&str> = fields.iter().map(|field| &*field.name).collect();
    let missing = |name: &str| names::missing("column", name, &names) + "; --map picks columns";
    let (mut present, mut picked, mut has_lists) = (Vec::new(), Vec::new(), false);
    for (position, column) in wanted.columns.iter().enumerate() {
        match names::find(&column.name, &names)? {
            Some(field) => {
                has_lists |= fields[field].require_readable()?;
                present.push(position);
                picked.push(field);
            }
            None if column.optional => {}
            None => return Err(missing(&column.name)),
        }
    }
    let event_field = match event {
        Some(ENTRY) if has_lists => None,
        Some(NONE) if !has_lists => None,
        Some(name) => Some(names::find(name, &names)?.ok_or_else(|| missing(name))?),
        // A blessed case keeps no numbers of events, so it may have been made of several runs.
        None if has_lists && is_pinned => numbering(&names),
        None => match names::find(EVENT, &names)? {
            None if !wanted.may_be_bare && !has_lists => return Err(missing(EVENT)),
            found => found,
        },
    };
    if let Some(field) = event_field.map(|field| &fields[field])
        && field.require_readable()?
    {
        return Err(format!(
            "`{}` must have one number for each entry, and has lists; --map event={ENTRY} counts the entries",
            field.name
        ));
    }
    picked.extend(event_field);
    let numbering = match (has_lists, event_field) {
        (false, Some(_)) => Numbering::Column,
        (false, None) => Numbering::OneEvent,
        (true, Some(_)) => Numbering::ListsByColumn,
        (true, None) => Numbering::ListsByEntry,
    };
    let unused = Vec::from_iter((0..fields.len()).map(|field| {
        (fields[field].is_list == Ok(false) && !picked.contains(&field)).then_some(names[field])
    }));
    let identity = Identity::new(request, numbering, &unused)?;
    picked.extend(identity.fields());
    let mut rows = Rows {
        columns: present.iter().map(|&position| wanted.columns[position].clone()).collect(),
        names: picked.iter().map(|&field| names[field].to_owned()).collect(),
        origin: origin.clone(),
        entries: 0,
        has_event_column: event_field.is_some(),
        seen: Seen::default(),
        identity,
        picked: picked.clone(),
    };
    // `None` marks the end.
    let chunks = file.read(&picked)?.map(Some).chain([None]).filter_map(move |block| {
        let in_file = |problem| InputError::at(&rows.origin.path, problem);
        match block {
            Some(block) => Some(block.map_err(in_file).and_then(|block| rows.convert(block))),
            None => rows.identity.finish().map_err(in_file).err().map(Err),
        }
    });
    Ok((present, Box::new(chunks)))
}

/// The column that numbers the entries of a file of lists. Beside a `run`, `event` is not unique.
pub fn numbering(names: &[&str]) -> Option<usize> {
    let position = |wanted: &str| names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
    position(EVENT).filter(|_| position(RUN).is_none())
}

pub fn repeated_event(id: i128) -> String {
    format!("an earlier entry is event {id} too; --map event={ENTRY} counts the entries")
}

struct Rows {
    columns: Vec<Column>,
    /// The file's names for those, and then for the event's column and those that `identity` watches.
    names: Vec<String>,
    /// The positions of all these in the file.
    picked: Vec<usize>,
    has_event_column: bool,
    origin: Origin,
    entries: u64,
    seen: Seen,
    identity: Identity,
}

impl Rows {
    fn convert(&mut self, Block { arrays, done }: Block) -> Result<Chunk, InputError> {
        let (first, entries) = (self.entries, arrays.first().map_or(0, Array::entries));
        self.entries += entries as u64;
        let at = |entry: usize, problem: String| {
            InputError::at(self.origin.show(first + entry as u64), problem)
        };
        let in_column =
            |array: usize, problem: String| format!("column `{}`: {problem}", self.names[array]);
        let counts =
            common_counts(&arrays, &self.names).map_err(|(entry, problem)| at(entry, problem))?;

        let by_field = BTreeMap::from_iter(self.picked.iter().copied().zip(&arrays));
        let mut chunk = Chunk { done, ..Chunk::default() };
        for entry in 0..entries {
            let id = match arrays.get(self.columns.len()).filter(|_| self.has_event_column) {
                Some(ids) => event_id(&ids.cells, entry)
                    .map_err(|problem| at(entry, in_column(self.columns.len(), problem)))?,
                None if counts.is_some() => (first + entry as u64).into(),
                None => 0,
            };
            if counts.is_some() && !self.seen.insert(id) {
                return Err(at(entry, repeated_event(id)));
            }
            let watched = self.identity.add(id, |field| Cell::of(&by_field[&field].cells, entry));
            watched.map_err(|problem| at(entry, problem))?;
            let rows = counts.map_or(1, |counts| counts[entry] as usize);
            chunk.add_run(id, rows);
            chunk.places.resize(chunk.places.len() + rows, first + entry as u64);
        }
        for (position, (column, array)) in self.columns.iter().zip(&arrays).enumerate() {
            let entry_of = |cell: usize| {
                if array.counts.is_some() { (chunk.places[cell] - first) as usize } else { cell }
            };
            let bytes = cast(&array.cells, column)
                .map_err(|(cell, problem)| at(entry_of(cell), in_column(position, problem)))?;
            let size = column.element.size();
            let repeated = |&place: &u64| &bytes[(place - first) as usize * size..][..size];
            let is_repeated = counts.is_some() && array.counts.is_none();
            chunk.columns.push(if is_repeated {
                chunk.places.iter().flat_map(repeated).copied().collect()
            } else {
                bytes
            });
        }
        Ok(chunk)
    }
}

/// The lengths that all lists among `arrays` have, or the first entry in which they differ.
pub fn common_counts<'a>(
    arrays: impl IntoIterator<Item = &'a Array>,
    names: &[String],
) -> Result<Option<&'a [u32]>, (usize, String)> {
    let mut lists = arrays
        .into_iter()
        .zip(names)
        .filter_map(|(array, name)| Some((array.counts.as_deref()?, name)));
    let Some((counts, first)) = lists.next() else { return Ok(None) };
    for (others, name) in lists {
        if let Some(entry) = counts.iter().zip(others).position(|(one, other)| one != other) {
            let (one, other) = (counts[entry], others[entry]);
            return Err((
                entry,
                format!("the list `{first}` has {one} values, and `{name}` has {other}"),
            ));
        }
    }
    Ok(Some(counts))
}

pub fn event_id(cells: &Cells, position: usize) -> Result<i128, String> {
    match cells {
        Cells::Words(words) => Numbers::default().integer(words.get(position), 0),
        Cells::Numbers(..) => cells.number(position).map_or(Ok(0), whole),
    }
}

fn whole(value: Value) -> Result<i128, String> {
    let (float, exact_below) = match value {
        Value::F32(float) => (float.into(), 2_f64.powi(24)),
        Value::F64(float) => (float, 2_f64.powi(53)),
        _ => return Ok(value.to_integer().unwrap_or_default()),
    };
    match float.fract() == 0.0 {
        true if float.abs() < exact_below => Ok(float as i128),
        true => Err(format!("the float {value} may have lost digits; store it as an integer")),
        false => Err(format!("{value} is not a whole number")),
    }
}

/// The cells as `column` stores them, or the first that it cannot.
fn cast(cells: &Cells, column: &Column) -> Result<Vec<u8>, (usize, String)> {
    let (mut bytes, mut numbers) =
        (Vec::with_capacity(cells.len() * column.element.size()), Numbers::default());
    for position in 0..cells.len() {
        let value = match cells {
            Cells::Numbers(element, same)
                if *element == column.element && column.labels.is_empty() =>
            {
                return Ok(same.clone());
            }
            Cells::Numbers(element, bytes) => {
                convert(element.read(&bytes[position * element.size()..][..element.size()]), column)
            }
            Cells::Words(words) => numbers.value(words.get(position), column, position as u64),
        };
        bytes.extend_from_slice(value.map_err(|problem| (position, problem))?.bytes());
    }
    numbers.finish().map(|()| bytes).map_err(|(position, problem)| (position as usize, problem))
}

fn convert(value: Value, column: &Column) -> Result<Value, String> {
    let (float, labels) = (value.to_f64(), column.labels.len());
    let converted = match column.element {
        ElementType::F32 => Some(Value::F32(float as f32))
            .filter(|narrow| narrow.to_f64().is_finite() == float.is_finite()),
        ElementType::F64 => Some(Value::F64(float)),
        _ if labels > 0 && !(0..labels as i128).contains(&whole(value)?) => {
            return Err(format!("{value} is not a number from 0 to {}", labels - 1));
        }
        element => element.integer(whole(value)?),
    };
    converted.ok_or_else(|| format!("{value} is outside the range of {}", column.element))
}
