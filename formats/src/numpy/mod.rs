//! Reads and writes NumPy's `.npy` and `.npz` files.
//!
//! [`npy`] handles a single array, such as the contents of a kernel's buffer, and [`golden`] handles
//! the archive of a case's golden tables. The private modules read a user's arrays as tables, and
//! write tables whose length is not known in advance.

pub(crate) mod archive;
mod columns;
mod error;
pub mod golden;
pub mod npy;
pub(crate) mod spool;
mod stored;
mod whole;
