//! Writes a product, which is a table that a stage of a chain gives, to a file. Each row starts with its
//! event and its number within that event.

use std::path::Path;

use coincide_core::Error;
use coincide_core::table::{Column, Schema, Table};

use crate::InputError;
use crate::sink::{Format, Sink};

/// The number of rows that are rearranged at a time.
const STEP_ROWS: usize = 1 << 16;

/// The columns of a product's file, after `event`.
pub fn columns(product: &Schema) -> Vec<Column> {
    [&[Column::new::<u32>(&product.row)], &product.columns[..]].concat()
}

/// Starts the file for a table with the schema `product`.
pub fn create(path: &Path, format: Format, product: &Schema) -> Result<Sink, InputError> {
    Sink::create(path, format, &columns(product))
}

/// For each row of `table`, the position of its event. As the `order` of [`write()`], it keeps the rows as
/// they are.
pub fn in_event_order(table: &Table) -> impl Iterator<Item = usize> {
    (0..table.events()).flat_map(|event| table.event_rows(event).map(move |_| event))
}

/// Writes the rows of `table`. Each item of `order` is the position of an event, whose next row is then
/// written. `id` gives the number that an event has in the file.
pub fn write(
    sink: &mut Sink,
    table: &Table,
    order: impl Iterator<Item = usize>,
    id: impl Fn(usize) -> i128,
) -> Result<(), InputError> {
    let mut written = vec![0_u32; table.events()];
    let numbered = order.map(|event| {
        written[event] += 1;
        (event, written[event] - 1)
    });
    let mut numbered = numbered.peekable();
    while numbered.peek().is_some() {
        let (events, numbers): (Vec<_>, Vec<_>) = numbered.by_ref().take(STEP_ROWS).unzip();
        let rows = gather(table, &events, &numbers)
            .map_err(|error| InputError::at(sink.path.display(), error))?;
        sink.write(&Vec::from_iter(events.into_iter().map(&id)), &rows)?;
    }
    Ok(())
}

fn gather(table: &Table, events: &[usize], numbers: &[u32]) -> Result<Table, Error> {
    let offsets = table.offsets();
    let rows = Vec::from_iter(
        events.iter().zip(numbers).map(|(&event, number)| (offsets[event] + number) as usize),
    );
    let mut bytes = vec![bytemuck::cast_slice(numbers).to_vec()];
    for values in table.columns() {
        let size = values.column.element.size();
        let mut column = Vec::with_capacity(rows.len() * size);
        rows.iter().for_each(|row| column.extend_from_slice(&values.bytes[row * size..][..size]));
        bytes.push(column);
    }
    Table::new(Schema::new("", "", columns(table.schema())), &[0, rows.len() as u32], &bytes)
}
