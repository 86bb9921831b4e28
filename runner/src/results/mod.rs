//! The results of a run, as plain data.
//!
//! The modules that judge and time cases fill these types in, workers send them to their parent, and
//! JSON reports store them. Their serde names are therefore part of the report's format.

mod finding;
pub mod histogram;
mod outcome;
mod schedules;
pub mod series;
mod timing;
mod verdict;
mod worker_failure;

pub use finding::{LocatedFinding, WrongValue};
pub use outcome::{Outcome, RecordedLaunch, Waived};
pub use schedules::Schedules;
pub use series::Series;
pub use timing::{Bandwidth, Slowdown, Timing};
pub use verdict::{Known, StoppedBy, Verdict};
pub use worker_failure::{LastLaunch, WorkerFailure};
