//! Finds cases, runs them on devices in worker processes, judges and times them, and gives the
//! results as plain data. It is part of coincide's workings, and has no stable interface of its own.

pub mod adopt;
pub mod baseline;
pub mod bench;
pub mod bless;
pub mod case;
pub mod check;
pub mod dump;
#[cfg(feature = "plugin")]
pub mod export;
pub mod generate;
mod host_memory;
pub mod known;
#[cfg(feature = "sim")]
pub mod profiles;
#[cfg(feature = "programs")]
pub mod programs;
pub mod reco;
pub mod registry;
pub mod results;
pub mod runtime;
pub mod schemas;
pub mod sharing;
pub mod simulation;
pub mod slurm;
pub mod soak;
pub mod spread;
mod stop;
pub mod store;
pub mod sweep;
pub mod timeline;
pub mod worker;

pub use registry::{Found, Registry, Target};
pub use stop::Stop;
pub use timeline::Recorder;
