//! The twins of the kernels in `kernels-cl/vertex`: sequential Rust functions that compute the same
//! results. The goldens are made with them. Each takes the same parameters as its kernel, in the
//! same order.

// A negated comparison differs from its opposite for NaN, and the original's choice is kept.
#![allow(clippy::neg_cmp_op_on_partial_ord)]

mod clusters;
mod neighbours;
mod ranks;
mod sort;
mod vertices;

use coincide_core::twin::Twin;

pub use self::sort::{FIRST_RUN, MERGED_RUNS};
use crate::events::events;
use crate::scan::scan_counts;

const MIN_HITS: i32 = 4;
const LOOSE_QUALITY: i32 = 2;

pub fn all() -> Vec<Twin> {
    vec![
        Twin::new("vertex_select", select),
        Twin::new("vertex_sort_runs", sort::sort_runs),
        Twin::new("vertex_merge_runs", sort::merge_runs),
        Twin::new("vertex_find_windows", neighbours::find_windows),
        Twin::new("vertex_count_neighbours", neighbours::count_neighbours),
        Twin::new("vertex_link", neighbours::link),
        Twin::new("vertex_find_shortcuts", clusters::find_shortcuts),
        Twin::new("vertex_list_clusters", clusters::list_clusters),
        Twin::new("vertex_sort_members", clusters::sort_members),
        Twin::new("vertex_cluster", clusters::cluster),
        Twin::new("vertex_pack_lists", pack_lists),
        Twin::new("vertex_fit", vertices::fit),
        Twin::new("vertex_fit_large", vertices::fit_large),
        Twin::new("vertex_find_sides", vertices::find_sides),
        Twin::new("vertex_split", vertices::split),
        Twin::new("vertex_sum", ranks::sum),
        Twin::new("vertex_rank", ranks::rank),
        Twin::new("vertex_sum_and_rank", ranks::sum_and_rank),
    ]
}

pub fn is_selected(
    [z, ez, pt]: [f32; 3],
    hits: Option<i32>,
    quality: Option<i32>,
    pt_min: f32,
) -> bool {
    [z, ez, pt].iter().all(|value| value.is_finite())
        && ez > 0.0
        && pt >= pt_min
        && hits.is_none_or(|hits| hits >= MIN_HITS)
        && quality.is_none_or(|quality| quality >= LOOSE_QUALITY)
}

fn select(
    track_offsets: &[u32],
    events: u32,
    z: &[f32],
    ez: &[f32],
    pt: &[f32],
    hits: &[i32],
    has_hits: u32,
    quality: &[i32],
    has_quality: u32,
    pt_min: f32,
    selected: &mut [u8],
    variance: &mut [f32],
    pt2: &mut [f32],
) {
    for track in 0..track_offsets[events as usize] as usize {
        let (z, ez, pt) = (z[track], ez[track], pt[track]);
        let (hits, quality) =
            ((has_hits != 0).then(|| hits[track]), (has_quality != 0).then(|| quality[track]));
        let keep = is_selected([z, ez, pt], hits, quality, pt_min);
        (selected[track], variance[track], pt2[track]) =
            if keep { (1, ez * ez, pt * pt) } else { (0, 0.0, 0.0) };
    }
}

/// Stores a count for each event, or for an event that is alone its offsets.
fn store_counts(each: &[u32], counts: &mut [u32]) {
    match *each {
        [only] => counts.copy_from_slice(&[0, only]),
        _ => counts.copy_from_slice(each),
    }
}

/// Moves each event's lists from its first track to its first vertex.
fn pack_lists(
    track_offsets: &[u32],
    counts: &[u32],
    _earlier: &[u32],
    _are_scanned: u32,
    spread_first: &[u32],
    spread_size: &[u32],
    vertex_offsets: &mut [u32],
    first: &mut [u32],
    size: &mut [u32],
) {
    scan_counts(counts, counts.len() as u32, vertex_offsets);
    for (tracks, vertices) in events(track_offsets).zip(events(vertex_offsets)) {
        for (spread, vertex) in tracks.zip(vertices) {
            (first[vertex], size[vertex]) = (spread_first[spread], spread_size[spread]);
        }
    }
}
