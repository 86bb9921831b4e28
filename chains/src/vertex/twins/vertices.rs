//! Fitting and splitting vertices. Every sum runs over ascending rows, from zero.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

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

#[rustfmt::skip]
pub fn fit_large(
    track_offsets: &[u32], vertex_offsets: &[u32], members: &[i32], first: &[u32], size: &[u32], label: &[i32],
    _events: u32, z: &[f32], variance: &[f32], cut: f32, new_label: &mut [i32],
    vertex_z: &mut [f32], weight: &mut [f32], chi2: &mut [f32], ndof: &mut [i32],
) {
    fit(track_offsets, vertex_offsets, members, first, size, label, &[], z, variance, cut, new_label, vertex_z, weight, chi2, ndof);
}

/// The means of a vertex's two sides, as offsets from it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sides {
    lower: f32,
    upper: f32,
    /// [`NO_VERTEX`] unless it splits.
    upper_vertex: i32,
}

impl Sides {
    const NONE: Self = Self { lower: 0.0, upper: 0.0, upper_vertex: NO_VERTEX };

    fn is_upper(self, offset: f32) -> bool {
        !((offset - self.lower).abs() < (offset - self.upper).abs())
    }
}

/// Two-means over the `(offset, variance)` pairs of the vertex `number`.
fn two_sides(points: &[(f32, f32)], number: i32) -> Sides {
    let mut is_upper: Vec<bool> = points.iter().map(|(offset, _)| !(*offset < 0.0)).collect();
    let (mut sides, mut weights) = (Sides::NONE, [0.0; 2]);
    for _ in 0..SPLIT_MAX_ROUNDS {
        [(sides.lower, weights[0]), (sides.upper, weights[1])] = [false, true].map(|side| {
            let on_side = points.iter().zip(&is_upper).filter(|(_, is_upper)| **is_upper == side);
            weighted_mean(on_side.map(|(point, _)| *point))
        });
        let now = points.iter().map(|(offset, _)| sides.is_upper(*offset)).collect();
        if std::mem::replace(&mut is_upper, now) == is_upper {
            break;
        }
    }
    let gap = sides.lower - sides.upper;
    let separation = gap * gap / (1.0 / weights[0] + 1.0 / weights[1]);
    let is_one = weights.contains(&0.0) || separation < SPLIT_MIN_SEPARATION;
    Sides { upper_vertex: if is_one { NO_VERTEX } else { number }, ..sides }
}

#[rustfmt::skip]
pub fn find_sides(
    track_offsets: &[u32], vertex_offsets: &[u32], members: &[i32], first: &[u32], size: &[u32], label: &[i32],
    _events: u32, z: &[f32], variance: &[f32], vertex_z: &[f32], chi2: &[f32], ndof: &[i32], sides: &mut [u32],
) {
    let assignment = Assignment { track_offsets, vertex_offsets, members, first, size, label };
    assignment.for_each_vertex(|Vertex { row, number, tracks, .. }| {
        let fits = chi2[row] < SPLIT_MIN_CHI2_PER_NDOF * ndof[row] as f32;
        let points = tracks.iter().map(|&track| (z[track] - vertex_z[row], variance[track]));
        cast_slice_mut(sides)[row] = match SPLIT_NDOF.contains(&ndof[row]) && !fits {
            true => two_sides(&Vec::from_iter(points), number),
            false => Sides::NONE,
        };
    });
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
    sides: &mut [u32],
    has_sides: u32,
    new_label: &mut [i32],
    spread_first: &mut [u32],
    spread_size: &mut [u32],
    counts: &mut [u32],
) {
    if has_sides == 0 {
        #[rustfmt::skip]
        find_sides(track_offsets, vertex_offsets, members, first, size, label, 0, z, variance, vertex_z, chi2, ndof, sides);
    }
    new_label.copy_from_slice(label);
    let mut next_number: Vec<u32> = events(vertex_offsets).map(|rows| rows.len() as u32).collect();
    let assignment = Assignment { track_offsets, vertex_offsets, members, first, size, label };
    assignment.for_each_vertex(|Vertex { event, row, number, tracks }| {
        let mut inherit_list = |number: u32| {
            let spread = (track_offsets[event] + number) as usize;
            (spread_first[spread], spread_size[spread]) = (first[row], size[row]);
        };
        inherit_list(number as u32);
        let own: Sides = cast_slice(sides)[row];
        if own.upper_vertex != NO_VERTEX {
            inherit_list(next_number[event]);
            for &track in tracks.iter().filter(|&&track| own.is_upper(z[track] - vertex_z[row])) {
                new_label[track] = next_number[event] as i32;
            }
            next_number[event] += 1;
        }
    });
    store_counts(&next_number, counts);
}
