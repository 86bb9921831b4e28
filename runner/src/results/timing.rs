//! The times that a benchmark has measured.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::series::Series;

/// What reports and histories store. Later releases only add keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// A hash of the work that was asked for, but not of the kernels that did it.
    pub setup: String,
    /// The absolute path of a case on disk, by which it is found from another working folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// For a chain from pinned memory to pinned memory; for a user's kernels with the data resident.
    pub end_to_end: Series,
    pub stages: IndexMap<String, Series>,
    pub kernels: IndexMap<String, Series>,
    pub events: Option<usize>,
    pub events_per_second: Option<f64>,
    /// Of the input and all products, or of all buffers: the least that the kernels must move.
    pub bytes: usize,
    pub bandwidth: Bandwidth,
    /// Of `bandwidth.on_device`, which moving `bytes` in the device's time takes.
    pub bandwidth_share: f64,
    /// Of `end_to_end`, which copying the input and the results takes at best.
    pub copy_share: Option<f64>,
    /// The earlier runs' time end to end, if there were any to compare with.
    pub baseline: Option<f64>,
    #[serde(default)]
    pub slowdowns: Vec<Slowdown>,
}

/// In seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Slowdown {
    /// `None` for the time end to end.
    pub kernel: Option<String>,
    pub baseline: f64,
    pub allowed: f64,
    pub measured: f64,
    /// Whether it is slow only against the best baseline so far, which it has left in small steps.
    #[serde(rename = "drift", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_drift: bool,
}

/// In bytes a second.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bandwidth {
    /// Read plus written.
    pub on_device: f64,
    pub to_device: f64,
    pub to_host: f64,
}
