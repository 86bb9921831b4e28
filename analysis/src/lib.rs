//! Draws conclusions from results. This crate is part of coincide's workings, and has no stable
//! interface of its own.
//!
//! - [`diff`] compares two tables, two folders of tables, or two reports.
//! - [`explain`] finds the cause of a mismatch, and writes a small case that shows it.
//! - [`gate`] decides whether a case has become slower than in earlier runs.
//! - [`shards`] joins the reports of a run that was split into parts.

pub mod diff;
pub mod explain;
pub mod gate;
pub mod shards;
