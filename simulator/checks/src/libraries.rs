//! The conflicts that NVIDIA's own kernels have when they are used as documented, and that no user can avoid.

use coincide_ptx::program::Site;

use crate::report::Report;

/// The kernels with which Thrust and CUB drop items in place. Each tile overwrites what earlier tiles have read,
/// once it has seen their counts, and they use no fence for that.
const COMPACTING: [&str; 3] = ["::DeviceSelectSweepKernel<", UNIQUE[0], UNIQUE[1]];
/// Those that also read the last item of the tile before, which that tile can only overwrite with itself.
const UNIQUE: [&str; 2] = ["::DeviceUniqueByKeySweepKernel<", "::__unique::UniqueAgent<"];

/// Whether a read and a write of global memory at these `sites` are such a conflict.
pub fn compacts_in_place(report: &Report<'_>, sites: [Site; 2], is_read_first: bool) -> bool {
    let kernels: &[&str] = if is_read_first { &COMPACTING } else { &UNIQUE };
    kernels.iter().any(|name| report.grid.name.contains(name))
        && sites.into_iter().all(|site| site.source.is_none() || report.is_in_library(site))
}
