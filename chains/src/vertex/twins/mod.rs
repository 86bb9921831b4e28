//! What each kernel of `kernels-cl/vertex` computes, written sequentially. The goldens come from
//! here. Parameters are the kernels' own, in their order.

// A negated comparison differs from its opposite for NaN, and the original's choice is kept.
#![allow(clippy::neg_cmp_op_on_partial_ord)]

mod clusters;
mod neighbours;
mod vertices;

use coincide_core::twin::Twin;

use crate::events::events;

const MIN_HITS: i32 = 4;
const LOOSE_QUALITY: i32 = 2;

pub fn all() -> Vec<Twin> {
    vec![
        Twin::new("vertex_select", select),
        Twin::new("vertex_find_windows", neighbours::find_windows),
        Twin::new("vertex_count_neighbours", neighbours::count_neighbours),
        Twin::new("vertex_link", neighbours::link),
        Twin::new("vertex_label_tracks", clusters::label_tracks),
        Twin::new("vertex_list_members", clusters::list_members),
        Twin::new("vertex_fit", vertices::fit),
        Twin::new("vertex_find_splits", vertices::find_splits),
        Twin::new("vertex_apply_splits", vertices::apply_splits),
        Twin::new("vertex_sum", vertices::sum),
        Twin::new("vertex_rank", vertices::rank),
    ]
}

fn select(
    tracks: u32,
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
    for track in 0..tracks as usize {
        let (z, ez, pt) = (z[track], ez[track], pt[track]);
        let keep = [z, ez, pt].iter().all(|value| value.is_finite())
            && ez > 0.0
            && pt >= pt_min
            && (has_hits == 0 || hits[track] >= MIN_HITS)
            && (has_quality == 0 || quality[track] >= LOOSE_QUALITY);
        (selected[track], variance[track], pt2[track]) =
            if keep { (1, ez * ez, pt * pt) } else { (0, 0.0, 0.0) };
    }
}
