//! Writes a product, which is a table that a stage of a chain gives, to a file. Each row starts with its
//! event and its number within that event.

use std::iter::repeat_n;
use std::ops::Range;
use std::path::Path;

use coincide_core::Error;
use coincide_core::table::{Column, Schema, Table};

use crate::InputError;
use crate::sink::{Format, Sink};

/// The number of rows that are rearranged at a time.
const STEP_ROWS: u32 = 1 << 16;

/// The columns of a product's file, after `event`.
pub fn columns(product: &Schema) -> Vec<Column> {
    [&[Column::new::<u32>(&product.row)], &product.columns[..]].concat()
}

/// Starts the file for a table with the schema `product`.
pub fn create(path: &Path, format: Format, product: &Schema) -> Result<Sink, InputError> {
    Sink::create(path, format, &columns(product))
}

/// The position of each event of `table`, and its number of rows. As the `order` of [`write()`], it keeps the
/// rows as they are.
pub fn in_event_order(table: &Table) -> impl Iterator<Item = (usize, u32)> {
    (0..table.events()).map(|event| (event, table.event_rows(event).len() as u32))
}

/// Writes the rows of `table`. Each item of `order` is the position of an event, and how many of its next
/// rows are then written. `id` gives the number that an event has in the file.
pub fn write(
    sink: &mut Sink,
    table: &Table,
    order: impl Iterator<Item = (usize, u32)>,
    id: impl Fn(usize) -> i128,
) -> Result<(), InputError> {
    let steps = |(event, rows): (usize, u32)| {
        (0..rows).step_by(STEP_ROWS as usize).map(move |done| (event, STEP_ROWS.min(rows - done)))
    };
    let (mut written, mut order) = (vec![0_u32; table.events()], order.flat_map(steps).peekable());
    while order.peek().is_some() {
        let (mut runs, mut taken) = (Vec::<Run>::new(), 0);
        while let Some((event, rows)) = order.next_if(|_| taken < STEP_ROWS) {
            runs.push((event, written[event]..written[event] + rows));
            written[event] += rows;
            taken += rows;
        }
        let rows =
            gather(table, &runs).map_err(|error| InputError::at(sink.path.display(), error))?;
        let mut events = Vec::with_capacity(rows.rows());
        runs.iter().for_each(|(event, numbers)| events.extend(repeat_n(id(*event), numbers.len())));
        sink.write(&events, &rows)?;
    }
    Ok(())
}

/// The position of an event, and the numbers within it of some consecutive rows.
type Run = (usize, Range<u32>);

fn gather(table: &Table, runs: &[Run]) -> Result<Table, Error> {
    let (offsets, mut numbers) = (table.offsets(), Vec::new());
    runs.iter().for_each(|(_, own)| numbers.extend(own.clone()));
    let mut bytes = vec![bytemuck::cast_slice(&numbers).to_vec()];
    for values in table.columns() {
        let size = values.column.element.size();
        let mut column = Vec::with_capacity(numbers.len() * size);
        for (event, own) in runs {
            let first = (offsets[*event] + own.start) as usize;
            column.extend_from_slice(&values.bytes[first * size..][..own.len() * size]);
        }
        bytes.push(column);
    }
    Table::new(Schema::new("", "", columns(table.schema())), &[0, numbers.len() as u32], &bytes)
}
