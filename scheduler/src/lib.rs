//! Shares one device between processes. This crate is a part of coincide's workings: its protocol is
//! stable, and its Rust interface is not.
//!
//! The scheduler hands out turns of a given time and knows nothing of devices. A client fills its turn
//! with slices, whose sizes follow from what it has measured. Turns are only an agreement, so whatever
//! becomes of the scheduler, results stay the same.

mod client;
mod ledger;
mod policy;
mod protocol;
mod server;
mod socket;

pub use client::{Scheduled, Share, status};
pub use ledger::{Account, Status, Waits};
pub use policy::Rules;
pub use protocol::WEIGHTS;
pub use server::serve;
pub use socket::Socket;
