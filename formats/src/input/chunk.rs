//! Holds rows in the file's own order, with the types that a chain needs, and groups them by event.

use std::collections::BTreeMap;

use coincide_core::Error;
use coincide_core::table::{Column, MAX_ROWS, Schema, Table};
use indexmap::IndexSet;

use crate::InputError;

/// The rows of a file, a chunk at a time.
pub(crate) type Chunks = Box<dyn Iterator<Item = Result<Chunk, InputError>>>;

/// Some consecutive rows of a file.
#[derive(Default)]
pub(crate) struct Chunk {
    /// The event and the length of each run of rows that belong to one event. An event without rows has a
    /// run too.
    pub runs: Vec<(i128, usize)>,
    pub columns: Vec<Vec<u8>>,
    /// For each row, its line or entry.
    pub places: Vec<u64>,
    /// The fraction of the file that has been read, this chunk included.
    pub done: f64,
}

impl Chunk {
    pub fn new(columns: usize) -> Self {
        Self { columns: vec![Vec::new(); columns], ..Self::default() }
    }

    pub fn with_room(schema: &Schema, rows: usize) -> Self {
        let columns = schema.columns.iter().map(|it| Vec::with_capacity(rows * it.element.size()));
        Self { columns: columns.collect(), places: Vec::with_capacity(rows), ..Self::default() }
    }

    pub fn add_run(&mut self, event: i128, rows: usize) {
        match self.runs.last_mut() {
            Some((last, len)) if *last == event => *len += rows,
            _ => self.runs.push((event, rows)),
        }
    }

    /// Groups the rows by event, in the order in which the events first appear.
    pub fn group(mut self, schema: &Schema, origin: &Origin) -> Result<Events, Error> {
        if self.places.len() > MAX_ROWS {
            return Err(Error::Invalid(format!("at most {MAX_ROWS} rows can be held in memory")));
        }
        let (mut ids, mut event_of_row) = (IndexSet::new(), Vec::with_capacity(self.places.len()));
        let mut offsets = vec![0];
        for &(id, rows) in &self.runs {
            let event = ids.insert_full(id).0;
            event_of_row.resize(event_of_row.len() + rows, event as u32);
            offsets.resize(ids.len() + 1, 0);
            offsets[event + 1] += rows as u32;
        }
        (1..offsets.len()).for_each(|event| offsets[event] += offsets[event - 1]);
        if ids.len() < self.runs.len() {
            let mut order: Vec<u32> = (0..event_of_row.len() as u32).collect();
            order.sort_by_key(|&row| event_of_row[row as usize]);
            for (Column { element, .. }, bytes) in schema.columns.iter().zip(&mut self.columns) {
                let cell = |&row: &u32| &bytes[row as usize * element.size()..][..element.size()];
                *bytes = order.iter().flat_map(cell).copied().collect();
            }
        }
        let table = Table::new(schema.clone(), &offsets, &self.columns)?;
        Ok(Events {
            table,
            ids: ids.into_iter().collect(),
            event_of_row,
            places: self.places,
            origin: origin.clone(),
        })
    }
}

/// How messages name a place in a file.
#[derive(Debug, Clone)]
pub(crate) struct Origin {
    pub path: String,
    /// Whether places are lines, which count from 1, and not entries, which count from 0.
    pub is_text: bool,
}

impl Origin {
    pub fn show(&self, place: u64) -> String {
        format!("{}:{}{place}", self.path, if self.is_text { "" } else { " entry " })
    }
}

/// Rows of a file, grouped into events.
#[derive(Debug)]
pub struct Events {
    /// The rows, in the order of their events.
    pub table: Table,
    /// The file's own number for each event.
    pub ids: Vec<i128>,
    /// For each row in the file's order, its event's position.
    pub event_of_row: Vec<u32>,
    /// For each of those rows, its line or entry.
    pub(crate) places: Vec<u64>,
    /// How messages name those places.
    pub(crate) origin: Origin,
}

/// A set of event numbers. It keeps them as ranges, because the numbers in most files count up.
#[derive(Default)]
pub struct Seen(BTreeMap<i128, i128>);

impl Seen {
    /// Whether `id` is in the set.
    pub fn contains(&self, id: i128) -> bool {
        self.0.range(..=id).next_back().is_some_and(|(_, &last)| last >= id)
    }

    /// Adds `id`, and returns whether it is new.
    pub fn insert(&mut self, id: i128) -> bool {
        match self.0.range_mut(..=id).next_back() {
            Some((_, last)) if *last >= id => return false,
            Some((_, last)) if *last + 1 == id => *last = id,
            _ => drop(self.0.insert(id, id)),
        }
        true
    }
}
