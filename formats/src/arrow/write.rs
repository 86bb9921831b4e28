//! Writing Parquet. Row groups are encoded side by side, and written in their order.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::num::NonZero;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use arrow_array::{ArrayRef, make_array};
use arrow_data::ArrayData;
use arrow_schema::{Field, Fields, Schema};
use coincide_core::table::{Column, ElementType};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::arrays::TYPES;

/// A row group ends with the rows that take it to this size.
const GROUP_ROWS: usize = 1 << 19;
/// With the size of a row group, this bounds the memory.
const MAX_THREADS: usize = 10;

type Encoded = Result<Vec<ArrowColumnChunk>, ParquetError>;

pub struct Parquet<W: Write + Send> {
    file: SerializedFileWriter<W>,
    encoders: ArrowRowGroupWriterFactory,
    fields: Fields,
    /// The parts of each column of the next row group, and their number of rows.
    gathered: (Vec<Vec<ArrayRef>>, usize),
    encoding: VecDeque<JoinHandle<Encoded>>,
}

impl<W: Write + Send> Parquet<W> {
    pub fn new(out: W, columns: &[Column]) -> io::Result<Self> {
        let field = |column: &Column| {
            let found = TYPES.iter().find(|(_, element)| *element == column.element);
            let (data_type, _) = found.ok_or_else(|| unknown(column.element))?;
            Ok(Field::new(&column.name, data_type.clone(), false))
        };
        let fields = Fields::from(columns.iter().map(field).collect::<io::Result<Vec<_>>>()?);
        // Measured values hardly repeat, so a dictionary of them would only be built to be given up.
        let floats = fields.iter().filter(|field| field.data_type().is_floating());
        let properties = floats.fold(WriterProperties::builder(), |properties, field| {
            properties.set_column_dictionary_enabled(vec![field.name().clone()].into(), false)
        });
        let properties = properties.set_compression(Compression::SNAPPY).build();
        let writer =
            ArrowWriter::try_new(out, Schema::new(fields.clone()).into(), Some(properties))?;
        let (file, encoders) = writer.into_serialized_writer()?;
        let gathered = (vec![Vec::new(); fields.len()], 0);
        Ok(Self { file, encoders, fields, gathered, encoding: VecDeque::new() })
    }

    /// Appends this number of `rows`, given as the bytes of each column.
    pub fn write(&mut self, rows: usize, columns: &[&[u8]]) -> io::Result<()> {
        for ((field, &bytes), parts) in self.fields.iter().zip(columns).zip(&mut self.gathered.0) {
            let data =
                ArrayData::builder(field.data_type().clone()).len(rows).add_buffer(bytes.into());
            parts.push(make_array(data.align_buffers(true).build().map_err(io::Error::other)?));
        }
        self.gathered.1 += rows;
        if self.gathered.1 >= GROUP_ROWS {
            let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
            self.write_encoded(threads - 1)?;
            self.start_encoding()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.gathered.1 > 0 {
            self.start_encoding()?;
        }
        self.write_encoded(0)?;
        self.file.into_inner()?.flush()
    }

    fn start_encoding(&mut self) -> io::Result<()> {
        let number = self.file.flushed_row_groups().len() + self.encoding.len();
        let (encoders, fields) =
            (self.encoders.create_column_writers(number)?, self.fields.clone());
        let (columns, _) =
            std::mem::replace(&mut self.gathered, (vec![Vec::new(); fields.len()], 0));
        let work = move || fields.par_iter().zip(encoders).zip(columns).map(encode).collect();
        self.encoding.push_back(thread::Builder::new().spawn(work)?);
        Ok(())
    }

    /// Writes the oldest row groups, until only so many are `left`.
    fn write_encoded(&mut self, left: usize) -> io::Result<()> {
        for thread in self.encoding.drain(..self.encoding.len().saturating_sub(left)) {
            let chunks = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            let mut group = self.file.next_row_group()?;
            chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
            group.close()?;
        }
        Ok(())
    }
}

fn encode(
    ((field, mut encoder), parts): ((&Arc<Field>, ArrowColumnWriter), Vec<ArrayRef>),
) -> Result<ArrowColumnChunk, ParquetError> {
    for part in parts {
        compute_leaves(field, &part)?.iter().try_for_each(|leaf| encoder.write(leaf))?;
    }
    encoder.close()
}

fn unknown(element: ElementType) -> io::Error {
    io::Error::other(format!("Parquet has no {element}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arrow::Batches;
    use crate::columns::{Cells, Columns};

    #[test]
    fn row_groups_and_columns_that_are_coded_side_by_side_keep_their_order() {
        let file = tempfile::tempfile().unwrap();
        let mut parquet = Parquet::new(&file, &["a", "b"].map(Column::new::<u8>)).unwrap();
        let mut written = [Vec::new(), Vec::new()];
        for (number, rows) in (0..).zip([GROUP_ROWS, 5, GROUP_ROWS, GROUP_ROWS, 3]) {
            let columns = [vec![number; rows], vec![100 - number; rows]];
            parquet.write(rows, &[&columns[0], &columns[1]]).unwrap();
            written.iter_mut().zip(columns).for_each(|(all, more)| all.extend(more));
        }
        parquet.finish().unwrap();
        let blocks = Box::new(Batches::parquet(file).unwrap()).read(&[0, 1]).unwrap();
        let read = blocks
            .map(|block| block.unwrap().arrays)
            .reduce(|mut all, more| {
                all.iter_mut().zip(more).for_each(|(all, more)| all.append(more));
                all
            })
            .unwrap();
        for (array, expected) in read.iter().zip(&written) {
            assert!(matches!(&array.cells, Cells::Numbers(_, bytes) if bytes == expected));
        }
    }
}
