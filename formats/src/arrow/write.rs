//! Writing Parquet.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, make_array};
use arrow_data::ArrayData;
use arrow_schema::{Field, Schema, SchemaRef};
use coincide_core::table::{Column, ElementType};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::arrays::TYPES;

pub struct Parquet<W: Write + Send>(ArrowWriter<W>, SchemaRef);

impl<W: Write + Send> Parquet<W> {
    pub fn new(out: W, columns: &[Column]) -> io::Result<Self> {
        let field = |column: &Column| {
            let found = TYPES.iter().find(|(_, element)| *element == column.element);
            let (data_type, _) = found.ok_or_else(|| unknown(column.element))?;
            Ok(Field::new(&column.name, data_type.clone(), false))
        };
        let schema =
            Arc::new(Schema::new(columns.iter().map(field).collect::<io::Result<Vec<_>>>()?));
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        Ok(Self(ArrowWriter::try_new(out, schema.clone(), Some(properties))?, schema))
    }

    /// Appends this number of `rows`, given as the bytes of each column.
    pub fn write(&mut self, rows: usize, columns: &[&[u8]]) -> io::Result<()> {
        let array = |(field, bytes): (&Arc<Field>, &&[u8])| {
            let data =
                ArrayData::builder(field.data_type().clone()).len(rows).add_buffer((*bytes).into());
            data.align_buffers(true).build().map(make_array)
        };
        let arrays: Result<Vec<ArrayRef>, _> =
            self.1.fields().iter().zip(columns).map(array).collect();
        let batch = arrays.and_then(|arrays| RecordBatch::try_new(self.1.clone(), arrays));
        Ok(self.0.write(&batch.map_err(io::Error::other)?)?)
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.into_inner()?.flush()
    }
}

fn unknown(element: ElementType) -> io::Error {
    io::Error::other(format!("Parquet has no {element}"))
}
