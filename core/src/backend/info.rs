//! A device's properties and limits.

use serde::{Deserialize, Serialize};

use super::Unavailable;
use crate::program::Language;

/// The broad class of a device, which decides default group sizes and whether large cases run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// A graphics processor or a similar accelerator.
    Gpu,
    /// An interpreter of a GPU's instructions.
    Simulator,
}

/// A device's properties and limits. Start from [`DeviceInfo::new`] and set what differs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device's product name.
    pub name: String,
    /// The driver and compiler, with their versions.
    pub driver: String,
    /// The class of the device.
    pub kind: DeviceKind,
    /// The languages that it compiles, preferred first.
    pub languages: Vec<Language>,
    /// The languages that it could compile if a compiler were installed, each with what to install.
    #[serde(skip)]
    pub missing_compilers: Vec<(Language, Unavailable)>,
    /// Cores or multiprocessors.
    pub compute_units: u32,
    /// The most work-items in a group, along each dimension.
    pub max_group_size: [u32; 3],
    /// The most groups in a launch, along each dimension.
    pub max_groups: [u32; 3],
    /// The largest total number of groups in a launch, if the device limits that separately.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_total_groups: Option<u64>,
    /// The largest number of work-items along one dimension, including the global offset. It is set
    /// only if the device's ids have fewer than 64 bits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_global_size: Option<u64>,
    /// Bytes of local memory that a group may use.
    pub local_memory: usize,
    /// The largest single allocation, in bytes.
    pub max_allocation: usize,
    /// The power of two that a buffer argument's offset must be a multiple of.
    pub alignment: usize,
    /// Whether `f32` arithmetic keeps denormals.
    pub denormals: bool,
    /// Whether `f32` division and square root can be correctly rounded.
    pub exact_division: bool,
    /// Whether kernels can use `f64`.
    pub f64: bool,
    /// Whether OpenCL C has no 64-bit integers, which its embedded profile allows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_int64: bool,
    /// Whether the backend can run a [`Slice`](super::Slice) of any kernel, by giving the kernel
    /// the ids and sizes of the whole grid.
    pub slices_any_kernel: bool,
    /// Whether the host can learn a buffer's address, so that structs can hold pointers.
    pub addresses: bool,
    /// Whether it runs [cooperative](crate::device::Launch::cooperative) launches.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cooperative_launches: bool,
    /// Whether [`Backend::launch_graph`](super::Backend::launch_graph) takes graphs. A pipeline then
    /// divides smaller batches into parts, since each part costs the host less.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub graphs: bool,
    /// The PCI domain, bus, device and function. A vendor's metrics library finds the device by
    /// them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pci_address: Option<[u32; 4]>,
}

impl DeviceInfo {
    /// Describes a device that has IEEE 754 arithmetic and limits that suffice for every built-in
    /// kernel.
    pub fn new(name: impl Into<String>, driver: impl Into<String>, kind: DeviceKind) -> Self {
        Self {
            name: name.into(),
            driver: driver.into(),
            kind,
            languages: Vec::new(),
            missing_compilers: Vec::new(),
            compute_units: 1,
            max_group_size: [1024; 3],
            max_groups: [u32::MAX; 3],
            max_total_groups: None,
            max_global_size: None,
            local_memory: 16 << 10,
            max_allocation: isize::MAX.unsigned_abs(),
            alignment: 256,
            denormals: true,
            exact_division: true,
            f64: true,
            lacks_int64: false,
            slices_any_kernel: false,
            addresses: false,
            cooperative_launches: false,
            graphs: false,
            pci_address: None,
        }
    }
}
