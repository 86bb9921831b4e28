//! Where the arrays of a `.npz` or `.npy` file lie, and which of them form a table.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::columns::Arrays;
use super::npy;
use crate::columns::{Digest, Member, Object};
use crate::numpy::golden::OFFSETS;

const EXTENSION: &str = ".npy";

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

pub fn array(file: File) -> Member {
    let bytes = Part { file: Arc::new(file), position: 0, left: u64::MAX };
    let stored = Stored { name: "values".into(), bytes, is_deflated: false, checksum: None };
    Member::new("", || Arrays::open(vec![stored]))
}

pub fn tables(file: File) -> Result<Vec<Member>, String> {
    let as_array = |stored: Stored| {
        Some(Stored { name: stored.name.strip_suffix(EXTENSION)?.to_owned(), ..stored })
    };
    let mut arrays = Vec::from_iter(list(file)?.into_iter().filter_map(as_array));
    let table =
        |stored: &Stored| Some(stored.name.strip_suffix(OFFSETS)?.strip_suffix('.')?.to_owned());
    let mut members = Vec::new();
    for name in Vec::from_iter(arrays.iter().filter_map(table)) {
        let prefix = format!("{name}.");
        let mut own: Vec<_> =
            arrays.extract_if(.., |stored| stored.name.starts_with(&prefix)).collect();
        own.iter_mut().for_each(|stored| stored.name.replace_range(..prefix.len(), ""));
        members.push(Member::new(&name, || Arrays::open(own)));
    }
    if !arrays.is_empty() {
        members.push(Member::new("", || Arrays::open(arrays)));
    }
    let refusal = "it is a zip archive without NumPy arrays; save a spreadsheet as CSV";
    if members.is_empty() { Err(refusal.into()) } else { Ok(members) }
}

/// The files of an archive that are no arrays.
pub fn objects(file: File) -> Result<Vec<Object>, String> {
    let object = |stored: Stored| Object {
        name: stored.name.clone(),
        digest: Box::new(move || {
            let mut reader = stored.reader();
            let digest = Digest::new("", &mut reader).map_err(|error| error.to_string())?;
            stored.verify(&reader).map(|()| digest)
        }),
    };
    Ok(list(file)?.into_iter().filter(|file| !file.name.ends_with(EXTENSION)).map(object).collect())
}

fn list(file: File) -> Result<Vec<Stored>, String> {
    let (file, damaged) = (Arc::new(file), |error| format!("it is damaged or cut short: {error}"));
    let mut archive = ZipArchive::new(BufReader::new(&*file)).map_err(damaged)?;
    let mut files = Vec::new();
    for position in 0..archive.len() {
        let entry = archive.by_index_raw(position).map_err(damaged)?;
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
    fn reader(&self) -> Reader {
        let bytes = BufReader::new(self.bytes.clone());
        CrcReader::new(if self.is_deflated {
            Box::new(DeflateDecoder::new(bytes))
        } else {
            Box::new(bytes)
        })
    }

    /// Its header, and a reader of what follows.
    pub fn open(&self) -> Result<(npyz::NpyHeader, Reader), String> {
        let mut reader = self.reader();
        Ok((npy::read_header(&mut reader)?, reader))
    }

    /// For a `reader` that has come to its end.
    pub fn verify(&self, reader: &Reader) -> Result<(), String> {
        match self.checksum {
            Some(sum) if sum != reader.crc().sum() => Err(self.damaged("its checksum is wrong")),
            _ => Ok(()),
        }
    }

    pub fn damaged(&self, how: &str) -> String {
        format!("array `{}` is damaged: {how}", self.name)
    }
}
