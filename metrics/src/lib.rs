//! Lists and opens a device's metric groups: those that its backend offers, and those that the host
//! can measure from outside. This crate is internal to coincide, and has no stable interface.
//!
//! A vendor's metrics library finds a device by its PCI address, so it works with any backend that
//! reports one. If a library is not installed, its groups are left out of the list.

mod level_zero;
mod nvml;
mod process;

use std::time::Duration;

use coincide_core::backend::{Backend, DeviceError, MetricGroup, MetricStream};

/// A device's domain, bus, device and function.
type PciAddress = [u32; 4];

/// Lists every group. The list is never empty, and `--metrics default` selects its first entry.
pub fn groups(backend: &dyn Backend) -> Vec<MetricGroup> {
    let mut offered = Vec::new();
    if let Some(address) = backend.info().pci_address {
        offered.extend(nvml::groups(address));
        offered.extend(level_zero::groups(address));
    }
    let mut groups = backend.metric_groups();
    for group in offered.into_iter().chain([process::group()]) {
        if groups.iter().all(|earlier| earlier.name != group.name) {
            groups.push(group);
        }
    }
    groups
}

/// Starts to measure the group of this name from [`groups`]. For any other name, the error says why
/// the group may be missing.
pub fn open(
    backend: &dyn Backend,
    group: &str,
    period: Duration,
) -> Result<Box<dyn MetricStream>, DeviceError> {
    let is_own = backend.metric_groups().iter().any(|own| own.name == group);
    let why_not = match (group, backend.info().pci_address) {
        _ if is_own => return backend.open_metrics(group, period),
        (process::NAME, _) => return Ok(Box::new(process::Stream::open())),
        (nvml::GPM | nvml::STATE, Some(address)) => return nvml::open(address, group),
        (_, Some(address)) => match level_zero::find(address, group) {
            Ok(found) if found.is_empty() => String::new(),
            Ok(found) => return level_zero::open(found, period),
            Err(why) => format!("; if it is one of Level Zero's, {why}"),
        },
        (_, None) => String::new(),
    };
    // The backend may know why it could not list the group.
    backend.open_metrics(group, period).map_err(|error| match error {
        DeviceError::Unsupported(message) => DeviceError::Unsupported(message + &why_not),
        other => other,
    })
}
