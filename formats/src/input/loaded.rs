//! Events that have been read into memory, with the place in the file that each row came from.

use coincide_core::Error;
use coincide_core::table::Table;
use indexmap::IndexSet;

use super::chunk::Events;
use crate::InputError;

/// Some or all events of an input, in memory.
pub struct Input {
    /// The main table, which holds the related tables.
    pub table: Table,
    /// The files' own number for each event, in the order of first appearance.
    pub ids: Vec<i128>,
    /// What was read from each table's file, with the main table first.
    pub files: Vec<Events>,
}

impl Input {
    pub(super) fn new(files: Vec<Events>) -> Result<Self, Error> {
        let ids: IndexSet<i128> = files.iter().flat_map(|file| &file.ids).copied().collect();
        let mut tables =
            files.iter().map(|file| in_order(file, &ids)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            table: tables.remove(0).with_related(tables)?,
            ids: ids.into_iter().collect(),
            files,
        })
    }

    /// If `error` is about a row of the input, reports it at that row's line or entry.
    pub fn blame(&self, error: &Error) -> Option<InputError> {
        let Error::BadRow { table, event, row, problem } = error else { return None };
        let (file, id) =
            (self.files.iter().find(|file| file.table.schema().name == *table)?, self.ids[*event]);
        let rows = file.event_of_row.iter().zip(&file.places);
        let (_, &place) = rows.filter(|(of, _)| file.ids[**of as usize] == id).nth(*row)?;
        Some(InputError::at(format!("{}: event {id}", file.origin.show(place)), problem))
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
