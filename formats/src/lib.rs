//! File formats: from bytes to columns and back. This crate knows no case and no chain. It is part of
//! coincide's workings, and has no stable interface of its own.
//!
//! A [`source`] tells the formats apart. Each gives [`columns`] as the file has them, which `diff`
//! compares and [`input`] turns into a chain's tables. A [`sink`] writes a table in any format.

#[cfg(feature = "columnar")]
mod arrow;

pub mod columns;
#[cfg(feature = "columnar")]
pub mod compression;
pub mod csv;
pub mod earlier;
mod error;
pub mod input;
pub mod mapping;
pub mod names;
pub mod numpy;
pub mod output;
pub mod product;
#[cfg(feature = "columnar")]
mod root;
pub mod sink;
pub mod source;
pub mod temporary;
pub mod text;
pub mod yaml;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use error::InputError;

/// The contents of a file or a pipe, unless there are more than `limit` bytes.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    if file.metadata()?.len() > limit as u64
        || file.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit
    {
        return Err(io::Error::other(format!("the limit for such a file is {limit} bytes")));
    }
    Ok(bytes)
}
