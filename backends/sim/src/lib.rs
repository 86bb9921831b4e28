//! The simulated GPU: an interpreter of PTX. This crate serves coincide's own driver `sim`, and its
//! API is not stable.
//!
//! `ptx` parses the text, `program` decodes it once into blocks, and `machine` runs those a warp
//! at a time, with `arithmetic` for what each lane computes. The machine emits events, and each of
//! the `checks` is an observer of them in a file of its own, as are the `counters`.

#![forbid(unsafe_code)]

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
mod queue;
mod registers;
mod storage;
#[cfg(test)]
mod tests;

pub use backend::Simulator;
pub use compile::OPENCL_PRELUDE;
pub use profile::{PROFILES, Profile};
pub use program::Contraction;
// For the test that holds the simulator to a real GPU.
#[doc(hidden)]
pub use ptx::forms::instruction_forms;
