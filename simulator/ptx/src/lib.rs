//! Turns PTX text into a typed, validated and linked program. It executes nothing. This crate is
//! part of coincide's simulator, and its API is not stable.
//!
//! [`Outline::link`] reads the declarations of one or more modules, and joins their names.
//! [`decode`] then makes the [`program::Program`] of one kernel: it parses the kernel and each
//! function that it can call, checks their operands, and runs the passes over them.

pub mod address;
pub mod debug;
mod decode;
mod error;
pub mod forms;
pub mod limits;
mod outline;
mod passes;
pub mod program;
mod text;
pub mod types;

pub use decode::{decode, decode_nudged};
pub use error::LoadError;
pub use outline::{ModuleText, Outline, Pointer, Variable, is_installed};
