//! Parquet and Arrow files, which are both read as Arrow's record batches.

mod arrays;
mod column_threads;
mod error;
mod footer;
mod messages;
mod metadata;
mod pandas;
mod row_groups;
mod spelling;
mod times;
pub mod write;
mod writers;

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::iter;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;

use crate::columns::{Array, BLOCK_VALUES, Block, Blocks, Columns, Field, Metadata, ReadError};
use arrays::Leaf;
use error::{BatchError, guarded};
use pandas::RangeIndex;
use row_groups::Progress;

/// Every message of a stream is padded to a multiple of this number of bytes.
const MESSAGE_ALIGNMENT: u64 = 8;

/// The table of a Parquet file, an Arrow file or an Arrow stream.
pub struct Batches {
    container: Container,
    leaves: Vec<Leaf>,
    /// The evenly spaced levels of a pandas frame's index, which are the fields after the leaves.
    index: Vec<RangeIndex>,
}

type NextBatch = Box<dyn FnMut() -> Result<Option<RecordBatch>, BatchError>>;

enum Container {
    Parquet(File, ArrowReaderMetadata),
    /// A reader, and a handle that shares its position in the file.
    Arrow(Box<dyn RecordBatchReader>, File),
}

impl Batches {
    pub fn parquet(file: File) -> Result<Self, BatchError> {
        let footer = footer::load(&file)?;
        let rows = row_groups::count_rows(footer.metadata())?;
        let mut index = RangeIndex::levels(footer.schema());
        index.retain(|level| level.fits(rows));
        let leaves = arrays::leaves(footer.schema().fields());
        Ok(Self { container: Container::Parquet(file, footer), leaves, index })
    }

    pub fn arrow_file(file: File) -> Result<Self, BatchError> {
        Self::arrow(file, FileReader::try_new)
    }

    pub fn arrow_stream(file: File) -> Result<Self, BatchError> {
        // The reader would take the first bytes of a message that is cut for the stream's end.
        if file.metadata().is_ok_and(|found| found.len() % MESSAGE_ALIGNMENT != 0) {
            return Err(BatchError::CutShort);
        }
        Self::arrow(file, |file, columns| StreamReader::try_new(file, columns).map(WholeStream))
    }

    fn arrow<R: RecordBatchReader + 'static>(
        file: File,
        open: impl Fn(BufReader<File>, Option<Vec<usize>>) -> Result<R, ArrowError>,
    ) -> Result<Self, BatchError> {
        let from_start = |columns| {
            (&file).rewind()?;
            open(BufReader::new(file.try_clone()?), columns)
        };
        let count_rows = || -> Result<u64, ArrowError> {
            from_start(Some(Vec::new()))?.map(|batch| Ok(batch?.num_rows() as u64)).sum()
        };
        let schema = guarded(|| from_start(None))?.schema();
        let mut index = RangeIndex::levels(&schema);
        if !index.is_empty() {
            let rows = guarded(count_rows)?;
            index.retain(|level| level.fits(rows));
        }
        let reader = Box::new(guarded(|| from_start(None))?);
        let leaves = arrays::leaves(schema.fields());
        Ok(Self { container: Container::Arrow(reader, file), leaves, index })
    }

    fn blocks(
        self,
        picked: &[usize],
        extract: fn(&Leaf, &RecordBatch) -> Result<Array, BatchError>,
    ) -> Result<Blocks, ReadError> {
        let mut leaves =
            Vec::from_iter(picked.iter().map(|&position| self.leaves.get(position).cloned()));
        let (mut next_batch, mut progress): (NextBatch, Progress) = match self.container {
            Container::Parquet(file, footer) => {
                let (columns, progress) = row_groups::read((file, footer), &mut leaves)?;
                (Box::new(move || columns.next()), progress)
            }
            Container::Arrow(mut reader, mut file) => {
                let len = file.metadata().map_or(1, |found| found.len()) as f64;
                (
                    in_slices(move || guarded(|| reader.next().transpose())),
                    Box::new(move |_| Ok(file.stream_position().unwrap_or(0) as f64 / len)),
                )
            }
        };
        let level =
            |&position: &usize| self.index.get(position.checked_sub(self.leaves.len())?).cloned();
        let (levels, mut rows) = (Vec::from_iter(picked.iter().map(level)), 0..0);
        let mut next = move || -> Result<Option<Block>, ReadError> {
            let batch = next_batch()?;
            let done = progress(batch.as_ref())?;
            let Some(batch) = batch else { return Ok(None) };
            rows = rows.end..rows.end + batch.num_rows() as i64;
            let array = |(leaf, level): (&Option<Leaf>, &Option<RangeIndex>)| match leaf {
                Some(leaf) => Some(extract(leaf, &batch)),
                None => level.as_ref().map(|level| Ok(level.values(rows.clone()))),
            };
            let arrays: Result<_, BatchError> = guarded(|| {
                Ok::<_, Infallible>(leaves.iter().zip(&levels).filter_map(array).collect())
            })?;
            Ok(Some(Block { arrays: arrays?, done }))
        };
        Ok(Box::new(iter::from_fn(move || next().transpose())))
    }
}

/// Divides long batches. A column of nulls takes no room in a file however long it is, but does once it is read.
fn in_slices(
    mut next_batch: impl FnMut() -> Result<Option<RecordBatch>, BatchError> + 'static,
) -> NextBatch {
    let mut rest = None;
    Box::new(move || {
        let batch = if rest.is_some() { rest.take() } else { next_batch()? };
        Ok(batch.map(|batch| {
            let len = batch.num_rows().min(BLOCK_VALUES);
            rest = (len < batch.num_rows()).then(|| batch.slice(len, batch.num_rows() - len));
            batch.slice(0, len)
        }))
    })
}

impl Columns for Batches {
    fn fields(&self) -> Vec<Field> {
        let stored = self.leaves.iter().map(|leaf| leaf.field.clone());
        stored.chain(self.index.iter().map(RangeIndex::field)).collect()
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        self.blocks(picked, Leaf::extract)
    }

    fn read_any(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        self.blocks(picked, Leaf::extract_any)
    }

    fn metadata(&self) -> Result<Option<Metadata>, ReadError> {
        let (schema, of_file) = match &self.container {
            Container::Parquet(_, footer) => {
                // The schema lacks the keys that have no value, and those that are given twice.
                let pairs = footer.metadata().file_metadata().key_value_metadata();
                let pairs = pairs.into_iter().flatten().cloned();
                let pairs = pairs.map(|pair| (pair.key, pair.value.unwrap_or_default()));
                (footer.schema().clone(), pairs.collect())
            }
            Container::Arrow(reader, file) => {
                (reader.schema(), guarded(|| messages::key_values(file))?)
            }
        };
        Ok(Some(metadata::collect(&schema, &self.leaves, &of_file)))
    }

    /// Decimals are read as words, and so are whole numbers and flags if there are nulls among them.
    fn may_spell_numbers(&self, field: usize) -> bool {
        self.leaves.get(field).is_some_and(|leaf| arrays::is_numeric(&leaf.data_type))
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
