//! Every kernel body of coincide, once, in OpenCL C 1.2, as `(path, text)` pairs.
//!
//! A unit is [`SUPPORT`], or its counterpart for another language, followed by the bodies.

macro_rules! files {
    ($($name:literal),+) => {
        &[$((concat!("kernels-cl/", $name), include_str!($name))),+]
    };
}

/// The prelude and the portable group collectives.
pub const SUPPORT: &[(&str, &str)] = files!["prelude.cl", "collectives.cl"];

/// What the bodies of every chain build on.
pub const COMMON: &[(&str, &str)] = files!["grid.cl", "scan.cl"];

/// The pixel vertex finder.
pub const VERTEX: &[(&str, &str)] = files![
    "vertex/select.cl",
    "vertex/neighbours.cl",
    "vertex/link.cl",
    "vertex/clusters.cl",
    "vertex/fit.cl",
    "vertex/split.cl",
    "vertex/rank.cl"
];

/// Lists by bin, and exact arithmetic, for the chains that need them.
pub const TOOLS: &[(&str, &str)] = files!["bins.cl", "maths.cl"];

/// CLUE clustering, which needs [`TOOLS`].
pub const CLUE: &[(&str, &str)] = files!["clue/tiles.cl", "clue/neighbours.cl", "clue/labels.cl"];

/// The calorimeter's rechits and layer clusters, which need [`CLUE`].
pub const HGCAL: &[(&str, &str)] =
    files!["hgcal/ids.cl", "hgcal/rechits.cl", "hgcal/select.cl", "hgcal/clusters.cl"];
