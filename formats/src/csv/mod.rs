//! Reads and writes delimited text, such as CSV and TSV.
//!
//! The reader finds the delimiter, the header and the decimal mark by itself. Where a file can be
//! read in two ways, it refuses the file and does not guess.

mod any;
mod error;
mod header;
mod layout;
mod line;
mod numbers;
#[cfg(test)]
mod tests;
mod text;
pub mod write;

pub(crate) use any::AnyTable;
pub(crate) use error::CsvError;
pub use error::NumberError;
pub use header::EVENT;
pub(crate) use header::Header;
pub use numbers::Numbers;
pub(crate) use numbers::{bare, is_number};
pub(crate) use text::Text;
