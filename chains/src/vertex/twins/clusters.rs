//! Turns the trees of linked tracks into numbered clusters.

use bytemuck::{cast_slice, cast_slice_mut};

use super::neighbours::{count_neighbours, find_windows, link, root};
use super::sort::{entry_of, sort_in_runs};
use super::{events, store_counts};
use crate::vertex::NO_VERTEX;

pub fn find_shortcuts(track_offsets: &[u32], events: u32, parent: &[u32], shortcut: &mut [u32]) {
    shortcut.copy_from_slice(parent);
    for track in 0..track_offsets[events as usize] {
        shortcut[track as usize] = root(shortcut, track);
    }
}

/// Each root with enough neighbours starts a cluster, in the order of the rows. Lists each event's
/// tracks by cluster and then by row, and fills the rest with -1.
pub fn list_clusters(
    track_offsets: &[u32],
    spare: &mut [u32],
    min_tracks: i32,
    density: &[i32],
    parent: &mut [u32],
    label: &mut [i32],
    spread_first: &mut [u32],
    spread_size: &mut [u32],
    counts: &mut [u32],
) {
    let (shortcut, members) = (spare.to_vec(), cast_slice_mut::<_, i32>(spare));
    label.fill(NO_VERTEX);
    members.fill(-1);
    let mut each = Vec::new();
    for tracks in events(track_offsets) {
        let mut lists = Vec::new();
        for track in tracks.clone() {
            if parent[track] as usize == track && density[track] >= min_tracks {
                label[track] = lists.len() as i32;
                lists.push(Vec::new());
            }
        }
        for (row, track) in (0..).zip(tracks.clone()) {
            label[track] = label[shortcut[track] as usize];
            if label[track] != NO_VERTEX {
                lists[label[track] as usize].push(row);
            }
        }
        each.push(lists.len() as u32);
        let mut listed = 0;
        for (spread, list) in tracks.clone().zip(lists) {
            (spread_first[spread], spread_size[spread]) = (listed as u32, list.len() as u32);
            members[tracks.start + listed..][..list.len()].copy_from_slice(&list);
            listed += list.len();
        }
    }
    store_counts(&each, counts);
}

#[rustfmt::skip]
pub fn sort_members(
    track_offsets: &[u32], _events: u32, rough_members: &[u32], _label: &[i32],
    vertex_offsets: &[u32], first: &[u32], size: &[u32], members: &mut [i32],
) {
    members.copy_from_slice(cast_slice(rough_members));
    for (tracks, clusters) in events(track_offsets).zip(events(vertex_offsets)) {
        for cluster in clusters {
            members[tracks.start + first[cluster] as usize..][..size[cluster] as usize].sort_unstable();
        }
    }
}

/// All steps.
#[rustfmt::skip]
pub fn cluster(
    slot_track: &mut [u32], measurements: &mut [f32], windows: &mut [u32], slot_density: &mut [i32],
    algorithm: u32, eps: f32, chi2max: f32, max_variance: f32, min_tracks: i32,
    track_offsets: &[u32], selected: &[u8], z: &[f32], variance: &[f32],
    density: &mut [i32], parent: &mut [u32], label: &mut [i32], members: &mut [i32],
    spread_first: &mut [u32], spread_size: &mut [u32], counts: &mut [u32],
) {
    let (events, mut keys) = (track_offsets.len() as u32 - 1, vec![0; slot_track.len()]);
    sort_in_runs(track_offsets, usize::MAX, |track| entry_of(track, z, Some(selected)), &mut keys, slot_track);
    find_windows(track_offsets, events, &keys, slot_track, variance, eps, measurements, windows);
    count_neighbours(slot_track, measurements, windows, slot_density, algorithm, eps, chi2max, max_variance, min_tracks, track_offsets, events, density, parent);
    link(slot_track, measurements, windows, slot_density, algorithm, eps, chi2max, max_variance, min_tracks, track_offsets, events, parent);
    find_shortcuts(track_offsets, events, parent, slot_track);
    list_clusters(track_offsets, slot_track, min_tracks, density, parent, label, spread_first, spread_size, counts);
    // The lists of this twin ascend already.
    members.copy_from_slice(cast_slice(slot_track));
}
