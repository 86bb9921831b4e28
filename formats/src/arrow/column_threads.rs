//! Decodes the columns of a Parquet file side by side, a little ahead of their reader.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::num::NonZero;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::Schema;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::{ChunkReader, Length};

use super::error::{BatchError, guarded};

const MAX_THREADS: usize = 8;
/// How many batches of its columns a thread may have ready.
const BATCHES_AHEAD: usize = 2;

/// The batches of some columns. Dropping it ends its threads.
pub struct ColumnThreads(Vec<Receiver<Result<RecordBatch, BatchError>>>);

impl ColumnThreads {
    /// Starts to decode the top-level columns at `roots`, which must be in order, in batches of so many `rows`.
    pub fn start(
        (file, footer): (File, ArrowReaderMetadata),
        roots: &[usize],
        rows: usize,
    ) -> Result<Self, BatchError> {
        let file = Arc::new(file);
        let start = |roots: &[usize]| {
            let mask = ProjectionMask::roots(footer.parquet_schema(), roots.iter().copied());
            let file = Cursor { file: file.clone(), position: 0 };
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer.clone());
            let mut reader =
                guarded(|| builder.with_projection(mask).with_batch_size(rows).build())?;
            let (sender, batches) = sync_channel(BATCHES_AHEAD);
            thread::spawn(move || {
                while let Some(batch) = guarded(|| reader.next().transpose()).transpose() {
                    let has_failed = batch.is_err();
                    if sender.send(batch).is_err() || has_failed {
                        return;
                    }
                }
            });
            Ok(batches)
        };
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        match roots {
            // The batches still count the rows.
            [] => start(roots).map(|only| Self(vec![only])),
            _ => roots
                .chunks(roots.len().div_ceil(threads))
                .map(start)
                .collect::<Result<_, _>>()
                .map(Self),
        }
    }

    /// The next rows of all columns.
    pub fn next(&self) -> Result<Option<RecordBatch>, BatchError> {
        let parts = self.0.iter().filter_map(|batches| batches.recv().ok());
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let Some(rows) = parts.first().map(RecordBatch::num_rows) else { return Ok(None) };
        if parts.len() < self.0.len() || parts.iter().any(|part| part.num_rows() != rows) {
            return Err(BatchError::UnequalColumns);
        }
        let fields =
            Vec::from_iter(parts.iter().flat_map(|part| part.schema_ref().fields()).cloned());
        let columns = parts.iter().flat_map(RecordBatch::columns).cloned().collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        guarded(|| RecordBatch::try_new_with_options(Schema::new(fields).into(), columns, &options))
            .map(Some)
    }
}

/// A position in a file. The clones of a `File` would all share one.
struct Cursor {
    file: Arc<File>,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|&len| self.position += len as u64)
    }
}

impl Length for Cursor {
    fn len(&self) -> u64 {
        Length::len(&*self.file)
    }
}

impl ChunkReader for Cursor {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(Self { file: self.file.clone(), position }))
    }

    fn get_bytes(&self, start: u64, len: usize) -> parquet::errors::Result<Bytes> {
        if start.saturating_add(len as u64) > self.len() {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}
