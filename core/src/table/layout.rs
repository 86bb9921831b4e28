//! The position of each part of a table in the table's block of memory.

use std::ops::Range;
use std::sync::Arc;

use super::{MAX_ROWS, Schema};
use crate::Error;
use crate::device::Device;
use crate::error::require;

/// Enough for every device met so far, so that uploads need not lay a table out again.
pub(super) const LEAST_ALIGNMENT: usize = 512;

/// The alignment of the columns of every table on `device`.
pub(crate) fn alignment_on(device: &Device) -> usize {
    device.info().alignment.max(LEAST_ALIGNMENT)
}

/// Where the parts of a table lie in its block, on the host and on a device alike: the events'
/// offsets come first, then each column, aligned.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    pub schema: Arc<Schema>,
    pub events: usize,
    pub alignment: usize,
    pub columns: Vec<Range<usize>>,
    pub capacity: usize,
    pub bytes: usize,
}

impl Layout {
    pub fn new(
        schema: Arc<Schema>,
        events: usize,
        capacity: usize,
        alignment: usize,
    ) -> Result<Self, Error> {
        require!(
            events.max(capacity) <= MAX_ROWS,
            "table `{}` would have {capacity} rows in {events} events; a batch holds at most \
             {MAX_ROWS} of each",
            schema.name
        );
        let mut end = offsets_size(events);
        let columns = (schema.columns.iter())
            .map(|column| {
                let start = end.next_multiple_of(alignment);
                end = start + capacity * column.element.size();
                start..end
            })
            .collect();
        Ok(Self { schema, events, alignment, columns, capacity, bytes: end })
    }

    /// Divides some columns into runs of one element size. The columns of a run are evenly spaced.
    pub fn runs(&self, columns: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut end = columns.start;
        let runs =
            self.schema.columns[columns].chunk_by(|a, b| a.element.size() == b.element.size());
        runs.map(move |run| {
            end += run.len();
            end - run.len()..end
        })
    }

    pub fn offsets(&self) -> Range<usize> {
        0..offsets_size(self.events)
    }
}

pub(crate) fn offsets_size(events: usize) -> usize {
    (events + 1) * size_of::<u32>()
}
