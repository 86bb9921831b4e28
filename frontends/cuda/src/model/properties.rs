//! What a device says about itself. Its limits come from the profile, and it has the instructions of
//! compute capability 8.0. A feature that the simulator lacks has the attribute 0.

use coincide_sim::Profile;
use coincide_sim::direct::MAX_RESIDENT_GROUPS;

pub const CAPABILITY: u32 = 80;
/// The shared memory that a block can have unless its kernel asks for more.
pub const DEFAULT_SHARED_BYTES: usize = 48 << 10;
/// The simulator allocates no registers. This count limits no launch.
pub const REGISTERS: u32 = 32;
pub const PITCH_ALIGNMENT: usize = 512;
/// The priorities of streams, from the least.
pub const PRIORITIES: [i32; 2] = [0, -5];
const THREADS_PER_MULTIPROCESSOR: u32 = 2048;
const RESERVED_SHARED_BYTES: usize = 1024;
const LAST_ATTRIBUTE: i32 = 147;

/// The numbers of `cudaDeviceAttr`, which `CUdevice_attribute` shares, with the offset of each in the
/// `cudaDeviceProp` of CUDA 12 and of CUDA 13. Both are 0 where there is no such field.
macro_rules! attributes {
    ($profile:ident, $device:ident: $($number:literal $name:ident $field:ty [$in_12:literal, $in_13:literal] = $value:expr;)*) => {
        /// The value of an attribute, if there is one with this `number`.
        pub fn attribute($profile: &Profile, $device: usize, number: i32) -> Option<i32> {
            match number {
                $($number => Some(i32::try_from($value).unwrap_or(i32::MAX)),)*
                1..=LAST_ATTRIBUTE => Some(0),
                _ => None,
            }
        }

        const FIELDS: &[(i32, usize, [usize; 2])] = &[$(($number, size_of::<$field>(), [$in_12, $in_13])),*];
    };
}

attributes! { profile, device:
    1 MaxThreadsPerBlock i32 [320, 320] = profile.max_group_size;
    2 MaxBlockDimX i32 [324, 324] = profile.max_group_size;
    3 MaxBlockDimY i32 [328, 328] = profile.max_group_size;
    4 MaxBlockDimZ i32 [332, 332] = profile.max_group_size.min(64);
    5 MaxGridDimX i32 [336, 336] = u32::MAX >> 1;
    6 MaxGridDimY i32 [340, 340] = 65_535_u32;
    7 MaxGridDimZ i32 [344, 344] = 65_535_u32;
    8 MaxSharedMemoryPerBlock u64 [296, 296] = profile.local_memory.min(DEFAULT_SHARED_BYTES);
    9 TotalConstantMemory u64 [352, 352] = 65_536_u32;
    10 WarpSize i32 [308, 308] = 32_u32;
    11 MaxPitch u64 [312, 312] = u32::MAX >> 1;
    12 MaxRegistersPerBlock i32 [304, 304] = 65_536_u32;
    13 ClockRate i32 [348, 0] = 1_000_000_u32;
    14 TextureAlignment u64 [368, 368] = PITCH_ALIGNMENT;
    15 GpuOverlap i32 [384, 0] = 1_u32;
    16 MultiProcessorCount i32 [388, 384] = profile.resident_groups;
    19 CanMapHostMemory i32 [400, 392] = 1_u32;
    30 SurfaceAlignment u64 [568, 552] = PITCH_ALIGNMENT;
    31 ConcurrentKernels i32 [576, 560] = 1_u32;
    33 PciBusId i32 [584, 568] = device + 1;
    36 MemoryClockRate i32 [608, 0] = 1_000_000_u32;
    37 GlobalMemoryBusWidth i32 [612, 592] = 4096_u32;
    38 L2CacheSize i32 [616, 596] = 4_u32 << 20;
    39 MaxThreadsPerMultiProcessor i32 [624, 604] = THREADS_PER_MULTIPROCESSOR;
    40 AsyncEngineCount i32 [600, 584] = 2_u32;
    41 UnifiedAddressing i32 [604, 588] = 1_u32;
    51 TexturePitchAlignment u64 [376, 376] = 32_u32;
    75 ComputeCapabilityMajor i32 [360, 360] = CAPABILITY / 10;
    76 ComputeCapabilityMinor i32 [364, 364] = CAPABILITY % 10;
    78 StreamPrioritiesSupported i32 [628, 608] = 1_u32;
    79 GlobalL1CacheSupported i32 [632, 612] = 1_u32;
    80 LocalL1CacheSupported i32 [636, 616] = 1_u32;
    81 MaxSharedMemoryPerMultiprocessor u64 [640, 624] = shared_per_multiprocessor(profile);
    82 MaxRegistersPerMultiprocessor i32 [648, 632] = 65_536_u32;
    83 ManagedMemory i32 [652, 636] = 1_u32;
    87 SingleToDoublePrecisionPerfRatio i32 [668, 0] = 2_u32;
    89 ConcurrentManagedAccess i32 [676, 656] = 1_u32;
    90 ComputePreemptionSupported i32 [680, 660] = 1_u32;
    95 CooperativeLaunch i32 [688, 668] = 1_u32;
    97 MaxSharedMemoryPerBlockOptin u64 [696, 672] = profile.local_memory;
    99 HostRegisterSupported i32 [728, 704] = 1_u32;
    106 MaxBlocksPerMultiprocessor i32 [712, 688] = blocks_per_multiprocessor(profile);
    111 ReservedSharedMemoryPerBlock u64 [720, 696] = RESERVED_SHARED_BYTES;
    115 MemoryPoolsSupported i32 [744, 720] = 1_u32;
}

