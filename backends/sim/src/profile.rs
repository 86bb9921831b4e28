//! The hardware that the simulator stands in for.

use std::num::NonZeroUsize;

use coincide_compilers::clang::Clang;
use coincide_compilers::nvrtc::Nvrtc;
use coincide_core::backend::{CheckSet, DeviceInfo, DeviceKind};
use coincide_core::program::Language;
use coincide_engine::lanes::LANES;
use coincide_engine::limits::{MAX_ALLOCATION, MAX_GROUPS, MAX_SUB_GROUP_WIDTH};
use coincide_ptx::limits::MAX_SHARED_BYTES;
use coincide_ptx::program::{Contraction, Modes};
use serde::Deserialize;

/// Each compute capability, with the threads and the groups that its multiprocessor holds.
pub(crate) const MULTIPROCESSORS: [(u32, u32, u32); 8] = [
    (75, 1024, 16),
    (80, 2048, 32),
    (86, 1536, 16),
    (87, 1536, 16),
    (89, 1536, 24),
    (90, 2048, 32),
    (100, 2048, 32),
    (120, 1536, 24),
];

/// The profiles that are shipped, by name, as YAML. The first is the default.
pub const PROFILES: [(&str, &str); 8] = [
    ("warp32", include_str!("../profiles/warp32.yaml")),
    ("wave64", include_str!("../profiles/wave64.yaml")),
    ("simd16", include_str!("../profiles/simd16.yaml")),
    ("embedded", include_str!("../profiles/embedded.yaml")),
    ("t4", include_str!("../profiles/t4.yaml")),
    ("a100", include_str!("../profiles/a100.yaml")),
    ("l4", include_str!("../profiles/l4.yaml")),
    ("h100", include_str!("../profiles/h100.yaml")),
];

/// A profile's file. What it leaves out is as in `warp32`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Profile {
    /// The version of the format, which is 1.
    pub(crate) format: u32,
    /// What the device is called.
    pub name: String,
    /// That of the GPU which CUDA code is run for, such as 90 for `sm_90`.
    pub compute_capability: u32,
    /// If it is one of NVIDIA's GPUs, how many multiprocessors it has. How many groups run at once then
    /// follows from what each needs.
    pub multiprocessors: Option<u32>,
    /// Work-items in an OpenCL sub-group.
    pub sub_group_width: u32,
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// Bytes for each group.
    pub local_memory: usize,
    /// Bytes for all buffers.
    pub global_memory: usize,
    /// The most groups that run at once, and so can wait for each other, if it has no `multiprocessors`.
    pub resident_groups: u32,
    /// Whether kernels can use `f64`.
    pub f64: bool,
    /// Whether OpenCL C has 64-bit integers.
    pub i64: bool,
    /// Whether `f32` arithmetic keeps denormals.
    pub denormals: bool,
    /// Whether it fuses products into sums, whatever the program asks for.
    #[serde(skip)]
    pub contraction: Option<Contraction>,
    /// With this seed, each result moves whose rounding the code leaves open.
    #[serde(skip)]
    pub nudges: Option<u32>,
    /// Whether its `f32` division and root are inexact, whatever the program asks for.
    #[serde(skip)]
    pub approximates_division: bool,
    /// Whether it asks NVIDIA's assembler about each kernel.
    #[serde(skip)]
    pub asks_ptxas: bool,
    /// The faults that it looks for.
    #[serde(skip)]
    pub checks: CheckSet,
    /// The most host threads that run one launch. By default there is one for each core.
    #[serde(skip)]
    pub threads: Option<NonZeroUsize>,
    /// Whether it tries each launch in other shapes too.
    #[serde(skip)]
    pub varies_shapes: bool,
    /// Under how many schedules it tries each launch, besides the launch's own.
    #[serde(skip)]
    pub further_schedules: u32,
    /// Whether it counts how often each line runs.
    #[serde(skip)]
    pub counts_coverage: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            format: 1,
            name: "simulated GPU".into(),
            compute_capability: 90,
            multiprocessors: None,
            sub_group_width: 32,
            max_group_size: 1024,
            local_memory: MAX_SHARED_BYTES,
            global_memory: 80 << 30,
            resident_groups: 132,
            f64: true,
            i64: true,
            denormals: true,
            contraction: None,
            nudges: None,
            approximates_division: false,
            asks_ptxas: false,
            checks: CheckSet::default(),
            threads: None,
            varies_shapes: false,
            further_schedules: 0,
            counts_coverage: false,
        }
    }
}

