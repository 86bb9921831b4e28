//! Compares two tables, two folders of tables, or two reports.

pub mod report;
pub mod tables;
pub mod verdicts;
