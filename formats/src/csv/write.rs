//! Writing tables. Floats take the shortest form that reads back to the same bits.

use std::io::{self, Write};

use coincide_core::table::{Column, Table};

/// Writes the line that names `columns`.
pub fn write_header(out: &mut dyn Write, columns: &[Column]) -> io::Result<()> {
    let mut writer = ::csv::Writer::from_writer(out);
    writer.write_record(columns.iter().map(|column| &column.name))?;
    writer.flush()
}

/// Writes each row behind its number in `events`.
pub fn write_rows(out: &mut dyn Write, events: &[i128], table: &Table) -> io::Result<()> {
    let (columns, mut line) = (Vec::from_iter(table.columns()), Vec::new());
    for (row, event) in events.iter().enumerate() {
        write!(line, "{event}")?;
        columns.iter().try_for_each(|values| write!(line, ",{}", values.get(row)))?;
        line.push(b'\n');
        out.write_all(&line)?;
        line.clear();
    }
    Ok(())
}
