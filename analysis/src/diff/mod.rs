//! Compares two tables, two folders of tables, two recordings or two reports. The two sides are called A and B.

pub mod recordings;
pub mod reports;
mod stored_report;
pub mod tables;

pub use stored_report::StoredReport;
