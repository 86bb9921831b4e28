//! Hashes a file that is not a table, so that `diff` can compare it whatever its compression.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use crate::columns::Digest;

/// The digest of a file's uncompressed bytes.
pub fn digest(path: &Path) -> io::Result<Digest> {
    let mut file = BufReader::new(File::open(path)?);
    match file.fill_buf()? {
        [0x1f, 0x8b, 8, ..] => Digest::new("", flate2::bufread::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Digest::new("", zstd::Decoder::with_buffer(file)?),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            Digest::new("", lzma_rust2::XzReader::new(file, true))
        }
        _ => Digest::new("", file),
    }
}
