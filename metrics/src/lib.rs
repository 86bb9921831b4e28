//! The metric groups of a device: its backend's own, and those that the host can measure of it. This
//! crate is a part of coincide's workings, and has no stable interface.
//!
//! A vendor's library finds a device by its PCI address, so it serves any backend that gives one.
//! A library that is missing means only that its groups are.

mod level_zero;
mod nvml;
mod process;

use std::time::Duration;

use coincide_core::backend::{Backend, DeviceError, MetricGroup, MetricStream};

/// A device's domain, bus, device and function.
type PciAddress = [u32; 4];

/// Every group, the one that `default` stands for first. There is always one.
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

/// Starts to measure the one of [`groups`] that has this name. For any other name, the error says
/// what may be keeping it from the list.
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
