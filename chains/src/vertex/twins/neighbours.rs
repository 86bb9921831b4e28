//! Finding each track's neighbours, and linking it to one of them.

use std::cmp::Reverse;
use std::ops::Range;

use super::events;
use super::sort::UNSELECTED_KEY;
use crate::sort::value_of;
use crate::vertex::parameters::Algorithm;

const UNSELECTED_DENSITY: i32 = -1;

/// A slot's window holds every track within `eps`. An unselected track's is empty.
pub fn find_windows(
    track_offsets: &[u32],
    _events: u32,
    keys: &[u32],
    slot_track: &[u32],
    variance: &[f32],
    eps: f32,
    measurements: &mut [f32],
    windows: &mut [u32],
) {
    let (measurements, windows) = (measurements.as_chunks_mut().0, windows.as_chunks_mut().0);
    for rows in events(track_offsets) {
        let (z, mut first, mut end) = (|slot: usize| value_of(keys[slot]), rows.start, rows.start);
        for slot in rows.clone() {
            (measurements[slot], windows[slot]) = ([0.0; 2], [slot as u32; 2]);
            if keys[slot] != UNSELECTED_KEY {
                first += (first..slot).take_while(|&other| z(slot) - z(other) > eps).count();
                end += (end..rows.end).take_while(|&other| z(other) - z(slot) <= eps).count();
                measurements[slot] = [z(slot), variance[slot_track[slot] as usize]];
                windows[slot] = [first as u32, end as u32];
            }
        }
    }
}

struct Slots<'a> {
    /// z and variance.
    measurements: &'a [[f32; 2]],
    windows: &'a [[u32; 2]],
    chi2max: f32,
}

impl<'a> Slots<'a> {
    fn new(measurements: &'a [f32], windows: &'a [u32], chi2max: f32) -> Self {
        Self { measurements: measurements.as_chunks().0, windows: windows.as_chunks().0, chi2max }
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

    /// The other slots within `eps`: those below it, and those above.
    fn sides(&self, slot: usize) -> [Range<usize>; 2] {
        let [first, end] = self.windows[slot];
        [first as usize..slot, slot + 1..end as usize]
    }

    /// Whether the errors allow two tracks to come from the same point.
    fn are_compatible(&self, a: usize, b: usize) -> bool {
        let distance = self.distance(a, b);
        !(distance * distance > self.chi2max * (self.variance(a) + self.variance(b)))
    }

    fn neighbours(&self, slot: usize) -> impl Iterator<Item = usize> {
        self.sides(slot)
            .into_iter()
            .flatten()
            .filter(move |&other| self.are_compatible(slot, other))
    }

    /// Those of the neighbours that `fit` which are the closest. It looks no further than they are.
    fn closest(&self, slot: usize, fits: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
        let ([mut below, mut above], mut least) = (self.sides(slot), f32::INFINITY);
        let outward = std::iter::from_fn(move || {
            let goes_down = !below.is_empty()
                && (above.is_empty()
                    || self.distance(slot, below.end - 1) <= self.distance(slot, above.start));
            if goes_down { below.next_back() } else { above.next() }
        });
        let judged = outward.map_while(move |other| {
            let distance =
                Some(self.distance(slot, other)).filter(|&distance| distance <= least)?;
            let is_chosen = fits(other) && self.are_compatible(slot, other);
            least = if is_chosen { distance } else { least };
            Some(is_chosen.then_some(other))
        });
        judged.flatten()
    }
}

pub fn count_neighbours(
    slot_track: &[u32],
    measurements: &[f32],
    windows: &[u32],
    slot_density: &mut [i32],
    algorithm: u32,
    _eps: f32,
    chi2max: f32,
    max_variance: f32,
    _min_tracks: i32,
    track_offsets: &[u32],
    events: u32,
    density: &mut [i32],
    parent: &mut [u32],
) {
    let slots = Slots::new(measurements, windows, chi2max);
    for slot in 0..track_offsets[events as usize] as usize {
        let [first, end] = slots.windows[slot];
        slot_density[slot] = if first == end {
            UNSELECTED_DENSITY
        } else if slots.variance(slot) > max_variance {
            0
        } else if algorithm == Algorithm::Dbscan as u32 {
            // DBSCAN counts by distance alone.
            (end - first - 1) as i32
        } else {
            slots.neighbours(slot).count() as i32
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
    _eps: f32,
    chi2max: f32,
    _max_variance: f32,
    min_tracks: i32,
    track_offsets: &[u32],
    events: u32,
    parent: &mut [u32],
) {
    let slots = Slots::new(measurements, windows, chi2max);
    let z = |slot| slots.z(slot);
    // The original visits bins of 1 mm upward and each bin's tracks downward, and keeps the last
    // of equally close ones.
    let visit = |slot: usize| ((f64::from(z(slot)) * 10.0) as i8, Reverse(slot_track[slot]));
    let is_core = |slot: &usize| density[*slot] >= min_tracks;

    for slot in 0..track_offsets[events as usize] as usize {
        let chosen = if algorithm == Algorithm::Density as u32 {
            let outranks = |other: usize| (density[other], -z(other)) > (density[slot], -z(slot));
            slots.closest(slot, outranks).max_by_key(|&other| visit(other))
        } else if !is_core(&slot) {
            slots.closest(slot, |other| is_core(&other)).max_by_key(|&other| visit(other))
        } else if algorithm == Algorithm::Dbscan as u32 {
            let [below, _] = slots.sides(slot);
            let mut below = below.take_while(|&other| z(other) < z(slot));
            below.find(is_core).map(|lowest| {
                let tied = below.take_while(|&other| z(other) == z(lowest)).filter(is_core);
                tied.fold(lowest, |a, b| if slot_track[b] > slot_track[a] { b } else { a })
            })
        } else {
            for other in slots.neighbours(slot).filter(is_core) {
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
