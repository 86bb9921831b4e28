//! The twins of the kernels in `kernels-cl/clue`: sequential Rust functions that compute the same
//! results. The goldens are made with them. Each takes the same parameters as its kernel, in the
//! same order.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use coincide_core::twin::Twin;

use super::{NO_CLUSTER, is_weight};
use crate::events::rows;
use crate::maths::ExactSum;

pub const BINS_PER_POINT: usize = 2;
pub const STEPS_PER_PASS: usize = 128;
/// A bin with more points is crowded.
pub const CROWDED: u32 = 256;
/// The most points that a bin may have when densities are summed, which needs every pair.
pub const MAX_CROWD: u32 = 65_536;
const NO_POINT: i32 = -1;

pub fn all() -> [Twin; 7] {
    [
        Twin::new("clue_find_bins", find_bins),
        Twin::new("clue_fill_slots", fill_slots),
        Twin::new("clue_density", density),
        Twin::new("clue_nearest_higher", nearest_higher),
        Twin::new("clue_classify", classify),
        Twin::new("clue_shorten_chains", shorten_chains),
        Twin::new("clue_label", label),
    ]
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Point {
    x: f32,
    y: f32,
    layer: i32,
    /// What a search needs to know of a neighbour.
    value: f32,
}

impl Point {
    fn is_somewhere(self) -> bool {
        self.x.is_finite() && self.y.is_finite()
    }
}

fn tile_of(coordinate: f32, tiles_per_length: f32) -> u32 {
    const WHOLE: f32 = (1 << 23) as f32;
    let shifted = (coordinate.abs() * tiles_per_length + WHOLE).min(f32::MAX);
    let tiles = shifted.to_bits() - WHOLE.to_bits();
    if coordinate < 0.0 { (1 << 30) - tiles } else { (1 << 30) + tiles }
}

fn bin_of(layer: i32, strip: u32, tile: u32, event: &Range<usize>) -> usize {
    let hash = (layer as u32).wrapping_mul(0x9e37_79b1).wrapping_add(strip);
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    BINS_PER_POINT * event.start + ((hash >> 1) + tile) as usize % (BINS_PER_POINT * event.len())
}

fn own_bin([x, y]: [f32; 2], layer: i32, tiles_per_length: f32, event: &Range<usize>) -> usize {
    bin_of(layer, tile_of(y, tiles_per_length), tile_of(x, tiles_per_length), event)
}

fn find_bins(
    points: u32,
    offsets: &[u32],
    _events: u32,
    x: &[f32],
    y: &[f32],
    layer: &[i32],
    tiles_per_length: f32,
    sizes: &mut [u32],
    bin: &mut [u32],
    place: &mut [u32],
) {
    for (point, _, event) in rows(offsets) {
        let own = own_bin([x[point], y[point]], layer[point], tiles_per_length, &event);
        (bin[point], place[point]) = (own as u32, sizes[own]);
        sizes[own] += 1;
        if sizes[own] > CROWDED {
            let largest = BINS_PER_POINT * points as usize;
            sizes[largest] = sizes[largest].max(sizes[own]);
        }
    }
}

fn fill_slots(
    offsets: &[u32],
    events: u32,
    bin: &[u32],
    place: &[u32],
    x: &[f32],
    y: &[f32],
    layer: &[i32],
    value: &[f32],
    bin_first: &[u32],
    slot_point: &mut [u32],
    slots: &mut [u32],
) {
    let slots = cast_slice_mut(slots);
    for point in 0..offsets[events as usize] as usize {
        let slot = (bin_first[bin[point] as usize] + place[point]) as usize;
        slot_point[slot] = point as u32;
        slots[slot] = Point { x: x[point], y: y[point], layer: layer[point], value: value[point] };
    }
}

struct Search<'a> {
    bin_first: &'a [u32],
    slots: &'a [Point],
    reach: f32,
    tiles_per_length: f32,
    max_squared: f32,
}

impl Search<'_> {
    /// Visits each other slot of the layer within the radius once, with its squared distance.
    fn around(&self, slot: usize, event: &Range<usize>, mut visit: impl FnMut(usize, f32)) {
        let (me, tile) = (self.slots[slot], |at| tile_of(at, self.tiles_per_length));
        let (tiles, bins) =
            (tile(me.x - self.reach)..tile(me.x + self.reach) + 1, BINS_PER_POINT * event.len());
        if !me.is_somewhere() {
            return;
        }
        for strip in tile(me.y - self.reach)..=tile(me.y + self.reach) {
            let (start, end) = (BINS_PER_POINT * event.start, BINS_PER_POINT * event.end);
            let first = bin_of(me.layer, strip, tiles.start, event);
            let beyond = first + tiles.len().min(bins);
            for run in [first..beyond.min(end), start..start + beyond.saturating_sub(end)] {
                for other in self.bin_first[run.start] as usize..self.bin_first[run.end] as usize {
                    let found = self.slots[other];
                    let (dx, dy) = (me.x - found.x, me.y - found.y);
                    let squared = dx * dx + dy * dy;
                    if squared <= self.max_squared
                        && found.layer == me.layer
                        && tile(found.y) == strip
                        && other != slot
                    {
                        visit(other, squared);
                    }
                }
            }
        }
    }
}

