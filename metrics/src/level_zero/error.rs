//! Why Level Zero cannot measure a device, and what the user can do about it.

use std::sync::Arc;

use super::types::*;

/// The library through which every Level Zero driver is reached.
pub const LOADER: &str = "libze_loader.so.1";
/// The environment variable that turns a driver's metrics on.
pub const ENABLE: &str = "ZET_ENABLE_METRICS";
const PRIVILEGES: &str = "run as root, or set dev.i915.perf_stream_paranoid or \
                          dev.xe.observation_paranoid to 0 with sysctl";

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("set {ENABLE}=1")]
    NotEnabled,
    #[error("install the loader {LOADER} (Debian, Ubuntu: libze1): {0}")]
    NoLoader(Arc<libloading::Error>),
    #[error("`{function}` failed ({status:#x}){}", advice(*status))]
    CallFailed { function: &'static str, status: u32 },
    #[error("no Level Zero driver has this device")]
    NoDevice,
    #[error("the device's tiles do not all have the same metrics in it")]
    TilesDiffer,
    #[error("the device can stream only one group at a time")]
    Busy,
    #[error("the driver gives more sets of reports than the device has tiles")]
    TooManyReportSets,
}

/// The end of the message about a failed call, which is empty if we have no advice.
fn advice(status: u32) -> String {
    match status {
        ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS => {
            format!(" for lack of privileges; {PRIVILEGES}")
        }
        ZE_RESULT_ERROR_UNINITIALIZED => "; install the GPU's Level Zero driver".to_owned(),
        ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE => {
            format!("; install Intel's metrics-discovery and metrics-library, and {PRIVILEGES}")
        }
        ZE_RESULT_ERROR_UNKNOWN => format!("; if privileges are missing, {PRIVILEGES}"),
        _ => String::new(),
    }
}
