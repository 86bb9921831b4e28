//! Parquet and Arrow files, which are both read as Arrow's record batches.

mod arrays;
mod pandas;
mod spelling;
pub mod write;

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::sync::Once;
use std::{iter, panic};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::ParquetMetaData;

use super::columns::{Array, BLOCK_VALUES, Block, Blocks, Columns, Field, gather};
use arrays::Leaf;
use pandas::RangeIndex;

/// Every message of a stream is padded to a multiple of so many bytes.
const MESSAGE_ALIGNMENT: u64 = 8;

pub struct Batches {
    container: Container,
    leaves: Vec<Leaf>,
    /// It is the field after the leaves.
    index: Option<RangeIndex>,
}

enum Container {
    Parquet(Box<ParquetRecordBatchReaderBuilder<File>>),
    /// With a handle that shares its position in the file.
    Arrow(Box<dyn RecordBatchReader>, File),
}

impl Batches {
    pub fn parquet(file: File) -> Result<Self, String> {
        let builder = guarded(|| ParquetRecordBatchReaderBuilder::try_new(file))?;
        let rows = parquet_rows(builder.metadata())?;
        let index = RangeIndex::of(builder.schema()).filter(|index| index.fits(rows));
        let leaves = arrays::leaves(builder.schema().fields());
        Ok(Self { container: Container::Parquet(Box::new(builder)), leaves, index })
    }

    pub fn arrow_file(file: File) -> Result<Self, String> {
        Self::arrow(file, FileReader::try_new)
    }

    pub fn arrow_stream(file: File) -> Result<Self, String> {
        // The reader would take the first bytes of a message that is cut for the stream's end.
        if file.metadata().is_ok_and(|found| found.len() % MESSAGE_ALIGNMENT != 0) {
            return Err("it is cut short: its Arrow stream ends inside a message".into());
        }
        Self::arrow(file, |file, columns| StreamReader::try_new(file, columns).map(WholeStream))
    }

    fn arrow<R: RecordBatchReader + 'static>(
        file: File,
        open: impl Fn(BufReader<File>, Option<Vec<usize>>) -> Result<R, ArrowError>,
    ) -> Result<Self, String> {
        let from_start = |columns| {
            (&file).rewind()?;
            open(BufReader::new(file.try_clone()?), columns)
        };
        let count_rows = || -> Result<u64, ArrowError> {
            from_start(Some(Vec::new()))?.map(|batch| Ok(batch?.num_rows() as u64)).sum()
        };
        let schema = guarded(|| from_start(None))?.schema();
        let index = match RangeIndex::of(&schema) {
            Some(index) => index.fits(guarded(count_rows)?).then_some(index),
            None => None,
        };
        let reader = Box::new(guarded(|| from_start(None))?);
        let leaves = arrays::leaves(schema.fields());
        Ok(Self { container: Container::Arrow(reader, file), leaves, index })
    }

    fn blocks(
        self,
        picked: &[usize],
        extract: fn(&Leaf, &RecordBatch) -> Result<Array, String>,
    ) -> Result<Blocks, String> {
        let mut leaves =
            Vec::from_iter(picked.iter().map(|&position| self.leaves.get(position).cloned()));
        let (mut reader, mut progress): (Box<dyn RecordBatchReader>, Progress) = match self
            .container
        {
            Container::Parquet(builder) => read_parquet(*builder, &mut leaves)?,
            Container::Arrow(reader, mut file) => {
                let len = file.metadata().map_or(1, |found| found.len()) as f64;
                (reader, Box::new(move |_| Ok(file.stream_position().unwrap_or(0) as f64 / len)))
            }
        };
        let (index, mut rows) = (self.index, 0..0);
        let mut next = move || -> Result<Option<Block>, String> {
            let batch = guarded(|| reader.next().transpose())?;
            let done = progress(batch.as_ref())?;
            let Some(batch) = batch else { return Ok(None) };
            rows = rows.end..rows.end + batch.num_rows() as i64;
            let array = |leaf: &Option<Leaf>| match leaf {
                Some(leaf) => Some(extract(leaf, &batch)),
                None => index.as_ref().map(|index| Ok(index.values(rows.clone()))),
            };
            let arrays: Result<_, String> =
                guarded(|| Ok::<_, String>(leaves.iter().filter_map(array).collect()))?;
            Ok(Some(Block { arrays: arrays?, done }))
        };
        Ok(Box::new(iter::from_fn(move || next().transpose())))
    }
}

