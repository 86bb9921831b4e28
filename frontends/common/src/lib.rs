//! What the front ends of `coincide run` share: serving a process, telling where its calls come from, and
//! reporting what is found. This crate is part of coincide's workings, and has no stable interface of its own.

pub mod calls;
mod events;
pub mod findings;
pub mod names;
pub mod results;
mod session;
mod symbols;
pub mod terms;

pub use events::{Event, Outlet};
pub use session::{FrontEnd, MAX_DEVICES, Settings, serve};
