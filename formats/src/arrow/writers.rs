//! Makes up for what some writers of Parquet are known to get wrong in its footer.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use parquet::errors::Result;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, RowGroupMetaData,
};

/// The most that the header of a dictionary's page takes.
const DICTIONARY_HEADER_BYTES: u64 = 100;
const SPARK_KEY: &str = "org.apache.spark.version";

/// `data_end` is where the footer starts.
pub fn mend(footer: ParquetMetaData, data_end: u64) -> Result<ArrowReaderMetadata> {
    let (file, writer) =
        (footer.file_metadata(), footer.file_metadata().created_by().unwrap_or_default());
    let footer = if writer == "parquet-mr" {
        // Its first releases, which give no version, leave the dictionary's header out of a column's size.
        ParquetMetaData::new(file.clone(), with_whole_columns(footer.row_groups(), data_end)?)
    } else if writer.starts_with("parquet-rs version 0.") && file.num_rows() == 0 {
        // Its first releases do not count the rows of the whole file.
        let rows =
            footer.row_groups().iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add);
        let (pairs, orders) = (file.key_value_metadata().cloned(), file.column_orders().cloned());
        let file = FileMetaData::new(
            file.version(),
            rows,
            Some(writer.into()),
            pairs,
            file.schema_descr_ptr(),
            orders,
        );
        ParquetMetaData::new(file, footer.row_groups().to_vec())
    } else {
        footer
    };
    with_sparks_timestamps(ArrowReaderMetadata::try_new(
        Arc::new(footer),
        ArrowReaderOptions::new(),
    )?)
}

/// Lets each column reach to the next one, if that is near.
fn with_whole_columns(groups: &[RowGroupMetaData], data_end: u64) -> Result<Vec<RowGroupMetaData>> {
    let columns = groups.iter().flat_map(RowGroupMetaData::columns);
    let mut starts = Vec::from_iter(columns.map(|column| column.byte_range().0).chain([data_end]));
    starts.sort_unstable();
    let whole = |column: &ColumnChunkMetaData| {
        let (start, len) = column.byte_range();
        let room =
            starts.get(starts.partition_point(|&other| other <= start)).map(|next| next - start);
        let len =
            room.filter(|room| (len..=len + DICTIONARY_HEADER_BYTES).contains(room)).unwrap_or(len);
        column.clone().into_builder().set_total_compressed_size(len as i64).build()
    };
    let mended = |group: &RowGroupMetaData| {
        let columns = group.columns().iter().map(whole).collect::<Result<_>>()?;
        group.clone().into_builder().set_column_metadata(columns).build()
    };
    groups.iter().map(mended).collect()
}

/// Timestamps of 96 bits are usually read as nanoseconds, which wrap round outside the years 1677 to 2262.
/// Spark's are whole microseconds, and often lie further away.
fn with_sparks_timestamps(footer: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let columns = footer.parquet_schema().columns().iter();
    let mut are_long = columns.map(|column| column.physical_type() == Type::INT96);
    if !footer.schema().metadata().contains_key(SPARK_KEY)
        || !are_long.clone().any(|is_long| is_long)
    {
        return Ok(footer);
    }
    let fields = footer.schema().fields().iter();
    let fields = Vec::from_iter(fields.map(|field| in_microseconds(field, &mut are_long)));
    let schema = Schema::new_with_metadata(fields, footer.schema().metadata().clone());
    ArrowReaderMetadata::try_new(
        footer.metadata().clone(),
        ArrowReaderOptions::new().with_schema(schema.into()),
    )
}

/// `are_long` says of each innermost field in turn whether it has 96 bits.
fn in_microseconds(field: &Field, are_long: &mut dyn Iterator<Item = bool>) -> Arc<Field> {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(in_microseconds(item, are_long)),
        DataType::Map(pairs, is_sorted) => {
            DataType::Map(in_microseconds(pairs, are_long), *is_sorted)
        }
        DataType::Struct(members) => DataType::Struct(
            members.iter().map(|member| in_microseconds(member, are_long)).collect(),
        ),
        innermost => match (innermost, are_long.next()) {
            (DataType::Timestamp(_, zone), Some(true)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            _ => innermost.clone(),
        },
    };
    field.clone().with_data_type(data_type).into()
}
