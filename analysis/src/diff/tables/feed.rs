//! Reads one table ahead, and hands its entries out a window at a time.

use std::iter::Peekable;

use coincide_core::table::ElementType;
use coincide_formats::InputError;
use coincide_formats::columns::{Array, Blocks, Cells, Columns, Field};
use coincide_formats::csv::EVENT;
use coincide_formats::input::chunk::Seen;
use coincide_formats::input::typed::{event_id, repeated_event};

use super::error::TableProblem;
use super::rows::{EventNumbering, TableLayout};

/// About the memory that pairing takes for each row.
const BYTES_PER_ROW: usize = 64;

/// What says which event an entry belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Events {
    One,
    ByEntry,
    /// The field at this position.
    Stated(usize),
}

/// The fields to read of a table.
pub struct Wanted {
    pub shown: String,
    pub compared: Vec<usize>,
    pub events: Events,
    /// An unnamed index that the other table lacks.
    pub index: Option<usize>,
    pub has_lists: bool,
    pub is_text: bool,
}

pub struct Feed {
    wanted: Wanted,
    blocks: Peekable<Blocks>,
    /// What has been read and not yet handed out: an array for each compared field, and any stated events.
    arrays: Vec<Array>,
    stated: Vec<i128>,
    /// The entries that have been handed out.
    taken: usize,
    /// The rows of the index so far, and the numbers from which it may be counting them.
    index_rows: usize,
    index_starts: Vec<i128>,
}

impl Feed {
    pub fn new(columns: Box<dyn Columns>, wanted: Wanted) -> Result<Self, InputError> {
        let fields = columns.fields();
        let empty = |&field: &usize| {
            let Field { is_list, .. } = &fields[field];
            Array::new(
                Cells::Numbers(ElementType::I64, Vec::new()),
                (*is_list == Ok(true)).then(Vec::new),
            )
        };
        let event = if let Events::Stated(field) = wanted.events { Some(field) } else { None };
        let picked =
            Vec::from_iter(wanted.compared.iter().copied().chain(event).chain(wanted.index));
        let blocks = columns.read_any(&picked).map_err(|error| error.in_table(&wanted.shown))?;
        Ok(Self {
            arrays: wanted.compared.iter().map(empty).collect(),
            // R writes the numbers of the rows from 1.
            index_starts: if wanted.is_text { vec![0, 1] } else { vec![0] },
            blocks: blocks.peekable(),
            wanted,
            stated: Vec::new(),
            taken: 0,
            index_rows: 0,
        })
    }

    pub fn has_lists(&self) -> bool {
        self.wanted.has_lists
    }

    /// Whether all of the table has been read, though perhaps not handed out.
    pub fn is_over(&mut self) -> bool {
        self.blocks.peek().is_none()
    }

    /// Whether the table has an unnamed index that only counts its rows.
    pub fn has_trivial_index(&self) -> bool {
        self.wanted.index.is_some() && !self.index_starts.is_empty()
    }

    /// Reads until comparing the entries at hand would take about this many `bytes`.
    pub fn fill(&mut self, bytes: usize) -> Result<(), InputError> {
        while self.bytes() < bytes
            && let Some(block) = self.blocks.next()
        {
            let mut arrays = block.map_err(|error| error.in_table(&self.wanted.shown))?.arrays;
            if let Some(index) = self.wanted.index.and_then(|_| arrays.pop()) {
                self.index_starts
                    .retain(|start| counts_rows(&index, start + self.index_rows as i128));
                self.index_rows += index.entries();
            }
            if let Some(events) = arrays.get(self.arrays.len()) {
                self.add_events(events)?;
            }
            self.arrays.iter_mut().zip(arrays).for_each(|(all, more)| all.append(more));
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        let rows = self
            .arrays
            .iter()
            .map(|array| array.cells.len().max(array.entries()))
            .fold(self.stated.len(), usize::max);
        rows * BYTES_PER_ROW + self.arrays.iter().map(Array::bytes).sum::<usize>()
    }

    fn add_events(&mut self, events: &Array) -> Result<(), InputError> {
        let shown = &self.wanted.shown;
        if events.counts.is_some() {
            return Err(InputError::at(shown, TableProblem::ListsOfEvents));
        }
        for entry in 0..events.cells.len() {
            let id = event_id(&events.cells, entry).map_err(|problem| {
                let place =
                    format!("{shown}: row {}: column `{EVENT}`", self.taken + self.stated.len());
                InputError::at(place, format!("{problem}; --ignore {EVENT} leaves it out"))
            })?;
            self.stated.push(id);
        }
        Ok(())
    }

    /// The number of entries at hand, unless the columns differ in it.
    pub fn len(&self) -> Option<usize> {
        let stated = matches!(self.wanted.events, Events::Stated(_)).then_some(self.stated.len());
        let mut lengths = self.arrays.iter().map(Array::entries).chain(stated);
        let first = lengths.next().unwrap_or(0);
        lengths.all(|len| len == first).then_some(first)
    }

    /// Each run of entries at hand that belong to one event, as that event and the end of the run.
    pub fn runs(&self) -> Vec<(i128, usize)> {
        let len = self.arrays.iter().map(Array::entries).max().unwrap_or(0);
        match self.wanted.events {
            Events::One => Vec::from_iter((len > 0).then_some((0, len))),
            Events::ByEntry => {
                (0..len).map(|entry| ((self.taken + entry) as i128, entry + 1)).collect()
            }
            Events::Stated(_) => {
                let run = |end: &mut usize, run: &[i128]| {
                    *end += run.len();
                    Some((run[0], *end))
                };
                self.stated.chunk_by(i128::eq).scan(0, run).collect()
            }
        }
    }

    /// Hands out this number of `entries`, or as many as each column has.
    pub fn take(&mut self, entries: usize) -> Result<(Vec<Array>, TableLayout), InputError> {
        let arrays = Vec::from_iter(
            self.arrays.iter_mut().map(|array| array.take_first(entries.min(array.entries()))),
        );
        let (Wanted { shown, has_lists, .. }, first_entry) = (&self.wanted, self.taken);
        let numbering = match self.wanted.events {
            Events::One => EventNumbering::OneEvent,
            Events::ByEntry => EventNumbering::ByEntry,
            Events::Stated(_) => {
                let (events, mut seen) = (
                    Vec::from_iter(self.stated.drain(..entries.min(self.stated.len()))),
                    Seen::default(),
                );
                if let Some(entry) = events.iter().position(|&id| *has_lists && !seen.insert(id)) {
                    return Err(InputError::at(
                        format!("{shown}: entry {}", first_entry + entry),
                        repeated_event(events[entry]),
                    ));
                }
                EventNumbering::Stated(events)
            }
        };
        let (shown, has_lists) = (shown.clone(), *has_lists);
        self.taken = self.taken.saturating_add(entries);
        let is_end = self.is_over() && self.len() == Some(0);
        Ok((arrays, TableLayout { shown, numbering, has_lists, first_entry, is_end }))
    }
}

/// Whether an index only counts up from `first`. pandas gives 0, 1, 2 and so on to any frame that
/// has no index.
pub fn counts_rows(index: &Array, first: i128) -> bool {
    let is_own =
        |row: usize| event_id(&index.cells, row).is_ok_and(|label| label == first + row as i128);
    index.counts.is_none() && (0..index.cells.len()).all(is_own)
}
