//! NumPy's formats.

pub mod columns;
pub mod golden;
pub mod npy;
pub mod spool;
