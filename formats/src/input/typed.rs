//! Reads one of a chain's tables from a binary file, whose columns have types of their own.

use std::collections::BTreeMap;
use std::fmt::Display;

use coincide_core::table::Column;

use super::cast::cast;
pub use super::cast::{ValueError, event_id};
use super::chunk::{Chunk, Chunks, Origin, Seen};
use super::error::TableError;
use super::identity::{Cell, Identity, Numbering};
use super::request::Request;
use crate::columns::{Array, Block, Columns};
use crate::csv::EVENT;
use crate::mapping::{ENTRY, NONE};
use crate::{InputError, names};

/// The column within which experiments number their events.
const RUN: &str = "run";

/// Returns the positions of the wanted columns that the file has, and the file's rows.
pub(super) fn read(
    file: Box<dyn Columns>,
    request: &Request<'_>,
    origin: &Origin,
) -> Result<(Vec<usize>, Chunks), TableError> {
    let (Request { wanted, event, is_pinned }, fields) = (*request, file.fields());
    let names: Vec<&str> = fields.iter().map(|field| &*field.name).collect();
    let missing = |name: &str| TableError::MissingColumn {
        column: name.to_owned(),
        found: fields.iter().map(|field| field.name.clone()).collect(),
    };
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
        return Err(TableError::EventsAreLists { column: field.name.clone() });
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
        let in_file = |error: TableError| InputError::at(&rows.origin.path, error);
        match block {
            Some(block) => Some(
                block.map_err(|error| in_file(error.into())).and_then(|block| rows.convert(block)),
            ),
            None => rows.identity.finish().err().map(|error| Err(in_file(error.into()))),
        }
    });
    Ok((present, Box::new(chunks)))
}

/// Finds the column that numbers the entries of a file of lists. There is none in a file with a column
/// `run`, because `event` is then not unique.
pub fn numbering(names: &[&str]) -> Option<usize> {
    let position = |wanted: &str| names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
    position(EVENT).filter(|_| position(RUN).is_none())
}

/// Says that two entries of a file of lists are both the event `id`.
pub fn repeated_event(id: i128) -> String {
    format!("an earlier entry is event {id} too; --map event={ENTRY} counts the entries")
}

struct Rows {
    columns: Vec<Column>,
    /// The file's names for `columns`, then for the event's column and for those that `identity` watches.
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
        let at = |entry: usize, problem: &dyn Display| {
            InputError::at(self.origin.show(first + entry as u64), problem)
        };
        let in_column =
            |array: usize, error: ValueError| format!("column `{}`: {error}", self.names[array]);
        let counts =
            common_counts(&arrays, &self.names).map_err(|(entry, error)| at(entry, &error))?;

