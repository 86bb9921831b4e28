//! The simulated GPU, which is an interpreter of PTX. This crate serves coincide's own backend `sim`,
//! and its API is not stable.
//!
//! `ptx` parses the text, and `program` decodes each kernel that is asked for into basic blocks.
//! `machine` runs those blocks one warp at a time, and uses `arithmetic` for what each lane computes.
//! The machine emits events and judges nothing.
//! Each of the `checks`, and the `counters`, is an observer of those events.

mod address;
mod arithmetic;
mod backend;
mod checks;
mod compile;
mod counters;
mod limits;
mod machine;
mod memory;
mod module;
mod profile;
mod program;
mod ptx;
mod registers;
mod storage;
#[cfg(test)]
mod tests;
mod vector;

pub use backend::Simulator;
pub use compile::OPENCL_PRELUDE;
pub use profile::{PROFILES, Profile, ProfileError};
pub use program::Contraction;
// For the test that holds the simulator to a real GPU.
#[doc(hidden)]
pub use ptx::forms::instruction_forms;
