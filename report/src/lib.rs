//! Turns the results of a run into terminal text, JSON, JUnit XML, SARIF, lcov and HTML.
//!
//! This crate is part of coincide's workings, and has no stable interface of its own. A test harness
//! needs only the [`text`] module, so everything else is behind the feature `full`.

pub mod text;

#[cfg(feature = "full")]
pub mod counterpart;
#[cfg(feature = "full")]
mod figures;
#[cfg(feature = "full")]
mod gaps;
#[cfg(feature = "full")]
mod html;
#[cfg(feature = "full")]
mod junit;
#[cfg(feature = "full")]
mod lcov;
#[cfg(feature = "full")]
mod markup;
#[cfg(feature = "full")]
mod numbers;
#[cfg(feature = "full")]
mod origin;
#[cfg(feature = "full")]
pub mod output_kind;
#[cfg(feature = "full")]
mod physics;
#[cfg(feature = "full")]
pub mod read;
#[cfg(feature = "full")]
mod report;
#[cfg(feature = "full")]
mod sarif;
#[cfg(feature = "full")]
pub mod shard;
#[cfg(feature = "full")]
pub mod terminal;
#[cfg(feature = "full")]
mod write;

#[cfg(feature = "full")]
pub use {
    numbers::{duration, three_digits},
    origin::{Machine, Origin, RunKind},
    report::{Device, FORMAT, Missing, Report, RunStatus},
    write::write_as,
};
