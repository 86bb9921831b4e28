//! From trees of tracks to numbered clusters.

use super::events;
use super::neighbours::root;
use crate::vertex::NO_VERTEX;

/// Each root with enough neighbours starts a cluster, in the order of the rows.
pub fn label_tracks(
    track_offsets: &[u32],
    parent: &[u32],
    density: &[i32],
    min_tracks: i32,
    shortcut: &mut [u32],
    label: &mut [i32],
    cluster_counts: &mut [u32],
) {
    shortcut.copy_from_slice(parent);
    label.fill(NO_VERTEX);
    for (tracks, count) in events(track_offsets).zip(cluster_counts) {
        *count = 0;
        for track in tracks.clone() {
            if parent[track] as usize == track && density[track] >= min_tracks {
                label[track] = *count as i32;
                *count += 1;
            }
        }
        for track in tracks {
            label[track] = label[root(shortcut, track as u32) as usize];
        }
    }
}

/// Lists each event's tracks by cluster and then by row, and fills the rest with -1.
pub fn list_members(
    track_offsets: &[u32],
    cluster_offsets: &[u32],
    label: &[i32],
    _rough_place: &mut [u32],
    _rough_members: &mut [u32],
    members: &mut [i32],
    first: &mut [u32],
    size: &mut [u32],
) {
    members.fill(-1);
    for (tracks, clusters) in events(track_offsets).zip(events(cluster_offsets)) {
        let mut lists = vec![Vec::new(); clusters.len()];
        for (row, &label) in label[tracks.clone()].iter().enumerate() {
            if label != NO_VERTEX {
                lists[label as usize].push(row as i32);
            }
        }
        let mut listed = 0;
        for (cluster, list) in clusters.zip(lists) {
            (first[cluster], size[cluster]) = (listed as u32, list.len() as u32);
            members[tracks.start + listed..][..list.len()].copy_from_slice(&list);
            listed += list.len();
        }
    }
}
