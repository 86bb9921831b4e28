//! The recorded commands of a chain, which a pipeline keeps for batches of a few shapes.

use std::sync::Arc;

use super::DeviceTable;
use super::pending::DescribeBadRow;
use crate::backend::Graph;
use crate::device::View;
use crate::table::{Schema, Table};

const MAX_KEPT: usize = 16;

/// All that the commands depend on.
#[derive(PartialEq)]
pub(super) struct Shape {
    key: u64,
    events: usize,
    /// The columns and the capacity of each table of the input.
    pub tables: Vec<(Arc<Schema>, usize)>,
}

impl Shape {
    pub fn of(input: &Table, key: u64) -> Self {
        let table = |table: &Table| (table.block().0.schema.clone(), capacity_for(table.rows()));
        Self { key, events: input.events(), tables: input.all().map(table).collect() }
    }
}

/// Rounds up by at most an eighth. A step of 128 rows moves no column of words, so a small table still
/// goes up in one copy.
fn capacity_for(rows: usize) -> usize {
    rows.next_multiple_of((rows.next_power_of_two() / 16).max(128))
}

/// The commands of all stages, and what the stages have left in their batch.
pub(super) struct Replay {
    pub shape: Shape,
    pub graph: Graph,
    /// The input's tables, and then the products.
    pub tables: Vec<DeviceTable>,
    pub bad_rows: Vec<(DescribeBadRow, View)>,
    pub product_levels: Vec<usize>,
    pub peak_bytes: usize,
}

/// The most recently used is the last.
#[derive(Default)]
pub(super) struct Replays(Vec<Arc<Replay>>);

impl Replays {
    pub fn find(&mut self, shape: &Shape) -> Option<Arc<Replay>> {
        let position = self.0.iter().rposition(|replay| replay.shape == *shape)?;
        self.0[position..].rotate_left(1);
        self.0.last().cloned()
    }

    pub fn keep(&mut self, replay: Arc<Replay>) {
        if self.0.len() == MAX_KEPT {
            self.0.remove(0);
        }
        self.0.push(replay);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_of_similar_sizes_share_a_capacity() {
        let rows = [0, 1, 513, 640, 131_073, 147_456, 1 << 30];
        assert_eq!(rows.map(capacity_for), [0, 128, 640, 640, 147_456, 147_456, 1 << 30]);
    }
}
