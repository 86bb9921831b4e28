//! What a device says about itself. Its limits come from the profile, and a feature that the simulator
//! lacks has the attribute 0.

use coincide_sim::Profile;
use coincide_sim::direct::Multiprocessor;

/// The shared memory that a block can have unless its kernel asks for more.
pub const DEFAULT_SHARED_BYTES: usize = 48 << 10;
pub const PITCH_ALIGNMENT: usize = 512;
/// What the pitch of a texture must be a multiple of.
pub const ROW_ALIGNMENT: usize = 32;
/// The priorities of streams, from the least.
pub const PRIORITIES: [i32; 2] = [0, -5];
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
    12 MaxRegistersPerBlock i32 [304, 304] = Multiprocessor::REGISTERS;
    13 ClockRate i32 [348, 0] = 1_000_000_u32;
    14 TextureAlignment u64 [368, 368] = PITCH_ALIGNMENT;
    15 GpuOverlap i32 [384, 0] = 1_u32;
    16 MultiProcessorCount i32 [388, 384] = Multiprocessor::of(profile).count;
    19 CanMapHostMemory i32 [400, 392] = 1_u32;
    30 SurfaceAlignment u64 [568, 552] = PITCH_ALIGNMENT;
    31 ConcurrentKernels i32 [576, 560] = 1_u32;
    33 PciBusId i32 [584, 568] = device + 1;
    36 MemoryClockRate i32 [608, 0] = 1_000_000_u32;
    37 GlobalMemoryBusWidth i32 [612, 592] = 4096_u32;
    38 L2CacheSize i32 [616, 596] = 4_u32 << 20;
    39 MaxThreadsPerMultiProcessor i32 [624, 604] = Multiprocessor::of(profile).threads;
    40 AsyncEngineCount i32 [600, 584] = 2_u32;
    41 UnifiedAddressing i32 [604, 588] = 1_u32;
    51 TexturePitchAlignment u64 [376, 376] = ROW_ALIGNMENT;
    75 ComputeCapabilityMajor i32 [360, 360] = profile.compute_capability / 10;
    76 ComputeCapabilityMinor i32 [364, 364] = profile.compute_capability % 10;
    78 StreamPrioritiesSupported i32 [628, 608] = 1_u32;
    79 GlobalL1CacheSupported i32 [632, 612] = 1_u32;
    80 LocalL1CacheSupported i32 [636, 616] = 1_u32;
    81 MaxSharedMemoryPerMultiprocessor u64 [640, 624] = Multiprocessor::of(profile).shared_bytes;
    82 MaxRegistersPerMultiprocessor i32 [648, 632] = Multiprocessor::REGISTERS;
    83 ManagedMemory i32 [652, 636] = 1_u32;
    87 SingleToDoublePrecisionPerfRatio i32 [668, 0] = 2_u32;
    89 ConcurrentManagedAccess i32 [676, 656] = 1_u32;
    90 ComputePreemptionSupported i32 [680, 660] = 1_u32;
    95 CooperativeLaunch i32 [688, 668] = 1_u32;
    97 MaxSharedMemoryPerBlockOptin u64 [696, 672] = profile.local_memory;
    99 HostRegisterSupported i32 [728, 704] = 1_u32;
    106 MaxBlocksPerMultiprocessor i32 [712, 688] = Multiprocessor::of(profile).groups;
    111 ReservedSharedMemoryPerBlock u64 [720, 696] = Multiprocessor::of(profile).reserved_bytes;
    115 MemoryPoolsSupported i32 [744, 720] = 1_u32;

    21 MaxTexture1DWidth i32 [408, 396] = 131_072_u32;
    22 MaxTexture2DWidth i32 [420, 404] = 131_072_u32;
    23 MaxTexture2DHeight i32 [424, 408] = 65_536_u32;
    24 MaxTexture3DWidth i32 [456, 440] = 16_384_u32;
    25 MaxTexture3DHeight i32 [460, 444] = 16_384_u32;
    26 MaxTexture3DDepth i32 [464, 448] = 16_384_u32;
    27 MaxTexture2DLayeredWidth i32 [492, 476] = 32_768_u32;
    28 MaxTexture2DLayeredHeight i32 [496, 480] = 32_768_u32;
    29 MaxTexture2DLayeredLayers i32 [500, 484] = 2_048_u32;
    42 MaxTexture1DLayeredWidth i32 [484, 468] = 32_768_u32;
    43 MaxTexture1DLayeredLayers i32 [488, 472] = 2_048_u32;
    45 MaxTexture2DGatherWidth i32 [448, 432] = 32_768_u32;
    46 MaxTexture2DGatherHeight i32 [452, 436] = 32_768_u32;
    52 MaxTextureCubemapWidth i32 [480, 464] = 32_768_u32;
    53 MaxTextureCubemapLayeredWidth i32 [504, 488] = 32_768_u32;
    54 MaxTextureCubemapLayeredLayers i32 [508, 492] = 2_046_u32;
    55 MaxSurface1DWidth i32 [512, 496] = 32_768_u32;
    56 MaxSurface2DWidth i32 [516, 500] = 131_072_u32;
    57 MaxSurface2DHeight i32 [520, 504] = 65_536_u32;
    58 MaxSurface3DWidth i32 [524, 508] = 16_384_u32;
    59 MaxSurface3DHeight i32 [528, 512] = 16_384_u32;
    60 MaxSurface3DDepth i32 [532, 516] = 16_384_u32;
    61 MaxSurface1DLayeredWidth i32 [536, 520] = 32_768_u32;
    62 MaxSurface1DLayeredLayers i32 [540, 524] = 2_048_u32;
    63 MaxSurface2DLayeredWidth i32 [544, 528] = 32_768_u32;
    64 MaxSurface2DLayeredHeight i32 [548, 532] = 32_768_u32;
    65 MaxSurface2DLayeredLayers i32 [552, 536] = 2_048_u32;
    66 MaxSurfaceCubemapWidth i32 [556, 540] = 32_768_u32;
    67 MaxSurfaceCubemapLayeredWidth i32 [560, 544] = 32_768_u32;
    68 MaxSurfaceCubemapLayeredLayers i32 [564, 548] = 2_046_u32;
    69 MaxTexture1DLinearWidth i32 [416, 0] = 268_435_456_u32;
    70 MaxTexture2DLinearWidth i32 [436, 420] = 131_072_u32;
    71 MaxTexture2DLinearHeight i32 [440, 424] = 65_000_u32;
    72 MaxTexture2DLinearPitch i32 [444, 428] = 2_097_120_u32;
}

/// Whether each of `sizes` is from 1 up to the attribute with the number beside it.
pub fn are_within(profile: &Profile, sizes: impl IntoIterator<Item = (usize, i32)>) -> bool {
    sizes.into_iter().all(|(size, number)| {
        (1..=attribute(profile, 0, number).unwrap_or(0) as usize).contains(&size)
    })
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
