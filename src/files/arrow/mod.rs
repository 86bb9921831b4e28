//! Parquet and Arrow files, which are both read as Arrow's record batches.

mod arrays;
pub mod write;

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Seek};
use std::os::unix::fs::FileExt;
use std::sync::Once;
use std::{iter, panic};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::columns::{BLOCK_VALUES, Block, Blocks, Columns, Field};
use arrays::Leaf;

const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

pub struct Batches {
    container: Container,
    leaves: Vec<Leaf>,
}

enum Container {
    Parquet(Box<ParquetRecordBatchReaderBuilder<File>>),
    /// With a handle that shares its position in the file.
    Arrow(Box<dyn RecordBatchReader>, File),
}

impl Batches {
    pub fn parquet(file: File) -> Result<Self, String> {
        let builder = guarded(|| ParquetRecordBatchReaderBuilder::try_new(file))?;
        Ok(Self::new(&builder.schema().clone(), Container::Parquet(Box::new(builder))))
    }

    pub fn arrow_file(file: File) -> Result<Self, String> {
        let handle = file.try_clone().map_err(|error| error.to_string())?;
        let reader = guarded(|| FileReader::try_new(BufReader::new(file), None))?;
        Ok(Self::new(&reader.schema(), Container::Arrow(Box::new(reader), handle)))
    }

    pub fn arrow_stream(file: File) -> Result<Self, String> {
        let (handle, mut end) = (file.try_clone().map_err(|error| error.to_string())?, [0; 8]);
        let read = file
            .metadata()
            .and_then(|found| file.read_exact_at(&mut end, found.len().saturating_sub(8)));
        if read.is_err() || end != END_OF_STREAM {
            return Err("it is cut short: its Arrow stream has no end mark".into());
        }
        let reader = guarded(|| StreamReader::try_new(BufReader::new(file), None))?;
        Ok(Self::new(&reader.schema(), Container::Arrow(Box::new(reader), handle)))
    }

    fn new(schema: &SchemaRef, container: Container) -> Self {
        Self { container, leaves: arrays::leaves(schema.fields()) }
    }
}

impl Columns for Batches {
    fn fields(&self) -> Vec<Field> {
        self.leaves.iter().map(|leaf| leaf.field.clone()).collect()
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, String> {
        let mut leaves: Vec<Leaf> =
            picked.iter().map(|&position| self.leaves[position].clone()).collect();
        let (mut reader, mut progress): (Box<dyn RecordBatchReader>, Progress) = match self
            .container
        {
            Container::Parquet(builder) => read_parquet(*builder, &mut leaves)?,
            Container::Arrow(reader, mut file) => {
                let len = file.metadata().map_or(1, |found| found.len()) as f64;
                (reader, Box::new(move |_| Ok(file.stream_position().unwrap_or(0) as f64 / len)))
            }
        };
        let mut next = move || -> Result<Option<Block>, String> {
            let batch = guarded(|| reader.next().transpose())?;
            let done = progress(batch.as_ref())?;
            let extract = |batch: RecordBatch| {
                leaves.iter().map(|leaf| leaf.extract(&batch)).collect::<Result<_, _>>()
            };
            let arrays = guarded(|| Ok::<_, String>(batch.map(extract)))?;
            Ok(arrays.transpose()?.map(|arrays| Block { arrays, done }))
        };
        Ok(Box::new(iter::from_fn(move || next().transpose())))
    }
}

/// The share that has been read, after a batch or at the end.
type Progress = Box<dyn FnMut(Option<&RecordBatch>) -> Result<f64, String>>;

/// Reads only the top-level columns that hold `leaves`, and numbers them anew.
fn read_parquet(
    builder: ParquetRecordBatchReaderBuilder<File>,
    leaves: &mut [Leaf],
) -> Result<(Box<dyn RecordBatchReader>, Progress), String> {
    let mut roots: Vec<usize> = leaves.iter().map(|leaf| leaf.root).collect();
    roots.sort_unstable();
    roots.dedup();
    leaves.iter_mut().for_each(|leaf| leaf.root = roots.partition_point(|&root| root < leaf.root));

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
