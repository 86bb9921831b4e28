//! What makes the kernel bodies of coincide CUDA, as `(path, text)` pairs.

/// The prelude and the warp-level collectives. Followed by the bodies, they are a unit for NVRTC.
pub const SUPPORT: &[(&str, &str)] = &[
    ("kernels-cu/prelude.cuh", include_str!("prelude.cuh")),
    ("kernels-cu/collectives.cuh", include_str!("collectives.cuh")),
];
