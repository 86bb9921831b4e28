//! File formats.

pub mod csv;
pub mod input;
pub mod npy;
pub mod npz;

pub use coincide_input::{read, text, yaml};