impl Columns for Batches {
    fn fields(&self) -> Vec<Field> {
        let stored = self.leaves.iter().map(|leaf| leaf.field.clone());
        stored.chain(self.index.iter().map(RangeIndex::field)).collect()
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, String> {
        self.blocks(picked, Leaf::extract)
    }

    fn read_whole(self: Box<Self>, picked: &[usize]) -> Result<Vec<Array>, String> {
        let fields = self.fields();
        let blocks = self.blocks(picked, Leaf::extract_whole)?;
        gather(picked.iter().map(|&position| &fields[position]), blocks)
    }

    /// Whole numbers and flags are read as words if there are nulls among them.
    fn may_spell_numbers(&self, field: usize) -> bool {
        self.leaves.get(field).is_some_and(|leaf| {
            leaf.data_type == DataType::Boolean || arrays::element(&leaf.data_type).is_some()
        })
    }

    fn encoding(&self, field: usize) -> Option<String> {
        self.leaves.get(field)?.encoding()
    }
}

/// A stream that must fill its file, so that a second one behind it is not overlooked.
struct WholeStream(StreamReader<BufReader<File>>);

impl Iterator for WholeStream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().or_else(|| match self.0.get_mut().fill_buf() {
            Ok([]) => None,
            Ok(_) => Some(Err(io::Error::other("more follows the stream's end mark").into())),
            Err(error) => Some(Err(error.into())),
        })
    }
}

impl RecordBatchReader for WholeStream {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }
}

/// The number of rows, which the footer gives for the file, each row group and each column in it.
fn parquet_rows(footer: &ParquetMetaData) -> Result<u64, String> {
    let (stated, groups) = (footer.file_metadata().num_rows(), footer.row_groups());
    let in_groups: i128 = groups.iter().map(|group| i128::from(group.num_rows())).sum();
    if in_groups != stated.into() {
        return Err(format!(
            "it is damaged: its footer states {stated} rows, and its row groups have {in_groups}"
        ));
    }
    for (position, group) in groups.iter().enumerate() {
        for column in group.columns() {
            let (rows, values) = (group.num_rows(), column.num_values());
            let has_lists = column.column_descr().max_rep_level() > 0 && rows > 0;
            if rows < 0 || values < rows || (values > rows && !has_lists) {
                let name = column.column_path().string();
                return Err(format!(
                    "it is damaged: row group {position} states {rows} rows, and has {values} values of `{name}`"
                ));
            }
        }
    }
    Ok(stated as u64)
}

/// The share that has been read, after a batch or at the end.
type Progress = Box<dyn FnMut(Option<&RecordBatch>) -> Result<f64, String>>;

/// Reads only the top-level columns that hold `leaves`, and numbers them anew.
fn read_parquet(
    builder: ParquetRecordBatchReaderBuilder<File>,
    leaves: &mut [Option<Leaf>],
) -> Result<(Box<dyn RecordBatchReader>, Progress), String> {
    let mut roots: Vec<usize> = leaves.iter().flatten().map(|leaf| leaf.root).collect();
    roots.sort_unstable();
    roots.dedup();
    leaves
        .iter_mut()
        .flatten()
        .for_each(|leaf| leaf.root = roots.partition_point(|&root| root < leaf.root));

    let (rows, mut read) = (builder.metadata().file_metadata().num_rows() as f64, 0.0);
    let groups = builder.metadata().row_groups().iter();
    let longest =
        groups.map(|group| group.columns().iter().map(|column| column.num_values()).max());
    let values: f64 = longest.flatten().map(|values| values as f64).sum();
    let batch_size = ((BLOCK_VALUES as f64 * rows / values) as usize).clamp(1, BLOCK_VALUES);
    let reader = guarded(|| {
        let mask = ProjectionMask::roots(builder.parquet_schema(), roots);
        builder.with_projection(mask).with_batch_size(batch_size).build()
    })?;
    let progress = move |batch: Option<&RecordBatch>| {
        read += batch.map_or(0, RecordBatch::num_rows) as f64;
        if read > rows || batch.is_none() && read < rows {
            return Err(format!(
                "it is damaged: its pages do not hold the {rows} rows that it states"
            ));
        }
        Ok(read / rows)
    };
    Ok((Box::new(reader), Box::new(progress)))
}

/// These libraries panic on some damaged files. That becomes an error, and prints nothing.
fn guarded<T, E: Display>(read: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                usual(info);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    match outcome {
        Ok(read) => read.map_err(|error| format!("it is damaged or cut short: {error}")),
        Err(_) => Err("it is damaged: its parts do not fit together".into()),
    }
}
