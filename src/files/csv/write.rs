//! Writing tables. Floats take the shortest form that reads back to the same bits.

use std::io::{self, Write};

use coincide_core::table::{Schema, Table};

/// Writes a header: the `leading` names, then those of the columns.
pub fn write_header(out: &mut dyn Write, leading: &[&str], schema: &Schema) -> io::Result<()> {
    let names =
        leading.iter().copied().chain(schema.columns.iter().map(|column| column.name.as_str()));
    let mut writer = ::csv::Writer::from_writer(out);
    writer.write_record(names)?;
    writer.flush()
}

/// Ends a line with the values in one row of `table`.
pub fn write_values(out: &mut dyn Write, table: &Table, row: usize) -> io::Result<()> {
    table.columns().try_for_each(|values| write!(out, ",{}", values.get(row)))?;
    writeln!(out)
}

/// Writes the rows of all events, which are numbered from `first`. With `is_indexed`, each row also
/// has its number in its event.
pub fn write_events(
    out: &mut dyn Write,
    table: &Table,
    first: usize,
    is_indexed: bool,
) -> io::Result<()> {
    for event in 0..table.events() {
        for (number, row) in table.event_rows(event).enumerate() {
            write!(out, "{}", first + event)?;
            if is_indexed {
                write!(out, ",{number}")?;
            }
            write_values(out, table, row)?;
        }
    }
    Ok(())
}
