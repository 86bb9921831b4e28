//! File formats.

pub mod csv;
pub mod npy;
pub mod npz;

pub use coincide_input::{read, text, yaml};
