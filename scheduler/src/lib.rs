//! Shares one device between processes. The scheduler's protocol is stable, but this crate is
//! internal to coincide and its Rust interface is not.
//!
//! The scheduler grants each client turns, which are budgets of time, and knows nothing about
//! devices. A client splits its launches into slices that fit the budget, sized by the times that
//! it has measured. Nothing enforces a turn, so results stay the same even if the scheduler stops.

mod client;
mod ledger;
mod policy;
mod protocol;
mod server;
mod socket;
mod status;

pub use client::{Scheduled, Share, status};
pub use policy::Rules;
pub use protocol::WEIGHTS;
pub use server::serve;
pub use socket::Socket;
pub use status::{Account, Status, Waits};
