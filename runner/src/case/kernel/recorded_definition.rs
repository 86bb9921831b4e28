//! The YAML that only the cases of a recording have.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::case::schemas::ElementName;

/// Where the launch of a recorded case comes from.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recorded {
    /// The version of the recording's format, which is 1.
    pub format: u32,
    /// Its place among the launches of its process, from 1.
    pub launch: u64,
    /// Its kernel, as the source names it.
    pub kernel: String,
    /// The line or the function of the host that has enqueued it.
    pub host: Option<String>,
    /// The command line of its process.
    pub program: String,
    /// The place of that process among those of the run, from 1.
    pub process: usize,
    /// The device that it has run on.
    pub device: String,
    /// Whether that device told only which bytes had changed, as any but the simulator does.
    #[serde(default)]
    pub offloaded: bool,
    /// The number of buffers under `expect`, so that a case which has been cut short is refused.
    pub outputs: usize,
    /// Why it could not be recorded. Every backend then skips the case.
    pub omitted: Option<String>,
    /// The hash of its source and of each header, by their paths.
    #[serde(default)]
    pub hashes: IndexMap<String, String>,
}

/// Some elements of a recorded output, and how they are compared.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Part {
    /// Their type.
    #[serde(rename = "type")]
    #[schemars(with = "ElementName")]
    pub element: String,
    /// The recording's file that lists their bytes.
    pub bytes: String,
    /// The line that has written them.
    pub written_at: Option<String>,
    /// Why they may differ from device to device.
    pub because: Option<String>,
    /// Whether they are not compared at all.
    #[serde(default)]
    pub skip: bool,
    /// The tolerance in units in the last place.
    pub ulp: Option<u64>,
    /// The absolute tolerance.
    pub abs: Option<f64>,
    /// The relative tolerance.
    pub rel: Option<f64>,
    /// Whether they may come in any order.
    #[serde(default)]
    pub unordered: bool,
    /// Whether they label groups, which may be numbered in another way.
    #[serde(default)]
    pub labels: bool,
}
