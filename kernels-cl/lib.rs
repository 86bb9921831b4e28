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
pub const COMMON: &[(&str, &str)] = files!["grid.cl", "scan.cl", "forest.cl"];

/// The pixel vertex finder.
pub const VERTEX: &[(&str, &str)] = files![
    "keys.cl",
    "vertex/select.cl",
    "vertex/sort.cl",
    "vertex/lists.cl",
    "vertex/neighbours.cl",
    "vertex/link.cl",
    "vertex/labels.cl",
    "vertex/clusters.cl",
    "vertex/large_clusters.cl",
    "vertex/fit.cl",
    "vertex/split.cl",
    "vertex/large_fits.cl",
    "vertex/rank.cl"
];

/// Lists by bin, and exact arithmetic, for the chains that need them.
pub const TOOLS: &[(&str, &str)] = files!["bins.cl", "maths.cl"];

/// CLUE clustering, which needs [`TOOLS`].
pub const CLUE: &[(&str, &str)] = files!["clue/tiles.cl", "clue/neighbours.cl", "clue/labels.cl"];

/// The calorimeter's rechits and layer clusters, which need [`CLUE`].
pub const HGCAL: &[(&str, &str)] =
    files!["hgcal/ids.cl", "hgcal/rechits.cl", "hgcal/select.cl", "hgcal/clusters.cl"];

/// The TPC track merger, which needs [`TOOLS`].
pub const TPC: &[(&str, &str)] = files![
    "records.cl",
    "keys.cl",
    "sort.cl",
    "tpc/detector.cl",
    "tpc/helix.cl",
    "tpc/filter.cl",
    "tpc/tables.cl",
    "tpc/refit.cl",
    "tpc/borders.cl",
    "tpc/costs.cl",
    "tpc/match.cl",
    "tpc/resolve.cl",
    "tpc/collect.cl",
    "tpc/electrode.cl",
    "tpc/claims.cl",
    "tpc/nearby.cl",
    "tpc/passes.cl",
    "tpc/fit.cl",
    "tpc/follow.cl",
    "tpc/afterburner.cl",
    "tpc/output.cl"
];

/// The probes of the `runtime` suite. `ids.cl` follows `int64.cl`, because only that order shows the
/// fault of an optimiser that `known/drivers.yaml` lists.
pub const RUNTIME: &[(&str, &str)] = files![
    "maths.cl",
    "runtime/launches.cl",
    "runtime/int64.cl",
    "runtime/ids.cl",
    "runtime/groups.cl",
    "runtime/atomics.cl",
    "runtime/floats.cl"
];
