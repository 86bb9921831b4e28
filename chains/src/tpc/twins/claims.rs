//! Ranking the tracks, and settling which one each cluster belongs to.

use crate::records::{Reader, Shape, Writer};
use crate::tpc::tables::*;

/// By falling |q| for the ranks, or with the most work first for the fit.
pub fn order_tracks(shape: u64, by_work: u32, tracks: &[u32], bin: &mut [u32], key: &mut [u32]) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let tracks: Reader<Candidate> = shape.of(tracks, event);
        for (index, track) in tracks.iter() {
            let work = track.crosses << 24 | track.legs << 12 | track.size;
            bin[tracks.in_batch(index)] = event as u32;
            key[tracks.in_batch(index)] =
                !if by_work == 1 { work as u32 } else { track.state.q.abs().to_bits() };
        }
    }
}

pub fn rank(
    shape: u64,
    tracks: &[u32],
    entries: &[u32],
    order: &[u32],
    ranks: &mut [u32],
    uses: &mut [u32],
) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let (tracks, entries): (Reader<Candidate>, Reader<Entry>) =
            (shape.of(tracks, event), shape.of(entries, event));
        let (mut ranks, mut uses): (Writer<Rank>, Writer<Use>) =
            (shape.of(&mut *ranks, event), shape.of(&mut *uses, event));
        for (rank, &at) in (0..).zip(&order[tracks.rows.clone()]) {
            let index = at as i32 - tracks.rows.start as i32;
            let Candidate { first, size, .. } = tracks.get(index);
            ranks.set(index, Rank { rank });
            for entry in first..first + size {
                uses.update(entries.get(entry).cluster, |used| {
                    *used = Use {
                        tracks: used.tracks + 1,
                        claim: used.claim.max(ATTACHED | USED | rank as u32),
                    };
                });
            }
        }
    }
}

pub fn clear(_clusters: u32, earlier: &[u32], claims: &mut [u32]) {
    for (claim, &earlier) in claims.iter_mut().zip(earlier) {
        *claim = if earlier & USED == 0 { earlier } else { 0 };
    }
}

pub fn claim_again(
    shape: u64,
    tracks: &[u32],
    entries: &[u32],
    ranks: &[u32],
    fits: &[u32],
    verdicts: &[u32],
    track_of_rank: &mut [u32],
    claims: &mut [u32],
) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let (tracks, entries): (Reader<Candidate>, Reader<Entry>) =
            (shape.of(tracks, event), shape.of(entries, event));
        let (ranks, fits): (Reader<Rank>, Reader<Fit>) =
            (shape.of(ranks, event), shape.of(fits, event));
        let (verdicts, mut claims): (Reader<Verdict>, Writer<Claim>) =
            (shape.of(verdicts, event), shape.of(&mut *claims, event));
        for (index, track) in tracks.iter() {
            let (rank, size) = (ranks.get(index).rank, fits.get(index).is_valid * track.size);
            track_of_rank[tracks.in_batch(rank)] = index as u32;
            for entry in track.first..track.first + size {
                let (Entry { cluster, leg }, flags) =
                    (entries.get(entry), verdicts.get(entry).flags);
                let standing = match (flags & REJECTED, flags & NOT_FITTED) {
                    (0, _) => USED,
                    (_, 0) => 0,
                    _ => INCLINED,
                };
                let claim = ATTACHED
                    | standing
                    | if leg == track.legs - 1 { PRIMARY_LEG } else { 0 }
                    | rank as u32;
                claims.update(cluster, |old| old.claim = old.claim.max(claim));
            }
        }
    }
}

pub fn name_owners(shape: u64, track_offsets: &[u32], track_of_rank: &[u32], claims: &mut [u32]) {
    let shape = Shape::new(shape);
    for (event, tracks) in crate::events::events(track_offsets).enumerate() {
        let mut claims: Writer<Claim> = shape.of(&mut *claims, event);
        for cluster in claims.indices() {
            let claim = claims.get(cluster).claim;
            if claim != 0 {
                claims.set(
                    cluster,
                    Claim {
                        claim: claim & !OWNER
                            | track_of_rank[tracks.start + (claim & OWNER) as usize],
                    },
                );
            }
        }
    }
}
