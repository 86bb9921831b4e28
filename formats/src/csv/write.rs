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
    const ROWS_AT_A_TIME: usize = 4096;
    let columns = Vec::from_iter(table.columns());
    let spell = |(piece, events): (usize, &[i128])| {
        let mut text = Vec::new();
        for (row, event) in (piece * ROWS_AT_A_TIME..).zip(events) {
            write!(text, "{event}")?;
            columns.iter().try_for_each(|values| write!(text, ",{}", values.get(row)))?;
            text.push(b'\n');
        }
        Ok(text)
    };
    // Only so much text is held at once.
    let round = ROWS_AT_A_TIME * 2 * rayon::current_num_threads();
    for (number, events) in events.chunks(round).enumerate() {
        let pieces = events.par_chunks(ROWS_AT_A_TIME).enumerate();
        let first = number * round / ROWS_AT_A_TIME;
        let texts: io::Result<Vec<_>> =
            pieces.map(|(piece, events)| spell((first + piece, events))).collect();
        texts?.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}
