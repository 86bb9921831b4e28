//! File formats: from bytes to columns and back. This crate knows no case and no chain. It is internal
//! to coincide, and its interface is not stable.
//!
//! | Job | Modules |
//! |---|---|
//! | One format each | [`csv`], [`numpy`], `arrow` (with Parquet), `root`, [`yaml`], [`text`] |
//! | Reading a table in any format | [`source`] tells the formats apart, and each gives [`columns`] |
//! | Reading a chain's input | [`input`], with [`mapping`] for `--map` and [`names`] to find a column |
//! | Writing a table in any format | [`sink`], and [`product`] for the output of a stage |
//! | Writing any file safely | [`output`], [`temporary`], [`earlier`] |
//!
//! The feature `columnar` adds ROOT, Parquet and Arrow, which bring large dependencies.
//!
//! # Adding a format
//!
//! 1. Give it a module beside [`numpy`], with a type that implements [`columns::Columns`] and an error
//!    enum that implements [`columns::FormatError`].
//! 2. In `Source::read`, recognise its first bytes and return a [`columns::Member`] for each table.
//!    Add those bytes to [`source::Source::is_binary_table`], and its extensions to
//!    [`source::EXTENSIONS`]. Every command that reads tables then reads the format.
//! 3. To write it too, add a variant to [`sink::Format`] and a writer to [`sink::Sink`].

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

/// Reads a whole file or pipe, and fails if it has more than `limit` bytes.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    if file.metadata()?.len() > limit as u64
        || file.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit
    {
        return Err(io::Error::other(format!("the limit for such a file is {limit} bytes")));
    }
    Ok(bytes)
}
