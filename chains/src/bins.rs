//! Groups items into a list for each bin. The order within a bin differs between devices and runs.

use coincide_core::chain::{Batch, Grid};
use coincide_core::device::View;
use coincide_core::twin::Twin;
use coincide_core::{Error, args};

use crate::scan::scan;

/// The bin of an item that is left out.
pub const NO_BIN: u32 = u32::MAX;

/// Bin `b` has the items `members[first[b]..first[b + 1]]`.
pub struct Lists {
    pub first: View,
    pub members: View,
}

/// `bin` has a `u32` for each item, below `bins` or else [`NO_BIN`].
pub fn list(batch: &mut Batch<'_>, bin: &View, bins: usize) -> Result<Lists, Error> {
    let (items, [place, first]) = (bin.len() / size_of::<u32>(), find_places(batch, bin, bins)?);
    let members = batch.scratch::<u32>("bin_members", items)?;
    batch.launch(
        "bins_list",
        Grid::Items(items),
        args![items as u32, *bin, place, first, members],
    )?;
    Ok(Lists { first, members })
}

/// The first half of [`list`]. Returns each item's place in its bin, and [`Lists::first`].
pub fn find_places(batch: &mut Batch<'_>, bin: &View, bins: usize) -> Result<[View; 2], Error> {
    let items = bin.len() / size_of::<u32>();
    let sizes = batch.scratch::<u32>("bin_sizes", bins)?;
    let place = batch.scratch::<u32>("place_in_bin", items)?;
    batch.fill(&sizes, 0)?;
    batch.launch("bins_count", Grid::Items(items), args![items as u32, *bin, sizes, place])?;
    Ok([place, scan(batch, "bin_first", &sizes)?])
}

pub fn twins() -> [Twin; 2] {
    [Twin::new("bins_count", count), Twin::new("bins_list", list_members)]
}

/// The items that have a bin, each with it.
pub fn binned(bin: &[u32]) -> impl Iterator<Item = (usize, usize)> {
    let all = bin.iter().enumerate();
    all.filter(|(_, bin)| **bin != NO_BIN).map(|(item, bin)| (item, *bin as usize))
}

fn count(_items: u32, bin: &[u32], sizes: &mut [u32], place: &mut [u32]) {
    for (item, bin) in binned(bin) {
        place[item] = sizes[bin];
        sizes[bin] += 1;
    }
}

fn list_members(_items: u32, bin: &[u32], place: &[u32], first: &[u32], members: &mut [u32]) {
    for (item, bin) in binned(bin) {
        members[(first[bin] + place[item]) as usize] = item as u32;
    }
}
