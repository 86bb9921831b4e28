//! Memory, queues and the execution of kernels. This crate is part of coincide's simulator, and its
//! API is not stable.
//!
//! The engine judges nothing. It tells an [`Observer`](machine::Observer) what a launch does. There
//! are two ways to run a launch, which give the same result:
//!
//! - [`machine::InTurn`] runs its groups on one host thread, directly on the device's memory. It can
//!   run anything, and can be suspended.
//! - [`side_by_side::run`] spreads the groups over several host threads. Each writes to its own
//!   [`draft::Draft`], and the drafts are committed only if no group has depended on another thread's.

mod arithmetic;
pub mod draft;
pub mod executable;
pub mod lanes;
pub mod limits;
pub mod lines;
pub mod machine;
pub mod memory;
pub mod queues;
pub mod registers;
pub mod side_by_side;
pub mod textures;
pub mod vector;
