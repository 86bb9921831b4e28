//! Backends in shared libraries, behind a versioned C interface.
//!
//! [`PluginDriver`] loads such a library, and [`export!`] makes one of any Rust
//! [`Driver`](coincide_core::backend::Driver). [`HEADER`] is the interface and its rules.
//!
//! A plug-in is trusted native code. What it returns is checked as far as that can be done, so
//! that an honest mistake gets a message, but a wild pointer still crashes the process.

// The whole crate is the plug-in boundary.
#![allow(unsafe_code)]

#[doc(hidden)]
pub mod abi;
mod clock;
mod codes;
mod export;
mod host;
mod record;
mod violation;

#[doc(hidden)]
pub use export::Exported;
#[doc(hidden)]
pub use host::Plugin;
pub use host::{PluginDriver, search_path};

/// The text of `coincide_plugin.h`.
pub const HEADER: &str = include_str!("../include/coincide_plugin.h");
