//! What makes the kernel bodies of coincide CUDA, as `(path, text)` pairs.

/// The prelude and the warp-level collectives. Followed by the bodies, they are a unit for NVRTC.
pub const SUPPORT: &[(&str, &str)] = &[
    ("kernels-cu/prelude.cuh", include_str!("prelude.cuh")),
    ("kernels-cu/collectives.cuh", include_str!("collectives.cuh")),
];

/// A chain's kernels, compiled for devices that have no compiler at hand.
#[derive(Debug, Clone, Copy)]
pub struct Shipped {
    /// NVRTC's build of the CUDA form.
    pub cuda: (&'static str, &'static str),
    /// clang's build of the OpenCL form, which the simulator runs at any sub-group width.
    pub portable: (&'static str, &'static str),
}

macro_rules! shipped {
    (@file $name:expr) => {
        (concat!("kernels-cu/ptx/", $name), include_str!(concat!("ptx/", $name)))
    };
    ($chain:literal) => {
        Shipped {
            cuda: shipped!(@file concat!($chain, ".ptx")),
            portable: shipped!(@file concat!($chain, ".portable.ptx")),
        }
    };
}

/// The pixel vertex finder.
pub const VERTEX: Shipped = shipped!("vertex");

/// CLUE on its own.
pub const CLUE: Shipped = shipped!("clue");

/// The calorimeter chain.
pub const HGCAL: Shipped = shipped!("hgcal");

/// The TPC track merger.
pub const TPC: Shipped = shipped!("tpc");

/// The probes of the `runtime` suite.
pub const RUNTIME: Shipped = shipped!("runtime");

/// The signatures of each program's kernels as JSON, so that `coincide kernels` needs no compiler.
pub const SIGNATURES: &[&str] = &[
    include_str!("ptx/vertex.signatures.json"),
    include_str!("ptx/clue.signatures.json"),
    include_str!("ptx/hgcal.signatures.json"),
    include_str!("ptx/tpc.signatures.json"),
    include_str!("ptx/runtime.signatures.json"),
];
