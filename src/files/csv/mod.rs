//! Delimited text. On reading, what is ambiguous is refused, never guessed.

mod any;
mod header;
mod numbers;
#[cfg(test)]
mod tests;
mod text;
pub mod write;

use std::iter;

use coincide_core::table::Schema;

pub use any::AnyTable;
pub use header::means_event;
pub use numbers::Numbers;
pub use text::Text;

use super::input::chunk::{Chunk, Chunks, Runs};
use crate::Stop;
use header::Header;

/// The column that says which event a row belongs to.
pub const EVENT: &str = "event";

/// A problem, and the line that has it.
type Problem = (u64, String);

/// The columns of `wanted` that the file has, by position, and its rows. `event` is that column's
/// name if the user has given one.
pub fn read(
    mut text: Text,
    wanted: &Schema,
    event: Option<&str>,
) -> Result<(Vec<usize>, Chunks), Stop> {
    let header = text.header(|start| Header::find(start, wanted, event))?;
    let present = header.columns.iter().map(|&(_, column)| column).collect();
    let (columns, event) = (wanted.columns.clone(), event.unwrap_or(EVENT).to_owned());
    let (mut numbers, mut runs, mut has_more) = (Numbers::default(), Runs::default(), true);
    let mut read_chunk = move |has_more: &mut bool| {
        let mut chunk = Chunk::new(header.columns.len());
        let in_column = |name: &str, problem| format!("column `{name}`: {problem}");
        *has_more = text.read_rows(&header, |fields, line| {
            let id = header.event.map_or(Ok(0), |field| numbers.integer(fields[field], line));
            let id = id.map_err(|problem| in_column(&event, problem))?;
            runs.add(
                id,
                header.run.and_then(|field| Numbers::default().integer(fields[field], line).ok()),
            )?;
            chunk.add_run(id, 1);
            chunk.places.push(line);
            for (&(field, column), bytes) in header.columns.iter().zip(&mut chunk.columns) {
                let value = numbers.value(fields[field], &columns[column], line);
                bytes.extend_from_slice(
                    value.map_err(|problem| in_column(&columns[column].name, problem))?.bytes(),
                );
            }
            Ok(())
        })?;
        if !*has_more {
            numbers.finish().map_err(|problem| text.error(problem))?;
        }
        Ok(Chunk { done: text.done(), ..chunk })
    };
    Ok((present, Box::new(iter::from_fn(move || has_more.then(|| read_chunk(&mut has_more))))))
}

pub fn is_number(field: &str) -> bool {
    let field = field.trim().replace(',', ".").replace('\u{2212}', "-");
    field.parse::<f64>().is_ok() || numbers::hexadecimal(&field).is_some()
}
