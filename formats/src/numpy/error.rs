//! Why a `.npy` or `.npz` file cannot be read as a table.

use std::io;

use zip::result::ZipError;

use super::golden::OFFSETS;
use super::npy::NpyError;
use crate::columns::{FormatError, Unreadable};

#[derive(Debug, thiserror::Error)]
pub enum NumpyError {
    #[error("it is damaged or cut short: {0}")]
    Archive(#[from] ZipError),
    #[error("it is a zip archive without NumPy arrays; save a spreadsheet as CSV")]
    NoArrays,
    #[error(transparent)]
    Header(#[from] NpyError),
    #[error("array `{array}`: {error}")]
    InArray { array: String, error: NpyError },
    #[error("array `{array}` is damaged: {damage}")]
    Damaged { array: String, damage: Damage },
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    /// `origin` is the array that says how many rows the table has.
    #[error("array `{array}` has {rows} rows, and `{origin}` gives {expected}")]
    WrongLength { array: String, rows: u64, origin: String, expected: u64 },
    #[error("array `{array}` has more than 2^32 values in one entry")]
    EntryTooLong { array: String },
    #[error("`{OFFSETS}` must have one axis")]
    OffsetsShape,
    #[error("`{OFFSETS}` holds {0}")]
    OffsetsType(Unreadable),
    #[error("`{OFFSETS}` must hold whole numbers that rise from 0")]
    OffsetsOrder,
}

impl FormatError for NumpyError {}

/// How the stored bytes of an array are damaged.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error(transparent)]
    Io(io::Error),
    #[error("its checksum is wrong")]
    Checksum,
    #[error("its data do not fit its shape")]
    DataLength,
    #[error("its shape is impossible")]
    Shape,
}
