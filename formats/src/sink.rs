//! Writes a table in any format, a few rows at a time, with each row's event in the first column.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use coincide_core::table::{Column, Table};

use crate::InputError;
#[cfg(feature = "columnar")]
use crate::arrow::write::Parquet;
use crate::csv::{self, EVENT};
use crate::numpy::spool::Spool;
use crate::output::{Output, cannot_write, is_stream, resolve};

/// A format that tables can be written in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
// Doc comments on the variants would become part of `--help`.
#[allow(missing_docs)]
pub enum Format {
    #[default]
    Csv,
    Npz,
    #[cfg(feature = "columnar")]
    Parquet,
}

impl Format {
    /// Every format that is written.
    pub const ALL: &[Self] = &[
        Self::Csv,
        Self::Npz,
        #[cfg(feature = "columnar")]
        Self::Parquet,
    ];

    /// The extension of the format's files, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Npz => "npz",
            #[cfg(feature = "columnar")]
            Self::Parquet => "parquet",
        }
    }
}

type Out = Box<dyn Write + Send>;

enum Writer {
    Csv(Out),
    Npz(Spool, Out),
    #[cfg(feature = "columnar")]
    Parquet(Box<Parquet<Out>>),
}

/// The file of a table that is being written.
pub struct Sink {
    /// The file's final path.
    pub path: PathBuf,
    /// The number of rows written so far.
    pub rows: usize,
    output: Output,
    writer: Writer,
}

impl Sink {
    /// Starts a file that has the column `event` and then `columns`.
    pub fn create(path: &Path, format: Format, columns: &[Column]) -> Result<Self, InputError> {
        let (output, out) = Output::start(path)?;
        let columns = [&[Column::new::<i64>(EVENT)], columns].concat();
        let writer = Self::start(path, format, &columns, Box::new(out));
        Ok(Self {
            path: path.to_owned(),
            rows: 0,
            output,
            writer: writer.map_err(|error| cannot_write(path, &error))?,
        })
    }

    fn start(path: &Path, format: Format, columns: &[Column], mut out: Out) -> io::Result<Writer> {
        Ok(match format {
            Format::Csv => {
                csv::write::write_header(&mut out, columns).map(|()| Writer::Csv(out))?
            }
            Format::Npz => {
                let folder = if is_stream(path) {
                    std::env::temp_dir()
                } else {
                    resolve(path).with_file_name("")
                };
                Writer::Npz(Spool::new(&folder, columns)?, out)
            }
            #[cfg(feature = "columnar")]
            Format::Parquet => Writer::Parquet(Box::new(Parquet::new(out, columns)?)),
        })
    }

    /// Appends the rows of `table`. `events` gives each row's event; the table's own events are ignored.
    pub fn write(&mut self, events: &[i128], table: &Table) -> Result<(), InputError> {
        let in_binary = |write: &mut dyn FnMut(&[&[u8]]) -> io::Result<()>| {
            let narrow = |&event: &i128| {
                i64::try_from(event).map_err(|_| {
                    io::Error::other(format!("event {event} is beyond i64; write CSV"))
                })
            };
            events.iter().try_for_each(|event| narrow(event).map(drop))?;
            let events = Vec::from_iter(events.iter().map(|&event| event as i64));
            let columns = table.columns().map(|values| values.bytes);
            write(&Vec::from_iter([bytemuck::cast_slice(&events)].into_iter().chain(columns)))
        };
        let written = match &mut self.writer {
            Writer::Csv(out) => csv::write::write_rows(out, events, table),
            Writer::Npz(spool, _) => in_binary(&mut |columns| spool.write(events.len(), columns)),
            #[cfg(feature = "columnar")]
            Writer::Parquet(parquet) => {
                in_binary(&mut |columns| parquet.write(events.len(), columns))
            }
        };
        self.rows += events.len();
        written.map_err(|error| cannot_write(&self.path, &error))
    }

    /// Completes the file, which keeps its temporary name until the caller commits it.
    pub fn finish(self) -> Result<Output, InputError> {
        let finished = match self.writer {
            Writer::Csv(mut out) => out.flush(),
            Writer::Npz(spool, out) => spool.finish(out),
            #[cfg(feature = "columnar")]
            Writer::Parquet(parquet) => parquet.finish(),
        };
        finished.map(|()| self.output).map_err(|error| cannot_write(&self.path, &error))
    }
}

/// For each row of `table`, the number of its event, counted from `first`.
pub fn events_from(first: usize, table: &Table) -> Vec<i128> {
    (0..table.events())
        .flat_map(|event| table.event_rows(event).map(move |_| (first + event) as i128))
        .collect()
}
