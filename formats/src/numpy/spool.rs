//! Writes an `.npz` whose length is not known beforehand. Each column waits in a temporary file until the
//! end.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use coincide_core::table::Column;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::npy;

pub struct Spool {
    columns: Vec<(Column, File)>,
    rows: u64,
}

impl Spool {
    pub fn new(folder: &Path, columns: &[Column]) -> io::Result<Self> {
        let columns =
            columns.iter().map(|column| Ok((column.clone(), tempfile::tempfile_in(folder)?)));
        Ok(Self { columns: columns.collect::<io::Result<_>>()?, rows: 0 })
    }

    /// Appends this number of `rows`, given as the bytes of each column.
    pub fn write(&mut self, rows: usize, columns: &[&[u8]]) -> io::Result<()> {
        self.rows += rows as u64;
        self.columns
            .iter_mut()
            .zip(columns)
            .try_for_each(|((_, file), bytes)| file.write_all(bytes))
    }

    pub fn finish(self, mut out: impl Write) -> io::Result<()> {
        let mut archive = ZipWriter::new_stream(&mut out);
        for (column, mut file) in self.columns {
            let options =
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            let is_large = file.stream_position()? >= 1 << 31;
            let options = options.last_modified_time(zip::DateTime::default()).large_file(is_large);
            archive.start_file(format!("{}.npy", column.name), options)?;
            npy::write_header(&mut archive, column.element, self.rows)?;
            file.rewind()?;
            io::copy(&mut file, &mut archive)?;
        }
        archive.finish()?;
        out.flush()
    }
}