fn shared_per_multiprocessor(profile: &Profile) -> usize {
    profile.local_memory + RESERVED_SHARED_BYTES
}

/// As many as the simulator can let wait for each other.
fn blocks_per_multiprocessor(profile: &Profile) -> u32 {
    (MAX_RESIDENT_GROUPS / profile.resident_groups).min(32)
}

/// How many blocks of so many `threads` and `shared_bytes` a multiprocessor holds at once.
pub fn occupancy(profile: &Profile, threads: u32, shared_bytes: usize) -> u32 {
    let by_memory =
        shared_per_multiprocessor(profile) / shared_bytes.saturating_add(RESERVED_SHARED_BYTES);
    let by_threads = THREADS_PER_MULTIPROCESSOR / threads.max(1).next_multiple_of(32);
    blocks_per_multiprocessor(profile).min(by_threads).min(by_memory as u32)
}

/// The most shared memory with which a multiprocessor still holds so many `blocks`.
pub fn shared_bytes_for(profile: &Profile, blocks: usize) -> usize {
    (shared_per_multiprocessor(profile) / blocks).saturating_sub(RESERVED_SHARED_BYTES)
}

pub fn uuid(device: usize) -> [u8; 16] {
    let mut uuid = *b"coincide-device-";
    uuid[15] = device as u8;
    uuid
}

/// A `cudaDeviceProp`, as CUDA 12 or 13 lays it out.
pub fn device_properties(profile: &Profile, device: usize, is_13: bool) -> Vec<u8> {
    let mut bytes = vec![0; if is_13 { 1008 } else { 1032 }];
    let mut set =
        |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
    set(0, &profile.name.as_bytes()[..profile.name.floor_char_boundary(255)]);
    set(256, &uuid(device));
    set(288, &profile.global_memory.to_le_bytes());
    for &(number, size, offsets) in
        FIELDS.iter().filter(|(.., offsets)| offsets[usize::from(is_13)] != 0)
    {
        let value = i64::from(attribute(profile, device, number).unwrap_or(0));
        set(offsets[usize::from(is_13)], &value.to_le_bytes()[..size]);
    }
    bytes
}
