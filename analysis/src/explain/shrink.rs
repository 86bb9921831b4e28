//! Removes rows from an input for as long as it keeps failing.

use std::time::{Duration, Instant};

use coincide_core::table::Table;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Returns a subset of `input` that still `fails`, and from which no row can be removed unless time
/// ran out. Events without rows are dropped, so it returns `None` if the failure needs them.
pub fn rows(input: &Table, mut fails: impl FnMut(&Table) -> bool) -> Option<Table> {
    // The rows of related tables refer to each other, so only whole events can go.
    if !input.related().is_empty() {
        let events = (0..input.events()).filter_map(|event| input.select(event..event + 1).ok());
        let start = Instant::now();
        return events
            .take_while(|_| start.elapsed() < TIME_LIMIT)
            .find(|event| event.rows() > 0 && fails(event));
    }
    let (start, mut kept) = (Instant::now(), (0..input.rows()).collect::<Vec<_>>());
    let mut failing =
        |rows: &[usize]| with_rows(input, rows).filter(|table| !rows.is_empty() && fails(table));
    let mut smallest = failing(&kept)?;
    let mut step = kept.len().div_ceil(2);
    loop {
        let (before, mut at) = (kept.len(), 0);
        while at < kept.len() && start.elapsed() < TIME_LIMIT {
            let rest = [&kept[..at], &kept[kept.len().min(at + step)..]].concat();
            match failing(&rest) {
                Some(table) => (kept, smallest) = (rest, table),
                None => at += step,
            }
        }
        if step == 1 && kept.len() == before {
            return Some(smallest);
        }
        step = step.min(kept.len()).div_ceil(2);
    }
}

/// Copies the given `rows` of `input`. They must be in ascending order.
fn with_rows(input: &Table, rows: &[usize]) -> Option<Table> {
    let before = |&offset: &u32| rows.partition_point(|&row| row < offset as usize) as u32;
    let mut offsets: Vec<u32> = input.offsets().iter().map(before).collect();
    offsets.dedup();
    let columns = input.columns().map(|values| {
        let size = values.column.element.size();
        rows.iter()
            .flat_map(|row| &values.bytes[row * size..][..size])
            .copied()
            .collect::<Vec<u8>>()
    });
    Table::new(input.schema().clone(), &offsets, &columns.collect::<Vec<_>>()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_rows_that_it_takes_are_left_in_their_events() {
        let values: Vec<u32> = (0..100).collect();
        let input =
            Table::builder("input", "row", &[0, 10, 10, 60, 100]).column("n", &values).build();
        let needs = |table: &Table| {
            [17, 59, 60].iter().all(|n| table.column::<u32>("n").unwrap().contains(n))
        };
        let shrunk = rows(&input.unwrap(), needs).unwrap();
        assert_eq!(
            (shrunk.offsets(), shrunk.column("n")),
            (&[0, 2, 3][..], Some(&[17_u32, 59, 60][..]))
        );
    }
}
