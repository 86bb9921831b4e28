//! Selecting the final tracks and their clusters.

use crate::records::{Reader, Shape, Writer};
use crate::tpc::detector::Detector;
use crate::tpc::tables::*;

pub fn keep_clusters(
    shape: u64,
    tracks: &[u32],
    entries: &[u32],
    verdicts: &[u32],
    claims: &[u32],
    is_kept: &mut [u32],
) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let (tracks, entries): (Reader<Candidate>, Reader<Entry>) =
            (shape.of(tracks, event), shape.of(entries, event));
        let (verdicts, claims): (Reader<Verdict>, Reader<Claim>) =
            (shape.of(verdicts, event), shape.of(claims, event));
        for (_, track) in tracks.iter() {
            for entry in track.first..track.first + track.size {
                let Entry { cluster, leg } = entries.get(entry);
                let is_good = verdicts.get(entry).flags == 0 && leg == track.legs - 1;
                is_kept[entries.in_batch(entry)] =
                    (is_good && claims.get(cluster).claim & PRIMARY_LEG != 0).into();
            }
        }
    }
}

pub fn keep_tracks(
    shape: u64,
    tpc: &[u32],
    tracks: &[u32],
    entry_offsets: &[u32],
    fits: &[u32],
    kept_before: &[u32],
    is_track: &mut [u32],
    size: &mut [u32],
) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for (event, entries) in crate::events::events(entry_offsets).enumerate() {
        let (tracks, fits): (Reader<Candidate>, Reader<Fit>) =
            (shape.of(tracks, event), shape.of(fits, event));
        for (index, track) in tracks.iter() {
            let (before, fit) =
                (&kept_before[entries.start + track.first as usize..], fits.get(index));
            let kept = before[track.size as usize] - before[0];
            let is_kept =
                fit.is_valid == 1 && kept as i32 + 2 >= tpc.min_length(fit.result.estimate.state.q);
            (is_track[tracks.in_batch(index)], size[tracks.in_batch(index)]) =
                (is_kept.into(), if is_kept { kept } else { 0 });
        }
    }
}

pub fn write_tracks(
    shape: u64,
    candidates: &[u32],
    entries: &[u32],
    fits: &[u32],
    loopers: &[u32],
    cluster_offsets: &[u32],
    sector: &[u8],
    row: &[u8],
    kept_before: &[u32],
    tracks_before: &[u32],
    _clusters_before: &[u32],
    tracks: &mut [u32],
    clusters: &mut [u32],
) {
    let shape = Shape::new(shape);
    for (event, own_clusters) in crate::events::events(cluster_offsets).enumerate() {
        let (candidates, entries): (Reader<Candidate>, Reader<Entry>) =
            (shape.of(candidates, event), shape.of(entries, event));
        let (fits, loopers): (Reader<Fit>, Reader<Looper>) =
            (shape.of(fits, event), shape.of(loopers, event));
        let (mut tracks, mut clusters): (Writer<Track>, Writer<TrackCluster>) =
            (shape.of(&mut *tracks, event), shape.of(&mut *clusters, event));
        let is_counted = |before: &[u32], at: usize| before[at + 1] > before[at];
        let kept = candidates
            .iter()
            .filter(|(index, _)| is_counted(tracks_before, candidates.in_batch(*index)));
        let mut next = 0;
        for (track, (candidate, Candidate { first: start, size, .. })) in (0..).zip(kept) {
            let first = next;
            for entry in (start..start + size)
                .filter(|&entry| is_counted(kept_before, entries.in_batch(entry)))
            {
                let cluster = entries.get(entry).cluster;
                let at = own_clusters.start + cluster as usize;
                clusters.set(
                    next,
                    TrackCluster { cluster, sector: sector[at].into(), row: row[at].into() },
                );
                next += 1;
            }
            let (is_looper, result) =
                (loopers.get(candidate).is_looper, fits.get(candidate).result);
            tracks.set(track, Track { candidate, first, size: next - first, is_looper, result });
        }
    }
}
