//! Finding each track's neighbours, and linking it to one of them.

use std::cmp::Reverse;

use super::events;
use crate::vertex::parameters::Algorithm;

const UNSELECTED_DENSITY: i32 = -1;

/// Sorts each event's selected tracks by z into slots, the unselected ones after them. A slot's
/// window holds every track within `eps`; an unselected track's is empty.
pub fn find_windows(
    slot_track: &mut [u32],
    measurements: &mut [f32],
    windows: &mut [u32],
    _slot_density: &[i32],
    track_offsets: &[u32],
    selected: &[u8],
    z: &[f32],
    variance: &[f32],
    eps: f32,
) {
    let (measurements, windows) = (measurements.as_chunks_mut().0, windows.as_chunks_mut().0);
    for rows in events(track_offsets) {
        let (mut sorted, unselected): (Vec<usize>, Vec<usize>) =
            rows.clone().partition(|&track| selected[track] != 0);
        sorted.sort_unstable_by(|&a, &b| z[a].total_cmp(&z[b]));
        for (slot, &track) in rows.clone().zip(sorted.iter().chain(&unselected)) {
            slot_track[slot] = track as u32;
            (measurements[slot], windows[slot]) = ([z[track], variance[track]], [0, 0]);
        }
        let sorted = &measurements[rows.start..][..sorted.len()];
        for (slot, [my_z, _]) in rows.clone().zip(sorted) {
            let first = sorted.partition_point(|[z, _]| my_z - z > eps);
            let end = sorted.partition_point(|[z, _]| z - my_z <= eps);
            windows[slot] = [first, end].map(|place| (rows.start + place) as u32);
        }
    }
}

struct Slots<'a> {
    /// z and variance.
    measurements: &'a [[f32; 2]],
    windows: &'a [[u32; 2]],
    eps: f32,
    chi2max: f32,
}

impl<'a> Slots<'a> {
    fn new(measurements: &'a [f32], windows: &'a [u32], eps: f32, chi2max: f32) -> Self {
        Self {
            measurements: measurements.as_chunks().0,
            windows: windows.as_chunks().0,
            eps,
            chi2max,
        }
    }

    fn z(&self, slot: usize) -> f32 {
        self.measurements[slot][0]
    }

    fn variance(&self, slot: usize) -> f32 {
        self.measurements[slot][1]
    }

    fn distance(&self, a: usize, b: usize) -> f32 {
        (self.z(a) - self.z(b)).abs()
    }

    /// The other slots within `eps`.
    fn near(&self, slot: usize) -> impl Iterator<Item = usize> {
        let [first, end] = self.windows[slot];
        (first as usize..end as usize)
            .filter(move |&other| other != slot && self.distance(slot, other) <= self.eps)
    }

    /// The near slots that the errors allow to come from the same point.
    fn compatible(&self, slot: usize) -> impl Iterator<Item = usize> {
        self.near(slot).filter(move |&other| {
            let distance = self.distance(slot, other);
            !(distance * distance > self.chi2max * (self.variance(slot) + self.variance(other)))
        })
    }
}

pub fn count_neighbours(
    slot_track: &[u32],
    measurements: &[f32],
    windows: &[u32],
    slot_density: &mut [i32],
    algorithm: u32,
    eps: f32,
    chi2max: f32,
    max_variance: f32,
    _min_tracks: i32,
    slot_count: u32,
    density: &mut [i32],
    parent: &mut [u32],
) {
    // DBSCAN counts by distance alone.
    let chi2max = if algorithm == Algorithm::Dbscan as u32 { f32::INFINITY } else { chi2max };
    let slots = Slots::new(measurements, windows, eps, chi2max);
    for slot in 0..slot_count as usize {
        let [first, end] = slots.windows[slot];
        slot_density[slot] = if first == end {
            UNSELECTED_DENSITY
        } else if slots.variance(slot) > max_variance {
            0
        } else {
            slots.compatible(slot).count() as i32
        };
        let track = slot_track[slot];
        (density[track as usize], parent[track as usize]) = (slot_density[slot], track);
    }
}

pub fn link(
    slot_track: &[u32],
    measurements: &[f32],
    windows: &[u32],
    density: &[i32],
    algorithm: u32,
    eps: f32,
    chi2max: f32,
    _max_variance: f32,
    min_tracks: i32,
    slot_count: u32,
    parent: &mut [u32],
) {
    let slots = Slots::new(measurements, windows, eps, chi2max);
    let z = |slot| slots.z(slot);
    // The original visits bins of 1 mm upward and each bin's tracks downward, and keeps the last
    // of equally close ones.
    let visit = |slot: usize| ((f64::from(z(slot)) * 10.0) as i8, Reverse(slot_track[slot]));
    let closer = |slot: usize, a: usize, b: usize| {
        let by_distance = slots.distance(slot, a).total_cmp(&slots.distance(slot, b));
        by_distance.then_with(|| visit(b).cmp(&visit(a)))
    };
    let is_core = |slot: &usize| density[*slot] >= min_tracks;

    for slot in 0..slot_count as usize {
        let chosen = if algorithm == Algorithm::Density as u32 {
            let outranks = |&other: &usize| (density[other], -z(other)) > (density[slot], -z(slot));
            slots.compatible(slot).filter(outranks).min_by(|&a, &b| closer(slot, a, b))
        } else if !is_core(&slot) {
            slots.compatible(slot).filter(is_core).min_by(|&a, &b| closer(slot, a, b))
        } else if algorithm == Algorithm::Dbscan as u32 {
            let below = slots.near(slot).filter(is_core).filter(|&other| z(other) < z(slot));
            below.reduce(|a, b| if (z(b), visit(b)) < (z(a), visit(a)) { b } else { a })
        } else {
            for other in slots.compatible(slot).filter(is_core) {
                let (a, b) = (root(parent, slot_track[slot]), root(parent, slot_track[other]));
                parent[a.max(b) as usize] = a.min(b);
            }
            None
        };
        if let Some(other) = chosen {
            parent[slot_track[slot] as usize] = slot_track[other];
        }
    }
}

/// The root of a track's tree. Halves the path on the way, so that long chains stay cheap.
pub fn root(parent: &mut [u32], mut track: u32) -> u32 {
    while parent[track as usize] != track {
        let grandparent = parent[parent[track as usize] as usize];
        parent[track as usize] = grandparent;
        track = grandparent;
    }
    track
}
