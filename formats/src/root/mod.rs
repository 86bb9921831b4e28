//! Reads ROOT files. `docs/architecture.md` says why the project has its own reader.
//!
//! A ROOT file is a store of compressed `records`, and `inventory` lists what it holds. One record
//! describes a `tree`, its branches and their `leaves`. The `values` are in further records that ROOT calls
//! `baskets`, and `table` presents them as columns. `rntuple` and `histogram` do the same for those objects.

mod baskets;
mod classes;
mod cursor;
mod error;
mod histogram;
mod inventory;
mod leaves;
mod packed;
mod records;
mod rntuple;
mod table;
mod titles;
mod tree;
mod values;

pub use inventory::{inventory, members};
