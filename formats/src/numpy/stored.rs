//! Finds and reads the bytes of one array, which is a whole `.npy` file or a member of a zip archive.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::error::{Damage, NumpyError};
use super::npy::{self, NpyError};

/// Gives a file's uncompressed bytes.
pub type Reader = CrcReader<Box<dyn Read>>;

/// Where one `.npy`, or another file of an archive, lies.
#[derive(Clone)]
pub struct Stored {
    pub name: String,
    bytes: Part,
    is_deflated: bool,
    pub checksum: Option<u32>,
}

/// Reads at its own position, so that an archive's arrays can be read side by side.
#[derive(Clone)]
struct Part {
    file: Arc<File>,
    position: u64,
    left: u64,
}

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.left.min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..len], self.position)?;
        (self.position, self.left) = (self.position + read as u64, self.left - read as u64);
        Ok(read)
    }
}

/// Lists the files of a zip archive.
pub fn list(file: File) -> Result<Vec<Stored>, NumpyError> {
    let file = Arc::new(file);
    let mut archive = ZipArchive::new(BufReader::new(&*file))?;
    let mut files = Vec::new();
    for position in 0..archive.len() {
        let entry = archive.by_index_raw(position)?;
        if !entry.is_dir() {
            files.push(Stored {
                name: entry.name().to_owned(),
                bytes: Part {
                    file: file.clone(),
                    position: entry.data_start(),
                    left: entry.compressed_size(),
                },
                is_deflated: entry.compression() != CompressionMethod::Stored,
                checksum: Some(entry.crc32()),
            });
        }
    }
    Ok(files)
}

impl Stored {
    /// The only array of a `.npy` file.
    pub fn whole_file(file: File) -> Self {
        let bytes = Part { file: Arc::new(file), position: 0, left: u64::MAX };
        Self { name: "values".into(), bytes, is_deflated: false, checksum: None }
    }

    pub fn reader(&self) -> Reader {
        let bytes = BufReader::new(self.bytes.clone());
        CrcReader::new(if self.is_deflated {
            Box::new(DeflateDecoder::new(bytes))
        } else {
            Box::new(bytes)
        })
    }

    /// Returns the array's header, and a reader of its data.
    pub fn open(&self) -> Result<(npyz::NpyHeader, Reader), NpyError> {
        let mut reader = self.reader();
        Ok((npy::read_header(&mut reader)?, reader))
    }

    /// Verifies the checksum, once `reader` has come to its end.
    pub fn verify(&self, reader: &Reader) -> Result<(), NumpyError> {
        match self.checksum {
            Some(sum) if sum != reader.crc().sum() => Err(self.damaged(Damage::Checksum)),
            _ => Ok(()),
        }
    }

    pub fn damaged(&self, damage: Damage) -> NumpyError {
        NumpyError::Damaged { array: self.name.clone(), damage }
    }
}
