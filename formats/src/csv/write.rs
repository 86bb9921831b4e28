//! Writing tables. Floats take the shortest form that reads back to the same bits.

use std::io::{self, Write};

use coincide_core::table::{Column, Table};
use rayon::prelude::*;

/// Writes the line that names `columns`.
pub fn write_header(out: &mut dyn Write, columns: &[Column]) -> io::Result<()> {
    let mut writer = ::csv::Writer::from_writer(out);
    writer.write_record(columns.iter().map(|column| &column.name))?;
    writer.flush()
}

/// Writes each row behind its number in `events`.
pub fn write_rows(out: &mut dyn Write, events: &[i128], table: &Table) -> io::Result<()> {
    const ROWS_PER_TASK: usize = 4096;
    let columns = Vec::from_iter(table.columns());
    let format_from = |&first: &usize| {
        let mut text = Vec::new();
        for (row, event) in (first..).zip(&events[first..]).take(ROWS_PER_TASK) {
            write!(text, "{event}")?;
            columns.iter().try_for_each(|values| write!(text, ",{}", values.get(row)))?;
            text.push(b'\n');
        }
        Ok(text)
    };
    let firsts = Vec::from_iter((0..events.len()).step_by(ROWS_PER_TASK));
    // Taking a few tasks at a time bounds the text that is held in memory.
    for round in firsts.chunks(2 * rayon::current_num_threads()) {
        let texts: io::Result<Vec<_>> = round.par_iter().map(format_from).collect();
        texts?.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}
