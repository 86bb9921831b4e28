//! Lets each track claim the nearby clusters that belong to no track.
//!
//! A track's claim on its own cluster always beats such a claim, so those clusters are not
//! examined.

use std::ops::Range;

use crate::bins::{NO_BIN, binned};
use crate::events::rows;
use crate::tpc::detector::{ROWS, SECTORS};
use crate::tpc::tables::{ATTACHED, Hit, NEARBY};
use bytemuck::{Pod, Zeroable};

const SLICES: u64 = 128;

/// The place of a point among all sectors, rows and 4 cm slices of z, scaled to the event's bins,
/// of which it has one for each cluster.
fn bin_of(sector: i32, row: i32, z: f32, event: &Range<usize>) -> usize {
    let slice = (z * 0.25 + 64.0).max(0.0).min((SLICES - 1) as f32) as u64;
    let place = (sector * ROWS + row) as u64 * SLICES + slice;
    event.start + (place * event.len() as u64 / ((SECTORS * ROWS) as u64 * SLICES)) as usize
}

pub fn bin_spare_clusters(
    _clusters: u32,
    offsets: &[u32],
    _events: u32,
    hits: &[u32],
    tracks: &[u32],
    bin: &mut [u32],
) {
    let hits: &[Hit] = bytemuck::cast_slice(hits);
    for (cluster, _, event) in rows(offsets) {
        let hit = hits[cluster];
        bin[cluster] = if tracks[cluster] > 0 {
            NO_BIN
        } else {
            bin_of(hit.sector(), hit.row(), hit.z, &event) as u32
        };
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Spare {
    y: f32,
    z: f32,
    /// In the batch.
    cluster: u32,
    /// The row and the sector, as in a [`Hit`].
    place: u32,
}

pub fn list_spare_clusters(
    _clusters: u32,
    hits: &[u32],
    bin: &[u32],
    place: &[u32],
    bin_first: &[u32],
    spares: &mut [u32],
) {
    let (hits, spares): (&[Hit], &mut [Spare]) =
        (bytemuck::cast_slice(hits), bytemuck::cast_slice_mut(spares));
    for (cluster, bin) in binned(bin) {
        let hit = hits[cluster];
        spares[(bin_first[bin] + place[cluster]) as usize] =
            Spare { y: hit.y, z: hit.z, cluster: cluster as u32, place: hit.place & 0xffff };
    }
}

/// The spare clusters of one event.
pub struct Spares<'a> {
    clusters: Range<usize>,
    bin_first: &'a [u32],
    listed: &'a [Spare],
    claims: &'a mut [u32],
}

impl<'a> Spares<'a> {
    /// From a kernel's arguments: the clusters' offsets, the start of each bin, and the listed spares.
    pub fn new(
        [offsets, bin_first, listed]: [&'a [u32]; 3],
        claims: &'a mut [u32],
        event: usize,
    ) -> Self {
        let clusters = offsets[event] as usize..offsets[event + 1] as usize;
        Self { clusters, bin_first, listed: bytemuck::cast_slice(listed), claims }
    }

    /// Claims those of a row around a point with these variances, for the track of this rank.
    pub fn claim(
        &mut self,
        sector: i32,
        row: i32,
        [y, z]: [f32; 2],
        variances: [f32; 2],
        rank: i32,
    ) {
        let [ty, tz] = variances.map(|variance| (25.0 * variance).min(6.25));
        if !(ty > 0.0 && tz > 0.0) {
            return;
        }
        let [first, last] =
            [-1.2, 1.2].map(|reach| bin_of(sector, row, z + reach * tz.sqrt(), &self.clusters));
        for spare in &self.listed[self.bin_first[first] as usize..self.bin_first[last + 1] as usize]
        {
            let (dy, dz, claim) =
                (spare.y - y, spare.z - z, &mut self.claims[spare.cluster as usize]);
            if spare.place == (row | sector << 8) as u32
                && dy * dy * tz + dz * dz * ty <= std::f32::consts::SQRT_2 * ty * tz
            {
                *claim = (*claim).max(ATTACHED | NEARBY | rank as u32);
            }
        }
    }
}
