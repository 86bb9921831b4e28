//! The library that `coincide run` loads into a program, and the worker's end of its channel. This
//! crate is part of coincide's workings, and has no stable interface of its own.
//!
//! The library, in `library/`, exports a vendor's API and forwards each call. Everything else happens
//! in a worker process. So a wild write in the program cannot damage the checks, and a crash loses no
//! finding. [`protocol`] says how the two talk.

mod doors;
mod install;
mod mailbox;
mod process;
pub mod protocol;
mod thread;

pub use doors::{Door, OPENCL_EXPORTS};
pub use install::{InstallError, environment};
pub use process::Process;
pub use thread::{Gone, Protection, Request, Thread};
