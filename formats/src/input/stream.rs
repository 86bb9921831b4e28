//! Reads an input a few events at a time.

use std::iter;

use coincide_core::table::{MAX_ROWS, Schema};
use indexmap::IndexSet;

use super::chunk::{Chunk, Chunks, Origin, Seen};
use super::loaded::Input;
use crate::InputError;

/// The most rows in a table of a case, which is one batch, held in memory with every stage's products.
pub const MAX_CASE_ROWS: usize = 20_000_000;

/// The rows of one table's file.
pub(super) struct Reader {
    /// The table, with only the columns that the file has.
    schema: Schema,
    origin: Origin,
    chunks: iter::Fuse<Chunks>,
    current: Chunk,
    /// How many runs and how many rows of `current` have been taken.
    taken: [usize; 2],
    /// The rows of the latest batch. The next one reserves a little more, so that its vectors need not grow.
    batch_rows: usize,
}

impl Reader {
    pub fn new(schema: Schema, origin: Origin, chunks: Chunks) -> Self {
        Self {
            schema,
            origin,
            chunks: chunks.fuse(),
            current: Chunk::default(),
            taken: [0; 2],
            batch_rows: 0,
        }
    }

    fn next_event(&mut self) -> Result<Option<i128>, InputError> {
        while self.taken[0] == self.current.runs.len() {
            let Some(chunk) = self.chunks.next() else { return Ok(None) };
            (self.current, self.taken) = (chunk?, [0; 2]);
        }
        Ok(Some(self.current.runs[self.taken[0]].0))
    }

    /// Moves the rows that come next to `into`, as long as they are of `event`.
    fn take(&mut self, event: i128, into: &mut Chunk) -> Result<(), InputError> {
        into.add_run(event, 0);
        while self.next_event()? == Some(event) {
            self.take_run(into);
        }
        Ok(())
    }

    /// Moves the run that [`Self::next_event`] has found to `into`.
    fn take_run(&mut self, into: &mut Chunk) {
        let ([run, first], from) = (self.taken, &self.current);
        let (event, rows) = from.runs[run];
        into.add_run(event, rows);
        into.places.extend(&from.places[first..][..rows]);
        for ((column, from), into) in
            self.schema.columns.iter().zip(&from.columns).zip(&mut into.columns)
        {
            into.extend(&from[first * column.element.size()..][..rows * column.element.size()]);
        }
        self.skip_run();
    }

    fn skip_run(&mut self) {
        let [run, first] = self.taken;
        self.taken = [run + 1, first + self.current.runs[run].1];
    }
}

/// What [`Stream::next`] has found.
pub enum Next {
    /// The next batch of events.
    Events(Input),
    /// The rows of an event are not adjacent, or the files have their events in different orders. The
    /// earlier batches may therefore have lacked rows.
    Scattered,
    /// All events have been read.
    End,
}

/// Reads the files of an input side by side, event by event.
pub struct Stream<'a> {
    /// What messages call the whole input.
    shown: &'a str,
    /// One reader for each table, with the main table first.
    readers: Vec<Reader>,
    seen: Seen,
}

impl<'a> Stream<'a> {
    pub(super) fn new(shown: &'a str, readers: Vec<Reader>) -> Self {
        Self { shown, readers, seen: Seen::default() }
    }

    /// The fraction of the main table's file that has been read.
    pub fn done(&self) -> f64 {
        self.readers[0].current.done
    }

    /// Reads events until `is_full` returns true. Its arguments are the number of events so far, and the
    /// number of rows in their largest table.
    pub fn next(&mut self, is_full: impl Fn(usize, usize) -> bool) -> Result<Next, InputError> {
        let mut chunks = self.empty_chunks();
        while let Some(event) = self.readers[0].next_event()? {
            if !self.seen.insert(event) {
                return Ok(Next::Scattered);
            }
            for (reader, chunk) in self.readers.iter_mut().zip(&mut chunks) {
                reader.take(event, chunk)?;
                if reader.next_event()?.is_some_and(|next| self.seen.contains(next)) {
                    return Ok(Next::Scattered);
                }
            }
            if is_full(
                chunks[0].runs.len(),
                chunks.iter().map(|chunk| chunk.places.len()).fold(0, usize::max),
            ) {
                break;
            }
        }
        for (reader, chunk) in self.readers.iter_mut().zip(&chunks) {
            reader.batch_rows = chunk.places.len();
        }
        if !chunks[0].runs.is_empty() {
            return self.join(chunks).map(Next::Events);
        }
        for reader in &mut self.readers {
            if reader.next_event()?.is_some() {
                return Ok(Next::Scattered);
            }
        }
        Ok(Next::End)
    }

    /// Reads every event, whatever the order of the rows.
    pub fn whole(self) -> Result<Input, InputError> {
        let excess = format!("at most {MAX_ROWS} rows can be held in memory");
        self.first_events(usize::MAX, MAX_ROWS, &excess)
    }

    /// Reads the first `events` events to appear, each with all its rows. It fails with the message
    /// `excess` as soon as they have more than `max_rows` rows in one table.
    pub fn first_events(
        mut self,
        events: usize,
        max_rows: usize,
        excess: &str,
    ) -> Result<Input, InputError> {
        let (mut chunks, mut kept) = (self.empty_chunks(), IndexSet::new());
        for (reader, chunk) in self.readers.iter_mut().zip(&mut chunks) {
            while let Some(event) = reader.next_event()? {
                if kept.len() < events {
                    kept.insert(event);
                }
                match kept.contains(&event) {
                    true => reader.take_run(chunk),
                    false => reader.skip_run(),
                }
                if let Some(&place) = chunk.places.get(max_rows) {
                    return Err(InputError::at(reader.origin.show(place), excess));
                }
            }
        }
        self.join(chunks)
    }

    fn empty_chunks(&self) -> Vec<Chunk> {
        self.readers
            .iter()
            .map(|reader| Chunk::with_room(&reader.schema, reader.batch_rows / 8 * 9))
            .collect()
    }

    fn join(&self, chunks: Vec<Chunk>) -> Result<Input, InputError> {
        let files = self
            .readers
            .iter()
            .zip(chunks)
            .map(|(reader, chunk)| chunk.group(&reader.schema, &reader.origin));
        let input = files.collect::<Result<_, _>>().and_then(Input::new);
        input.map_err(|error| InputError::at(self.shown, error))
    }
}