        let by_field = BTreeMap::from_iter(self.picked.iter().copied().zip(&arrays));
        let mut chunk = Chunk { done, ..Chunk::default() };
        let is_plain = counts.is_none() && self.identity.fields().next().is_none();
        let ids = arrays.get(self.columns.len()).filter(|_| self.has_event_column);
        let mut entry = 0;
        while entry < entries {
            let id = match ids {
                Some(ids) => event_id(&ids.cells, entry)
                    .map_err(|problem| at(entry, &in_column(self.columns.len(), problem)))?,
                None if counts.is_some() => (first + entry as u64).into(),
                None => 0,
            };
            if is_plain {
                let rows = ids.map_or(entries - entry, |ids| ids.cells.repeats(entry));
                chunk.add_run(id, rows);
                chunk.places.extend(first + entry as u64..first + (entry + rows) as u64);
                entry += rows;
                continue;
            }
            if counts.is_some() && !self.seen.insert(id) {
                return Err(at(entry, &repeated_event(id)));
            }
            let watched = self.identity.add(id, |field| Cell::of(&by_field[&field].cells, entry));
            watched.map_err(|error| at(entry, &error))?;
            let rows = counts.map_or(1, |counts| counts[entry] as usize);
            chunk.add_run(id, rows);
            chunk.places.resize(chunk.places.len() + rows, first + entry as u64);
            entry += 1;
        }
        for (position, (column, array)) in self.columns.iter().zip(&arrays).enumerate() {
            let entry_of = |cell: usize| {
                if array.counts.is_some() { (chunk.places[cell] - first) as usize } else { cell }
            };
            let bytes = cast(&array.cells, column)
                .map_err(|(cell, problem)| at(entry_of(cell), &in_column(position, problem)))?;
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

/// Two columns of one table have lists of different lengths in the same entry.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the list `{}` has {} values, and `{}` has {}", names[0], lengths[0], names[1], lengths[1])]
pub struct UnequalLists {
    /// The names of the two columns.
    pub names: [String; 2],
    /// The lengths of their lists.
    pub lengths: [u32; 2],
}

/// The lengths that all lists among `arrays` have, or the first entry in which they differ.
pub fn common_counts<'a>(
    arrays: impl IntoIterator<Item = &'a Array>,
    names: &[String],
) -> Result<Option<&'a [u32]>, (usize, UnequalLists)> {
    let mut lists = arrays
        .into_iter()
        .zip(names)
        .filter_map(|(array, name)| Some((array.counts.as_deref()?, name)));
    let Some((counts, first)) = lists.next() else { return Ok(None) };
    for (others, name) in lists {
        if let Some(entry) = counts.iter().zip(others).position(|(one, other)| one != other) {
            let (names, lengths) = ([first.clone(), name.clone()], [counts[entry], others[entry]]);
            return Err((entry, UnequalLists { names, lengths }));
        }
    }
    Ok(Some(counts))
}

#[cfg(test)]
mod tests {
    use coincide_core::table::Schema;

    use super::*;
    use crate::columns::{Blocks, Cells, Field, ReadError};

    /// Two entries, with these plain columns and the lists `z`.
    struct Entries(Vec<(&'static str, [&'static str; 2])>);

    impl Columns for Entries {
        fn fields(&self) -> Vec<Field> {
            let field =
                |&(name, _): &(&str, _)| Field { name: name.into(), is_list: Ok(name == "z") };
            self.0.iter().map(field).collect()
        }

        fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
            let array = |&field: &usize| {
                Array::new(
                    Cells::Words(self.0[field].1.into_iter().collect()),
                    (self.0[field].0 == "z").then(|| vec![1, 1]),
                )
            };
            let block = Block { arrays: picked.iter().map(array).collect(), done: 1.0 };
            Ok(Box::new([Ok(block)].into_iter()))
        }
    }

    #[test]
    fn entries_of_lists_keep_their_numbers_unless_they_are_to_be_counted() {
        let (runs, twice) = (("run", ["1", "2"]), ("event", ["7", "7"]));
        for (plain, event, is_pinned, expected) in [
            (vec![runs, ("event", ["7", "9"])], None, false, Ok([7, 9])),
            (vec![runs, twice], None, false, Err("an earlier entry is event 7 too")),
            (vec![runs, twice], Some(ENTRY), false, Ok([0, 1])),
            (vec![runs, twice], None, true, Ok([0, 1])),
            (vec![("evt", ["7", "9"])], None, false, Err("`evt` may number the events")),
            (vec![runs], None, false, Ok([0, 1])),
        ] {
            let file = Box::new(Entries([plain, vec![("z", ["0", "0"])]].concat()));
            let wanted = &Schema::new("tracks", "track", [Column::new::<f32>("z")]);
            let origin = Origin { path: "in".into(), is_text: false };
            let read = read(file, &Request { wanted, event, is_pinned }, &origin);
            let chunk = read.map_err(|error| error.to_string()).and_then(|(_, mut chunks)| {
                chunks.next().unwrap().map_err(|error| error.to_string())
            });
            match expected {
                Ok(events) => assert_eq!(chunk.unwrap().runs, events.map(|event| (event, 1))),
                Err(part) => assert!(chunk.err().unwrap().contains(part)),
            }
        }
    }
}