fn density(
    _points: u32,
    offsets: &[u32],
    _events: u32,
    bin_first: &[u32],
    slot_point: &[u32],
    slots: &[u32],
    reach: f32,
    tiles_per_length: f32,
    max_squared: f32,
    bin_sizes: &[u32],
    neighbour_weight: f32,
    rho: &mut [f32],
    first_bad_row: &mut [u32],
    input_offsets: &[u32],
    origin: &[i32],
    has_origin: u32,
) {
    let search =
        Search { bin_first, slots: cast_slice(slots), reach, tiles_per_length, max_squared };
    for (slot, number, event) in rows(offsets) {
        let (me, weight, point) = (search.slots[slot], search.slots[slot].value, slot_point[slot]);
        let is_refused = bin_sizes[BINS_PER_POINT * slot_point.len()] > MAX_CROWD;
        let crowd = || {
            let bin = own_bin([me.x, me.y], me.layer, tiles_per_length, &event);
            bin_first[bin + 1] - bin_first[bin]
        };
        if !(me.is_somewhere() && is_weight(weight)) || (is_refused && crowd() > MAX_CROWD) {
            let row = if has_origin == 0 {
                point
            } else {
                input_offsets[number] + origin[point as usize] as u32
            };
            first_bad_row[0] = first_bad_row[0].min(row);
        }
        if is_refused {
            rho[point as usize] = f32::NAN;
            continue;
        }
        let mut sum = ExactSum::default();
        sum.add(weight);
        search
            .around(slot, &event, |other, _| sum.add(neighbour_weight * search.slots[other].value));
        rho[slot_point[slot] as usize] = sum.round();
    }
}

fn nearest_higher(
    _points: u32,
    offsets: &[u32],
    _events: u32,
    bin_first: &[u32],
    slot_point: &[u32],
    slots: &[u32],
    reach: f32,
    tiles_per_length: f32,
    max_squared: f32,
    bin_sizes: &[u32],
    max_crowd: u32,
    is_wider: u32,
    delta: &mut [f32],
    nearest: &mut [i32],
) {
    if bin_sizes[BINS_PER_POINT * slot_point.len()] > max_crowd {
        return;
    }
    let search =
        Search { bin_first, slots: cast_slice(slots), reach, tiles_per_length, max_squared };
    let rank = |slot: usize| (search.slots[slot].value, slot_point[slot]);
    for (slot, _, event) in rows(offsets) {
        let (point, mut closest) = (slot_point[slot] as usize, (f32::MAX, NO_POINT));
        if is_wider != 0 && nearest[point] != NO_POINT {
            continue;
        }
        if !rank(slot).0.is_nan() {
            search.around(slot, &event, |other, squared| {
                let candidate = (squared.sqrt(), slot_point[other] as i32 - event.start as i32);
                if rank(other) > rank(slot) && candidate < closest {
                    closest = candidate;
                }
            });
        }
        (delta[point], nearest[point]) = closest;
    }
}

fn classify(
    _points: u32,
    offsets: &[u32],
    _events: u32,
    rho: &[f32],
    delta: &[f32],
    nearest: &[i32],
    scale: &[f32],
    has_scale: u32,
    rhoc: f32,
    seed_delta: f32,
    outlier_delta: f32,
    is_seed: &mut [u32],
    leader: &mut [u32],
    out_rho: &mut [f32],
    out_delta: &mut [f32],
    out_nearest: &mut [i32],
) {
    is_seed.fill(0);
    out_rho.copy_from_slice(rho);
    out_delta.copy_from_slice(delta);
    out_nearest.copy_from_slice(nearest);
    for (point, _, event) in rows(offsets) {
        let rhoc = if has_scale == 0 { rhoc } else { rhoc * scale[point] };
        let is_dense = rho[point] >= rhoc;
        let (seed, outlier) =
            (is_dense && delta[point] > seed_delta, !is_dense && delta[point] > outlier_delta);
        is_seed[point] = seed.into();
        leader[point] =
            if seed || outlier { point } else { event.start + nearest[point] as usize } as u32;
    }
}

fn walk_up(leader: &[u32], mut point: usize) -> usize {
    for _ in 0..STEPS_PER_PASS {
        if leader[point] as usize == point {
            break;
        }
        point = leader[point] as usize;
    }
    point
}

fn shorten_chains(offsets: &[u32], events: u32, leader: &[u32], further_leader: &mut [u32]) {
    for (point, further) in
        further_leader[..offsets[events as usize] as usize].iter_mut().enumerate()
    {
        *further = walk_up(leader, point) as u32;
    }
}

fn label(
    offsets: &[u32],
    _events: u32,
    leader: &[u32],
    seeds_before: &[u32],
    seed: &mut [u8],
    cluster: &mut [i32],
) {
    let is_seed = |point: usize| seeds_before[point + 1] > seeds_before[point];
    for (point, _, event) in rows(offsets) {
        let root = walk_up(leader, point);
        let number = (seeds_before[root] - seeds_before[event.start]) as i32;
        seed[point] = is_seed(point).into();
        cluster[point] = if is_seed(root) { number } else { NO_CLUSTER };
    }
}
