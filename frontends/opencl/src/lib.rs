//! An OpenCL 3.0 driver on the simulator, for `coincide run`. This crate is part of coincide's workings, and has
//! no stable interface of its own.
//!
//! It runs in a worker, which serves one process of the user's program. The layers are:
//!
//! - `api` checks the arguments of each entry point, as the specification asks.
//! - `call` acts for one thread of the program: it reads and writes its memory, runs commands, and calls it back.
//! - `model` holds what all threads share: the objects with their reference counts, and the commands that wait.

mod api;
mod call;
mod model;
mod session;
mod status;

pub use session::OpenCl;
