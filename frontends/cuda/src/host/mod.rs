//! What the worker knows about the program itself.

pub mod calls;
pub mod guard;
pub mod names;
pub mod results;
pub mod symbols;