/// A key of a profile whose value the simulator cannot follow.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    /// The sub-group width is not a power of two, or is too large.
    #[error("it must be a power of two from 1 to {MAX_SUB_GROUP_WIDTH}")]
    SubGroupWidth,
    /// The compute capability is not one whose limits are known.
    #[error("it must be one of {:?}", MULTIPROCESSORS.map(|(capability, ..)| capability))]
    ComputeCapability,
    /// Another value is outside its range.
    #[error("it must be from {} to {}", range.start(), range.end())]
    OutOfRange {
        /// The key in the profile's file.
        key: &'static str,
        /// The values that it may have.
        range: std::ops::RangeInclusive<usize>,
    },
}

impl ProfileError {
    /// The key in the profile's file.
    pub fn key(&self) -> &'static str {
        match self {
            Self::SubGroupWidth => "sub_group_width",
            Self::ComputeCapability => "compute_capability",
            Self::OutOfRange { key, .. } => key,
        }
    }
}

impl Profile {
    /// Fails with the first key that the simulator cannot follow.
    pub fn check(&self) -> Result<(), ProfileError> {
        let width = self.sub_group_width;
        if !width.is_power_of_two() || width > MAX_SUB_GROUP_WIDTH {
            return Err(ProfileError::SubGroupWidth);
        }
        if MULTIPROCESSORS.iter().all(|&(known, ..)| known != self.compute_capability) {
            return Err(ProfileError::ComputeCapability);
        }
        let ranges = [
            ("multiprocessors", self.multiprocessors.unwrap_or(1) as usize, 1..=256),
            ("max_group_size", self.max_group_size as usize, 1..=1024),
            ("local_memory", self.local_memory, 0..=MAX_SHARED_BYTES),
            ("global_memory", self.global_memory, 1..=1 << 50),
            ("resident_groups", self.resident_groups as usize, 1..=1024),
        ];
        match ranges.into_iter().find(|(_, value, range)| !range.contains(value)) {
            Some((key, _, range)) => Err(ProfileError::OutOfRange { key, range }),
            None => Ok(()),
        }
    }

    /// The device that it describes, with the compilers that this machine has.
    pub fn describe(&self) -> DeviceInfo {
        let mut info = self.describe_hardware();
        // Only what comes from OpenCL C follows the width.
        let mut languages = [
            (Language::Ptx, None),
            (Language::Cuda, Nvrtc::find().err()),
            (Language::OpenCl, Clang::find().err()),
            (Language::PortablePtx, None),
        ];
        if self.sub_group_width as usize != LANES {
            languages.reverse();
        }
        for (language, missing) in languages {
            match missing {
                None => info.languages.push(language),
                Some(why) => info.missing_compilers.push((language, why)),
            }
        }
        info
    }

    /// Likewise with no compiler, since looking for those takes time.
    pub fn describe_hardware(&self) -> DeviceInfo {
        let driver = concat!("coincide ", env!("CARGO_PKG_VERSION"));
        let mut info = DeviceInfo::new(&self.name, driver, DeviceKind::Simulator);
        info.max_group_size = [1024, 1024, 64].map(|most| self.max_group_size.min(most));
        info.max_groups = [i32::MAX.unsigned_abs(), 65_535, 65_535];
        info.max_total_groups = Some(MAX_GROUPS);
        info.lacks_int64 = !self.i64;
        info.local_memory = self.local_memory;
        info.max_allocation = MAX_ALLOCATION.min(self.global_memory);
        (info.f64, info.denormals) = (self.f64, self.denormals);
        (info.slices_any_kernel, info.addresses, info.cooperative_launches) = (true, true, true);
        info
    }

    /// How many host threads may run one launch.
    pub(crate) fn host_threads(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    pub(crate) fn modes(&self) -> Modes {
        Modes {
            flushes_denormals: !self.denormals,
            lacks_doubles: !self.f64,
            approximates_division: self.approximates_division,
            contraction: self.contraction,
            nudges: self.nudges,
            records_lines: self.counts_coverage,
            splits_at_stores: self.varies_shapes,
            ..Modes::default()
        }
    }
}
