//! Fitting and splitting vertices. Every sum runs over ascending rows, from zero.

use std::ops::Range;

use super::{events, store_counts};
use crate::vertex::NO_VERTEX;

const SPLIT_NDOF: Range<i32> = 4..512;
const SPLIT_MIN_CHI2_PER_NDOF: f32 = 9.0;
const SPLIT_MIN_SEPARATION: f32 = 4.0;
const SPLIT_MAX_ROUNDS: usize = 20;

/// Which tracks belong to which vertex.
pub struct Assignment<'a> {
    pub track_offsets: &'a [u32],
    pub vertex_offsets: &'a [u32],
    pub members: &'a [i32],
    pub first: &'a [u32],
    pub size: &'a [u32],
    pub label: &'a [i32],
}

pub struct Vertex<'a> {
    pub event: usize,
    /// Its row in the batch.
    pub row: usize,
    /// Its number in the event.
    number: i32,
    /// Its tracks' rows in the batch, ascending.
    pub tracks: &'a [usize],
}

impl Assignment<'_> {
    pub fn for_each_vertex(&self, mut visit: impl FnMut(Vertex<'_>)) {
        let mut tracks = Vec::new();
        for (event, vertices) in events(self.vertex_offsets).enumerate() {
            let start = self.track_offsets[event] as usize;
            for (number, row) in (0..).zip(vertices) {
                let list =
                    &self.members[start + self.first[row] as usize..][..self.size[row] as usize];
                let listed = list.iter().map(|&member| start + member as usize);
                tracks.clear();
                tracks.extend(listed.filter(|&track| self.label[track] == number));
                visit(Vertex { event, row, number, tracks: &tracks });
            }
        }
    }
}

/// The weighted mean of `(position, variance)` pairs, and the sum of their weights.
fn weighted_mean(points: impl Iterator<Item = (f32, f32)>) -> (f32, f32) {
    let (mut moment, mut total) = (0.0, 0.0);
    for (position, variance) in points {
        let weight = 1.0 / variance;
        moment += position * weight;
        total += weight;
    }
    (moment / total, total)
}

pub fn fit(
    track_offsets: &[u32],
    vertex_offsets: &[u32],
    members: &[i32],
    first: &[u32],
    size: &[u32],
    label: &[i32],
    _terms: &[u32],
    z: &[f32],
    variance: &[f32],
    cut: f32,
    new_label: &mut [i32],
    vertex_z: &mut [f32],
    weight: &mut [f32],
    chi2: &mut [f32],
    ndof: &mut [i32],
) {
    new_label.copy_from_slice(label);
    let assignment = Assignment { track_offsets, vertex_offsets, members, first, size, label };
    assignment.for_each_vertex(|Vertex { row, tracks, .. }| {
        (vertex_z[row], weight[row]) = weighted_mean(tracks.iter().map(|&t| (z[t], variance[t])));
        (chi2[row], ndof[row]) = (0.0, -1);
        for &track in tracks {
            let residual = vertex_z[row] - z[track];
            let track_chi2 = residual * (residual / variance[track]);
            if track_chi2 > cut {
                new_label[track] = NO_VERTEX;
            } else {
                chi2[row] += track_chi2;
                ndof[row] += 1;
            }
        }
        if ndof[row] > 0 {
            weight[row] *= ndof[row] as f32 / chi2[row];
        }
    });
}

/// Two-means over `(offset from the vertex, variance)` pairs. Says which are on the upper side,
/// if the sides are distinct.
fn two_sides(points: &[(f32, f32)]) -> Option<Vec<bool>> {
    let mut upper: Vec<bool> = points.iter().map(|(offset, _)| !(*offset < 0.0)).collect();
    let mut sides = [(0.0, 0.0); 2];
    for _ in 0..SPLIT_MAX_ROUNDS {
        sides = [false, true].map(|side| {
            let on_side = points.iter().zip(&upper).filter(|(_, upper)| **upper == side);
            weighted_mean(on_side.map(|(point, _)| *point))
        });
        let [(low, _), (high, _)] = sides;
        let is_upper = |(offset, _): &(f32, f32)| !((offset - low).abs() < (offset - high).abs());
        let before = std::mem::replace(&mut upper, points.iter().map(is_upper).collect());
        if upper == before {
            break;
        }
    }
    let [(low, low_weight), (high, high_weight)] = sides;
    let separation = (low - high) * (low - high) / (1.0 / low_weight + 1.0 / high_weight);
    let is_one = low_weight == 0.0 || high_weight == 0.0 || separation < SPLIT_MIN_SEPARATION;
    (!is_one).then_some(upper)
}

/// The upper side of each vertex that splits takes the next free number of its event.
pub fn split(
    track_offsets: &[u32],
    vertex_offsets: &[u32],
    members: &[i32],
    first: &[u32],
    size: &[u32],
    label: &[i32],
    _terms: &[u32],
    z: &[f32],
    variance: &[f32],
    vertex_z: &[f32],
    chi2: &[f32],
    ndof: &[i32],
    _sides: &[u32],
    new_label: &mut [i32],
    spread_first: &mut [u32],
    spread_size: &mut [u32],
    counts: &mut [u32],
) {
    new_label.copy_from_slice(label);
    let mut next_number: Vec<u32> = events(vertex_offsets).map(|rows| rows.len() as u32).collect();
    let assignment = Assignment { track_offsets, vertex_offsets, members, first, size, label };
    assignment.for_each_vertex(|Vertex { event, row, number, tracks }| {
        let mut inherit_list = |number: u32| {
            let spread = (track_offsets[event] + number) as usize;
            (spread_first[spread], spread_size[spread]) = (first[row], size[row]);
        };
        inherit_list(number as u32);
        if !SPLIT_NDOF.contains(&ndof[row])
            || chi2[row] < SPLIT_MIN_CHI2_PER_NDOF * ndof[row] as f32
        {
            return;
        }
        let points: Vec<_> = tracks.iter().map(|&t| (z[t] - vertex_z[row], variance[t])).collect();
        if let Some(sides) = two_sides(&points) {
            inherit_list(next_number[event]);
            for (&track, _) in tracks.iter().zip(sides).filter(|(_, is_upper)| *is_upper) {
                new_label[track] = next_number[event] as i32;
            }
            next_number[event] += 1;
        }
    });
    store_counts(&next_number, counts);
}
