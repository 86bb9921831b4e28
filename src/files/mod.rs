//! File formats.

pub mod csv;
pub mod dump;
pub mod input;
pub mod npy;
pub mod npz;
pub mod output;

pub use coincide_input::{read, text, yaml};
