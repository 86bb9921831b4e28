//! Reads the row groups of a Parquet file, and checks that they hold the rows that its footer states.

use std::fs::File;

use arrow_array::RecordBatch;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::arrays::Leaf;
use super::column_threads::ColumnThreads;
use super::error::BatchError;
use crate::columns::{BLOCK_BYTES, BLOCK_VALUES};

/// The number of rows, which the footer gives for the file, each row group and each column in it.
pub fn count_rows(footer: &ParquetMetaData) -> Result<u64, BatchError> {
    let (stated, groups) = (footer.file_metadata().num_rows(), footer.row_groups());
    let in_groups: i128 = groups.iter().map(|group| i128::from(group.num_rows())).sum();
    if in_groups != stated.into() {
        return Err(BatchError::FooterRows { stated, in_groups });
    }
    for (position, group) in groups.iter().enumerate() {
        for column in group.columns() {
            let (rows, values) = (group.num_rows(), column.num_values());
            let has_lists = column.column_descr().max_rep_level() > 0 && rows > 0;
            if rows < 0 || values < rows || (values > rows && !has_lists) {
                let column = column.column_path().string();
                return Err(BatchError::GroupRows { group: position, rows, values, column });
            }
        }
    }
    Ok(stated as u64)
}

/// Gives the fraction of the file that has been read. It is called after each batch, and with `None` at the
/// end.
pub type Progress = Box<dyn FnMut(Option<&RecordBatch>) -> Result<f64, BatchError>>;

/// Reads only the top-level columns that hold `leaves`, and numbers them anew.
pub fn read(
    (file, footer): (File, ArrowReaderMetadata),
    leaves: &mut [Option<Leaf>],
) -> Result<(ColumnThreads, Progress), BatchError> {
    let mut roots: Vec<usize> = leaves.iter().flatten().map(|leaf| leaf.root).collect();
    roots.sort_unstable();
    roots.dedup();
    leaves
        .iter_mut()
        .flatten()
        .for_each(|leaf| leaf.root = roots.partition_point(|&root| root < leaf.root));

    let (rows, mut read) = (footer.metadata().file_metadata().num_rows() as f64, 0.0);
    let groups = footer.metadata().row_groups().iter();
    let longest =
        groups.map(|group| group.columns().iter().map(|column| column.num_values()).max());
    let values: f64 = longest.flatten().map(|values| values as f64).sum();
    let is_read = |column: &usize| {
        roots.binary_search(&footer.parquet_schema().get_column_root_idx(*column)).is_ok()
    };
    let columns =
        footer.metadata().row_groups().iter().flat_map(|group| group.columns().iter().enumerate());
    // A value may take a few bits in the file, and 8 bytes in memory.
    let size = |(_, column): (usize, &ColumnChunkMetaData)| {
        f64::max(column.uncompressed_size() as f64, 8.0 * column.num_values() as f64)
    };
    let bytes: f64 = columns.filter(|(position, _)| is_read(position)).map(size).sum();
    let share = f64::min(BLOCK_VALUES as f64 / values, BLOCK_BYTES as f64 / bytes);
    let batch_size = ((share * rows) as usize).clamp(1, BLOCK_VALUES);
    let reader = ColumnThreads::start((file, footer), &roots, batch_size)?;
    let progress = move |batch: Option<&RecordBatch>| {
        read += batch.map_or(0, RecordBatch::num_rows) as f64;
        if read > rows || batch.is_none() && read < rows {
            return Err(BatchError::PageRows { stated: rows });
        }
        Ok(read / rows)
    };
    Ok((reader, Box::new(progress)))
}
