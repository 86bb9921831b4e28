//! File formats.

pub mod csv;
pub mod npy;
pub mod npz;
pub mod text;
pub mod yaml;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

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
