//! Finds the faults in what the engine runs. This crate is part of coincide's simulator, and its API
//! is not stable.
//!
//! Each check is an observer of the engine's events, and says what it can miss. A [`Launch`] is first
//! *screened*: it runs on several host threads under observers that can only tell that nothing is
//! wrong. If they cannot, nothing of that run is kept. The launch then runs on one thread under the
//! *exact* checks, which alone report a kernel's faults. So no finding depends on the threads.

mod async_copies;
mod barriers;
mod bounds;
mod cached_reads;
pub mod counters;
mod coverage;
mod exact;
mod found;
mod grid_barrier;
mod group_copies;
mod hangs;
mod history;
mod launch;
mod libraries;
mod names;
mod non_finite;
mod places;
mod pointers;
mod queue_state;
mod queues;
mod races;
mod report;
mod screen;
mod slices;
mod slots;
mod source_checks;
mod tags;
mod uninit;
mod use_log;
mod writers;

pub use coverage::Tallies;
pub use exact::interrupt;
pub use found::Found;
pub use history::{Footprint, History, Trials, Writer};
pub use launch::{Circumstances, Launch, LaunchError, Progress, Surroundings, Tried};
pub use queue_state::QueueState;
pub use queues::{HostUse, Transfer};
