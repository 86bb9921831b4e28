//! The `.npz` file that holds a case's golden tables, which `numpy.load` also opens.
//!
//! It has an array `TABLE.COLUMN` for each column, and `TABLE.offsets` for where each event starts.

use std::io::{self, Cursor, Read};

use coincide_core::table::{ElementType, MAX_ROWS, Schema, Table, Values};
use npyz::NpyHeader;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::npy;

/// What a table's event offsets are called beside its columns.
pub const OFFSETS: &str = "offsets";

/// Why a file of golden tables cannot be read. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum GoldenError {
    /// The file is not an intact zip archive.
    #[error(transparent)]
    Archive(#[from] ZipError),
    /// One of the arrays is missing or damaged.
    #[error("array `{name}`: {error}")]
    Array {
        /// The array's name, as `TABLE.COLUMN`.
        name: String,
        /// What is wrong with the array.
        error: ArrayError,
    },
    /// The arrays of a table do not fit together.
    #[error(transparent)]
    Table(coincide_core::Error),
}

/// Why one array of a golden file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ArrayError {
    /// The archive lacks the array, or cannot open it.
    #[error(transparent)]
    Archive(#[from] ZipError),
    /// The array's header or its compressed data are damaged.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The array is not one-dimensional, is too long, or does not have this type.
    #[error("it is not a column of {0}")]
    NotAColumn(ElementType),
    /// The data are not as long as this number of elements.
    #[error("it does not have the {0} elements that its header states")]
    WrongLength(u64),
}

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Reads one table for each of `schemas`, or says what is wrong with the file.
pub fn read<'a>(
    bytes: &[u8],
    schemas: impl Iterator<Item = &'a Schema>,
) -> Result<Vec<Table>, GoldenError> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    schemas.map(|schema| read_table(&mut archive, schema)).collect()
}

fn read_table(archive: &mut Archive<'_>, schema: &Schema) -> Result<Table, GoldenError> {
    let mut array = |column: &str, element| {
        let name = format!("{}.{column}", schema.name);
        read_array(archive, &name, element).map_err(|error| GoldenError::Array { name, error })
    };
    let offsets: Vec<u32> = bytemuck::pod_collect_to_vec(&array(OFFSETS, ElementType::U32)?);
    let columns = schema.columns.iter().map(|column| array(&column.name, column.element));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    Table::new(schema.clone(), &offsets, &columns).map_err(GoldenError::Table)
}

fn read_array(
    archive: &mut Archive<'_>,
    name: &str,
    element: ElementType,
) -> Result<Vec<u8>, ArrayError> {
    let mut entry = archive.by_name(&format!("{name}.npy"))?;
    let header = NpyHeader::from_reader(&mut entry)?;
    let is_right_type = header.dtype() == npy::dtype(element)?;
    let len = match header.shape() {
        &[len] if is_right_type && len <= MAX_ROWS as u64 => len,
        _ => return Err(ArrayError::NotAColumn(element)),
    };
    let (mut bytes, size) = (Vec::new(), len * element.size() as u64);
    // Reading past the last element makes the archive verify its checksum.
    if entry.take(size + 1).read_to_end(&mut bytes)? as u64 != size {
        return Err(ArrayError::WrongLength(len));
    }
    Ok(bytes)
}

/// The file for `tables`. It has no time stamps, so the same tables give the same bytes.
pub fn write(tables: &[Table]) -> io::Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for table in tables {
        let mut add = |column: &str, element, bytes: &[u8]| {
            let name = format!("{}.{column}.npy", table.schema().name);
            archive.start_file(
                name,
                SimpleFileOptions::default().last_modified_time(zip::DateTime::default()),
            )?;
            npy::write(&mut archive, element, bytes)
        };
        add(OFFSETS, ElementType::U32, bytemuck::cast_slice(table.offsets()))?;
        for values in table.columns() {
            add(&values.column.name, values.column.element, &canonical(values))?;
        }
    }
    Ok(archive.finish()?.into_inner())
}

/// A column's bytes, with every NaN the same.
pub fn canonical(values: Values<'_>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(values.bytes.len());
    values.iter().for_each(|value| bytes.extend_from_slice(value.canonical().bytes()));
    bytes
}

#[cfg(test)]
mod tests {
    use coincide_core::compare::compare;

    use super::*;

    fn sample() -> Table {
        let table = Table::builder("hits", "hit", &[0, 0, 2]).column("flag", &[1_u8, 0]);
        table.column("energy", &[-0.0_f32, f32::NAN]).column("id", &[i64::MIN, 7]).build().unwrap()
    }

    #[test]
    fn tables_come_back_with_their_bits() {
        let table = sample();
        let read = read(&write(&[sample()]).unwrap(), [table.schema()].into_iter()).unwrap();
        assert_eq!(compare(&table, &read[0]), None);
    }

    #[test]
    fn no_cut_or_changed_byte_gives_other_values() {
        let (table, whole) = (sample(), write(&[sample()]).unwrap());
        for position in 0..whole.len() {
            assert!(read(&whole[..position], [table.schema()].into_iter()).is_err());
            let mut changed = whole.clone();
            changed[position] ^= 0x10;
            if let Ok(read) = read(&changed, [table.schema()].into_iter()) {
                assert_eq!(compare(&table, &read[0]), None, "byte {position}");
            }
        }
    }
}
