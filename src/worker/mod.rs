//! Worker processes, so that a driver's crash or hang costs one case.
//!
//! A worker is this very program, started again. It lists or opens one backend's devices, and runs
//! one job at a time. The process that keeps the verdicts loads no driver, so none can harm it, or
//! change the environment that the next worker starts with.

mod farm;
mod process;
mod protocol;
mod serve;
mod watch;

pub use farm::{Farm, Halt};
pub use process::{Patience, parse_seconds};
pub use serve::{is_wanted, serve};

/// Set in a worker, to its parent's id. Its standard input is then a socket to that parent.
const VARIABLE: &str = "COINCIDE_WORKER";
