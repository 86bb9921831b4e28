//! Reads ROOT's TTrees. `docs/architecture.md` says why the project has its own reader.
//!
//! A ROOT file is a store of compressed `records`. One of them describes a `tree`, its branches and
//! their `leaves`, and the values are in further records that ROOT calls `baskets`. The module
//! `table` presents a tree as columns, and `inventory` lists what a file holds.

mod baskets;
mod cursor;
mod error;
mod inventory;
mod leaves;
mod records;
mod table;
mod titles;
mod tree;

pub use inventory::{inventory, members};
