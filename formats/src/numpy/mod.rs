//! NumPy's formats.

pub mod archive;
mod columns;
pub mod golden;
pub mod npy;
pub mod spool;
mod whole;
