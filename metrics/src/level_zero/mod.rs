//! The time-based metric groups of a GPU that has a Level Zero driver, as Intel's do.
//!
//! The counters are the whole device's, so they also see work that was enqueued through OpenCL.
//!
//! A GPU of several tiles is reported tile by tile, in one of two ways. Either each tile is a device
//! of its own at the GPU's address, or one device has the tiles as sub-devices and its data hold one
//! set of reports for each. In both, every report of every tile becomes a sample.

// This module is a driver's boundary.
#![allow(unsafe_code)]

mod api;
mod calculate;
mod error;
mod stream;
mod times;
mod types;

use coincide_core::backend::{Metric, MetricGroup, MetricKind};

use crate::PciAddress;
use api::{Api, Handle, Structure, call, list};
use error::Error;
pub use stream::open;
use types::*;

#[derive(Clone, Copy)]
struct Gpu {
    api: &'static Api,
    driver: Handle,
    device: Handle,
}

/// A group that can be streamed.
pub struct Group {
    gpu: Gpu,
    handle: Handle,
    /// Without timestamps, which place a sample and are no part of it.
    described: MetricGroup,
    /// What each value of a report is.
    roles: Vec<Role>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Metric,
    Nanoseconds,
    OtherTimestamp,
}

pub fn groups(address: PciAddress) -> Vec<MetricGroup> {
    let first = Gpu::all_at(address).and_then(|gpus| gpus[0].groups());
    first.into_iter().flatten().map(|group| group.described).collect()
}

/// The group of this name on each device at the address. The error says why there can be none.
pub fn find(address: PciAddress, name: &str) -> Result<Vec<Group>, Error> {
    let (gpus, mut found) = (Gpu::all_at(address)?, Vec::new());
    for gpu in &gpus {
        found.extend(gpu.groups()?.into_iter().find(|group| group.described.name == name));
    }
    let is_alike = |group: &Group| group.described.metrics == found[0].described.metrics;
    if found.is_empty() || found.len() == gpus.len() && found.iter().all(is_alike) {
        Ok(found)
    } else {
        Err(Error::TilesDiffer)
    }
}

impl Gpu {
    /// The devices at the address, of which there is at least one.
    fn all_at(address: PciAddress) -> Result<Vec<Self>, Error> {
        let api = Api::get()?;
        // SAFETY: `list` gives room for the count.
        let drivers = |count, drivers| unsafe { call!(api, zeDriverGet(count, drivers)) };
        for driver in list(Handle::NULL, drivers)? {
            // SAFETY: the driver is the loader's, and `list` gives room for the count.
            let devices =
                |count, devices| unsafe { call!(api, zeDeviceGet(driver, count, devices)) };
            let mut found = Vec::new();
            // One driver's trouble must not hide another's devices.
            for device in list(Handle::NULL, devices).unwrap_or_default() {
                let mut pci = PciProperties::blank();
                // SAFETY: the device is the driver's, and the struct has its type.
                let asked =
                    unsafe { call!(api, zeDevicePciGetPropertiesExt(device, &raw mut pci)) };
                if asked.is_ok() && pci.address == address {
                    found.push(Self { api, driver, device });
                }
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Err(Error::NoDevice)
    }

    fn groups(self) -> Result<Vec<Group>, Error> {
        // SAFETY: the device is the driver's, and `list` gives room for the count.
        let handles = list(Handle::NULL, |count, groups| unsafe {
            call!(self.api, zetMetricGroupGet(self.device, count, groups))
        })?;
        handles.into_iter().filter_map(|handle| self.group(handle).transpose()).collect()
    }

    /// Empty for a device that has none, or cannot tell.
    fn sub_devices(self) -> Vec<Handle> {
        // SAFETY: the device is the driver's, and `list` gives room for the count.
        let handles = list(Handle::NULL, |count, devices| unsafe {
            call!(self.api, zeDeviceGetSubDevices(self.device, count, devices))
        });
        handles.unwrap_or_default()
    }

    /// `None` for a group that cannot be sampled by time.
    fn group(self, handle: Handle) -> Result<Option<Group>, Error> {
        let (api, mut group) = (self.api, GroupProperties::blank());
        // SAFETY: the group is the driver's, and the struct has its type.
        unsafe { call!(api, zetMetricGroupGetProperties(handle, &raw mut group)) }?;
        if group.sampling & ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED == 0 {
            return Ok(None);
        }
        let (mut metrics, mut roles) = (Vec::new(), Vec::new());
        // SAFETY: the group is the driver's, and `list` gives room for the count.
        let get = |count, metrics| unsafe { call!(api, zetMetricGet(handle, count, metrics)) };
        for metric in list(Handle::NULL, get)? {
            let mut properties = MetricProperties::blank();
            // SAFETY: the metric is the driver's, and the struct has its type.
            unsafe { call!(api, zetMetricGetProperties(metric, &raw mut properties)) }?;
            roles.push(match (properties.metric_type, text(&properties.unit).as_str()) {
                (ZET_METRIC_TYPE_TIMESTAMP, "ns") => Role::Nanoseconds,
                (ZET_METRIC_TYPE_TIMESTAMP, _) => Role::OtherTimestamp,
                _ => {
                    metrics.push(describe(&properties));
                    Role::Metric
                }
            });
        }
        let description = format!("{}, from Level Zero", text(&group.description));
        let described = MetricGroup::new(text(&group.name), description, metrics);
        Ok((!described.metrics.is_empty()).then_some(Group { gpu: self, handle, described, roles }))
    }
}

fn describe(metric: &MetricProperties) -> Metric {
    let unit = text(&metric.unit);
    let unit = if unit == "percent" { "%".to_owned() } else { unit };
    let happens = [
        ZET_METRIC_TYPE_DURATION,
        ZET_METRIC_TYPE_EVENT,
        ZET_METRIC_TYPE_EVENT_WITH_RANGE,
        ZET_METRIC_TYPE_THROUGHPUT,
    ];
    // Drivers also give those types to shares, frequencies and rates, which do not add up.
    let is_rate = ["%", "hz", "bps", "/s"].iter().any(|end| unit.to_lowercase().ends_with(end));
    let adds_up = happens.contains(&metric.metric_type) && !is_rate;
    let kind = if adds_up { MetricKind::Count } else { MetricKind::Level };
    let is_float = [ZET_VALUE_TYPE_FLOAT32, ZET_VALUE_TYPE_FLOAT64].contains(&metric.value_type);
    Metric::new(text(&metric.name), unit, kind, is_float)
}

fn text(bytes: &Text) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
