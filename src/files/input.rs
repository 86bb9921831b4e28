//! A chain's input: a CSV file, or a folder with one for each of its tables.

use std::path::{Path, PathBuf};

use coincide_core::Error;
use coincide_core::table::{Schema, Table};
use indexmap::IndexSet;

use super::csv::Events;
use crate::Stop;

pub struct Input {
    /// With its related tables.
    pub table: Table,
    /// The files' own number for each event, in the order of first appearance.
    pub ids: Vec<i128>,
    /// The main table's first.
    pub files: Vec<Events>,
}

/// The file of each table of an input at `path`.
pub fn paths<'a>(path: &Path, schema: &'a Schema) -> Vec<(PathBuf, &'a Schema)> {
    match schema.related.is_empty() {
        true => vec![(path.to_owned(), schema)],
        false => {
            schema.all().map(|table| (path.join(format!("{}.csv", table.name)), table)).collect()
        }
    }
}

impl Input {
    pub fn read(
        path: &Path,
        schema: &Schema,
        read: impl Fn(&Path, &Schema) -> Result<Events, Stop>,
    ) -> Result<Self, Stop> {
        if !schema.related.is_empty() && path.is_file() {
            let names: Vec<_> = schema.all().map(|table| format!("{}.csv", table.name)).collect();
            return Err(Stop::at(
                path.display(),
                format!("it must be a folder with {}", names.join(", ")),
            ));
        }
        let files = paths(path, schema).into_iter().map(|(path, schema)| read(&path, schema));
        let files: Vec<Events> = files.collect::<Result<_, _>>()?;
        let ids: IndexSet<i128> = files.iter().flat_map(|file| &file.ids).copied().collect();
        let aligned = || {
            let mut tables =
                files.iter().map(|file| in_order(file, &ids)).collect::<Result<Vec<_>, _>>()?;
            tables.remove(0).with_related(tables)
        };
        let table = aligned().map_err(|error| Stop::at(path.display(), error))?;
        Ok(Self { table, ids: ids.into_iter().collect(), files })
    }

    /// The error as bad input at its line, if it is about a row.
    pub fn blame(&self, error: &Error) -> Option<Stop> {
        let Error::BadRow { table, event, row, problem } = error else { return None };
        let (file, id) =
            (self.files.iter().find(|file| file.table.schema().name == *table)?, self.ids[*event]);
        let rows = file.event_of_row.iter().zip(&file.lines);
        let (_, line) = rows.filter(|(of, _)| file.ids[**of as usize] == id).nth(*row)?;
        Some(Stop::at(format!("{}:{line}: event {id}", file.path), problem))
    }
}

/// A file's table with the events `ids`, of which it may lack some.
fn in_order(file: &Events, ids: &IndexSet<i128>) -> Result<Table, Error> {
    let (table, schema) = (&file.table, file.table.schema());
    if file.ids.iter().eq(ids) {
        return Ok(table.clone());
    }
    let empty = Table::new(schema.clone(), &[0, 0], &vec![[]; schema.columns.len()])?;
    let mut events = vec![empty; ids.len()];
    for (own, id) in file.ids.iter().enumerate() {
        events[ids.get_index_of(id).unwrap_or_default()] = table.select(own..own + 1)?;
    }
    Table::concat(schema, &events.iter().collect::<Vec<_>>())
}
