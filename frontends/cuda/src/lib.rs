//! CUDA's runtime API and driver API on the simulator, for `coincide run`. This crate is part of
//! coincide's workings, and has no stable interface of its own.
//!
//! It runs in a worker, which [serves](serve) one process of the user's program. The layers are:
//!
//! - `api` decodes the arguments of each entry point. The two APIs mostly share these functions.
//! - `thread` acts for one thread of the program: it enqueues work, waits, and runs callbacks.
//! - `model` holds what all threads share: contexts, streams, events, memory, modules and graphs.
//! - `host` knows the program itself: where its calls come from, and which pages it may touch.

mod api;
mod findings;
mod host;
mod model;
mod session;
mod status;
mod thread;

pub use findings::Event;
pub use model::{MAX_DEVICES, Settings};
pub use session::serve;
