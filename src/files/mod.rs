//! File formats.

pub mod csv;
pub mod npz;
pub mod text;
pub mod yaml;
