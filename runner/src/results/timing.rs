//! The times that a benchmark has measured.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::series::Series;

/// The times of one case on one backend. Reports and histories store this, so later releases may
/// only add keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// A hash of the work that was asked for. It leaves out the kernels that did the work.
    pub setup: String,
    /// The absolute path of a case on disk, which identifies it from another working folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The time of a whole run. A chain is timed from pinned memory to pinned memory, and a user's
    /// kernels are timed with their data already on the device.
    pub end_to_end: Series,
    /// The time of each stage of a chain.
    pub stages: IndexMap<String, Series>,
    /// The time of each kernel, summed over its launches in one run.
    pub kernels: IndexMap<String, Series>,
    /// The number of events in a chain's input.
    pub events: Option<usize>,
    /// A chain's throughput from end to end.
    pub events_per_second: Option<f64>,
    /// The least traffic that the kernels need: the size of the input and all products, or of all
    /// buffers.
    pub bytes: usize,
    /// How fast the device copies.
    pub bandwidth: Bandwidth,
    /// The share of `bandwidth.on_device` that it takes to move `bytes` in the device's time.
    pub bandwidth_share: f64,
    /// The share of `end_to_end` that copying the input and the results takes at best.
    pub copy_share: Option<f64>,
    /// The earlier runs' time end to end, if there were any to compare with.
    pub baseline: Option<f64>,
    /// The times that exceed what the baseline allows.
    #[serde(default)]
    pub slowdowns: Vec<Slowdown>,
}

/// A time that exceeds what its baseline allows. All times are in seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Slowdown {
    /// The slow kernel, or `None` for the time from end to end.
    pub kernel: Option<String>,
    /// The time of the earlier runs.
    pub baseline: f64,
    /// The longest time that would have passed.
    pub allowed: f64,
    /// The time of this run.
    pub measured: f64,
    /// Whether the time has crept up in small steps, so that it is slow only against the best
    /// baseline so far.
    #[serde(rename = "drift", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_drift: bool,
}

/// How fast a device copies, in bytes per second.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bandwidth {
    /// For a copy within the device, counting both the bytes read and the bytes written.
    pub on_device: f64,
    /// For a copy from pinned host memory to the device.
    pub to_device: f64,
    /// For a copy from the device to pinned host memory.
    pub to_host: f64,
}
