//! What makes the kernel bodies of coincide CUDA, as `(path, text)` pairs.

/// The prelude and the warp-level collectives. Followed by the bodies, they are a unit for NVRTC.
pub const SUPPORT: &[(&str, &str)] = &[
    ("kernels-cu/prelude.cuh", include_str!("prelude.cuh")),
    ("kernels-cu/collectives.cuh", include_str!("collectives.cuh")),
];

/// The pixel vertex finder as NVRTC has compiled it, for devices that have no compiler at hand.
pub const VERTEX_PTX: (&str, &str) = ("kernels-cu/ptx/vertex.ptx", include_str!("ptx/vertex.ptx"));
