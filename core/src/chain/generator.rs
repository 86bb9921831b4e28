//! The interface of a chain's event generator.

use crate::Error;
use crate::error::require;
use crate::table::{Schema, Table};

/// Keeps a mistyped number of events from filling the machine's memory.
const MAX_BATCH_ROWS: usize = 20_000_000;

/// A source of simulated events.
pub trait Generator: Send + Sync {
    /// The columns of each event: the chain's input, and the truth behind it.
    fn schema(&self) -> Schema;

    /// A table of one event, which depends on nothing but the parameters, `seed` and `index`.
    fn event(&self, seed: u64, index: u64) -> Result<Table, Error>;
}

impl dyn Generator {
    /// Generates the first `events` events of `seed` as one table of at most 20 million rows. The
    /// table has those columns of `schema` that the generator makes, so the schema of a chain's
    /// input gives a table without the truth.
    pub fn batch(&self, schema: &Schema, seed: u64, events: usize) -> Result<Table, Error> {
        let (mut schema, generated) = (schema.clone(), self.schema());
        schema.columns.retain(|column| generated.position(&column.name).is_some());
        let (mut parts, mut rows) = (Vec::new(), 0);
        for index in 0..events {
            let event = self.event(seed, index as u64)?;
            rows += event.all().map(Table::rows).max().unwrap_or(0);
            require!(
                rows <= MAX_BATCH_ROWS,
                "event {index} takes the batch past {MAX_BATCH_ROWS} rows"
            );
            parts.push(event);
        }
        Table::concat(&schema, &parts.iter().collect::<Vec<_>>())
    }
}
