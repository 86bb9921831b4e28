//! The structs and constants that we use from `ze_api.h` and `zet_api.h`. A test compares each with
//! those headers.

use std::ffi::c_void;

pub const ZE_RESULT_SUCCESS: u32 = 0;
pub const ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS: u32 = 0x7001_0000;
pub const ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE: u32 = 0x7002_0000;
pub const ZE_RESULT_WARNING_DROPPED_DATA: u32 = 0x7002_0001;
pub const ZE_RESULT_ERROR_UNINITIALIZED: u32 = 0x7800_0001;
pub const ZE_RESULT_ERROR_UNSUPPORTED_FEATURE: u32 = 0x7800_0003;
pub const ZE_RESULT_ERROR_INVALID_SIZE: u32 = 0x7800_0008;
pub const ZE_RESULT_ERROR_UNKNOWN: u32 = 0x7fff_fffe;

pub const ZE_INIT_FLAG_GPU_ONLY: u32 = 1;
pub const ZE_STRUCTURE_TYPE_CONTEXT_DESC: u32 = 0xd;
pub const ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES: u32 = 0x1_0008;
pub const ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2: u32 = 0x2_0006;
pub const ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES: u32 = 1;
pub const ZET_STRUCTURE_TYPE_METRIC_PROPERTIES: u32 = 2;
pub const ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC: u32 = 3;

pub const ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED: u32 = 2;
pub const ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES: u32 = 0;
pub const ZET_METRIC_TYPE_DURATION: u32 = 0;
pub const ZET_METRIC_TYPE_EVENT: u32 = 1;
pub const ZET_METRIC_TYPE_EVENT_WITH_RANGE: u32 = 2;
pub const ZET_METRIC_TYPE_THROUGHPUT: u32 = 3;
pub const ZET_METRIC_TYPE_TIMESTAMP: u32 = 4;
pub const ZET_VALUE_TYPE_UINT32: u32 = 0;
pub const ZET_VALUE_TYPE_UINT64: u32 = 1;
pub const ZET_VALUE_TYPE_FLOAT32: u32 = 2;
pub const ZET_VALUE_TYPE_FLOAT64: u32 = 3;
pub const ZET_VALUE_TYPE_BOOL8: u32 = 4;

/// A string with a zero byte at its end.
pub type Text = [u8; 256];

/// The `stype` and `pNext` that most structs start with.
#[repr(C)]
pub struct Header {
    pub structure: u32,
    pub next: *mut c_void,
}

#[repr(C)]
pub struct ContextDescription {
    pub header: Header,
    pub flags: u32,
}

#[repr(C)]
pub struct PciProperties {
    pub header: Header,
    pub address: [u32; 4],
    pub speed: [u64; 2],
}

#[repr(C)]
pub struct DeviceProperties {
    pub header: Header,
    pub identity_and_limits: [u64; 8],
    pub ticks_per_second: u64,
    pub timestamp_bits: u32,
    pub kernel_timestamp_bits: u32,
    pub uuid: [u8; 16],
    pub name: Text,
}

#[repr(C)]
pub struct GroupProperties {
    pub header: Header,
    pub name: Text,
    pub description: Text,
    pub sampling: u32,
    pub domain: u32,
    pub metric_count: u32,
}

#[repr(C)]
pub struct MetricProperties {
    pub header: Header,
    pub name: Text,
    pub description: Text,
    pub component: Text,
    pub tier: u32,
    pub metric_type: u32,
    pub value_type: u32,
    pub unit: Text,
}

#[repr(C)]
pub struct StreamerDescription {
    pub header: Header,
    pub notify_every: u32,
    pub period_ns: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TypedValue {
    pub value_type: u32,
    /// A union, whose narrower members lie in its first bytes.
    pub value: u64,
}
