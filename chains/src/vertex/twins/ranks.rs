//! Dropping the vertices without tracks, and ranking the rest.

use super::events;
use super::vertices::{Assignment, Vertex};
use crate::scan::scan_counts;
use crate::vertex::NO_VERTEX;

/// Sums pt squared over ascending rows, and closes up the numbers of the vertices that have tracks.
pub fn sum(
    track_offsets: &[u32],
    vertex_offsets: &[u32],
    members: &[i32],
    first: &[u32],
    size: &[u32],
    label: &[i32],
    _terms: &[u32],
    pt2: &[f32],
    ndof: &[i32],
    ptv2: &mut [f32],
    new_number: &mut [i32],
    out_label: &mut [i32],
    counts: &mut [u32],
) {
    out_label.fill(NO_VERTEX);
    counts.fill(0);
    let assignment = Assignment { track_offsets, vertex_offsets, members, first, size, label };
    assignment.for_each_vertex(|Vertex { event, row, tracks, .. }| {
        (ptv2[row], new_number[row]) = (f32::NAN, NO_VERTEX);
        if ndof[row] >= 0 {
            ptv2[row] = tracks.iter().fold(0.0, |sum, &track| sum + pt2[track]);
            new_number[row] = counts[event] as i32;
            tracks.iter().for_each(|&track| out_label[track] = new_number[row]);
            counts[event] += 1;
        }
    });
}

/// Ranks by ascending ptv2, and then by number.
pub fn rank(
    vertex_offsets: &[u32],
    counts: &[u32],
    _earlier: &[u32],
    _are_scanned: u32,
    _order: &[u32],
    _has_order: u32,
    out_offsets: &mut [u32],
    ndof: &[i32],
    ptv2: &[f32],
    new_number: &[i32],
    z: &[f32],
    weight: &[f32],
    chi2: &[f32],
    out_z: &mut [f32],
    out_weight: &mut [f32],
    out_chi2: &mut [f32],
    out_ndof: &mut [i32],
    out_ptv2: &mut [f32],
    out_rank: &mut [i32],
) {
    scan_counts(counts, counts.len() as u32, out_offsets);
    for (vertices, out_rows) in events(vertex_offsets).zip(events(out_offsets)) {
        let kept = vertices.filter(|&row| new_number[row] != NO_VERTEX);
        for (row, out) in kept.zip(out_rows.clone()) {
            (out_z[out], out_weight[out], out_chi2[out]) = (z[row], weight[row], chi2[row]);
            (out_ndof[out], out_ptv2[out]) = (ndof[row], ptv2[row]);
        }
        let mut ascending: Vec<usize> = out_rows.collect();
        ascending.sort_by(|&a, &b| out_ptv2[a].total_cmp(&out_ptv2[b]));
        for (rank, out) in (0..).zip(ascending) {
            out_rank[out] = rank;
        }
    }
}

/// Both, for an event that is alone.
#[rustfmt::skip]
pub fn sum_and_rank(
    track_offsets: &[u32], vertex_offsets: &[u32], members: &[i32], first: &[u32], size: &[u32], label: &[i32],
    terms: &[u32], pt2: &[f32], ndof: &[i32], ptv2: &mut [f32], new_number: &mut [i32],
    out_label: &mut [i32], out_offsets: &mut [u32], z: &[f32], weight: &[f32], chi2: &[f32],
    out_z: &mut [f32], out_weight: &mut [f32], out_chi2: &mut [f32], out_ndof: &mut [i32], out_ptv2: &mut [f32],
    out_rank: &mut [i32],
) {
    let mut count = [0];
    sum(track_offsets, vertex_offsets, members, first, size, label, terms, pt2, ndof, ptv2, new_number, out_label, &mut count);
    rank(vertex_offsets, &count, &[], 0, &[], 0, out_offsets, ndof, ptv2, new_number, z, weight, chi2, out_z, out_weight, out_chi2, out_ndof, out_ptv2, out_rank);
}
