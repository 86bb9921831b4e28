//! This crate holds the [`Backend`](backend::Backend) trait and everything that is built on that
//! trait alone. It contains no physics and no code for any one vendor.
//!
//! - [`backend`] is what a vendor implements.
//! - [`device`] wraps a backend, validates every call once, and is what host code uses.
//! - [`program`] and [`twin`] describe kernels; [`table`] describes data.
//! - [`chain`] runs stages of kernels over batches of events, and [`compare`] judges the products.
//! - [`conditions`] keeps what all events share on each device.

pub mod backend;
pub mod chain;
pub mod compare;
pub mod conditions;
#[doc(hidden)]
pub mod coverage;
pub mod device;
mod element;
mod error;
pub mod program;
// For coincide's own layers, and no stable interface.
#[doc(hidden)]
pub mod slicing;
pub mod table;
pub mod twin;

pub use error::{Error, closest_name};
