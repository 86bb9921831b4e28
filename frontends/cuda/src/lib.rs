//! CUDA's runtime API and driver API on the simulator, for `coincide run`. This crate is part of
//! coincide's workings, and has no stable interface of its own.
//!
//! It runs in a worker, which serves one process of the user's program. The layers are:
//!
//! - `api` decodes the arguments of each entry point. The two APIs mostly share these functions.
//! - `thread` acts for one thread of the program: it enqueues work, waits, and runs callbacks.
//! - `model` holds what all threads share: contexts, streams, events, memory, modules and graphs.
//! - `guard` knows which pages the program may touch.

mod api;
mod guard;
mod model;
mod session;
mod status;
mod thread;

pub use session::Cuda;
