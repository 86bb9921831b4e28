//! File formats.
//!
//! A [`source`] tells them apart. Each gives [`columns`] as the file has them, which `diff` compares
//! and [`input`] turns into a chain's tables; text goes there directly. A [`sink`] writes any format.

#[cfg(feature = "formats")]
mod arrow;
pub mod columns;
pub mod csv;
pub mod dump;
pub mod earlier;
pub mod input;
pub mod mapping;
pub mod names;
pub mod numpy;
pub mod output;
pub mod product;
#[cfg(feature = "formats")]
mod root;
pub mod sink;
pub mod source;
pub mod temporary;

pub use coincide_input::{read, text, yaml};
