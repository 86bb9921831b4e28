//! The simulated GPU, behind the `Backend` trait. This crate serves coincide's own backend `sim`, and
//! its API is not stable.
//!
//! It is a thin layer over three crates. `coincide-ptx` decodes each kernel that is asked for,
//! `coincide-engine` holds memory and queues and runs launches, and `coincide-checks` finds their
//! faults. [`direct`] is a second such layer, for the front ends of `coincide run`.

mod backend;
mod code;
mod compile;
mod destination;
mod device;
pub mod direct;
mod handles;
mod kernel;
mod module;
mod occupancy;
mod opencl;
mod profile;
mod tasks;
#[cfg(test)]
mod tests;

pub use backend::Simulator;
// For the test that holds the simulator to a real GPU.
pub use coincide_ptx::debug::{SourceType, SourceVariable};
#[doc(hidden)]
pub use coincide_ptx::forms::{Form, instruction_forms};
pub use coincide_ptx::program::Contraction;
pub use opencl::OPENCL_PRELUDE;
pub use profile::{PROFILES, Profile, ProfileError};
