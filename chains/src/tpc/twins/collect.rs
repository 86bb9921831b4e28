//! Gathering the clusters of each ladder into a track.

use std::cmp::Reverse;

use super::electrode::NEAR_ELECTRODE;
use super::parts::Parts;
use super::resolve::end_of;
use crate::records::{Reader, Shape, Writer};
use crate::tpc::detector::Detector;
use crate::tpc::helix::State;
use crate::tpc::tables::*;

const MAX_PARTS: usize = 400;
pub const MAX_CLUSTERS: i32 = 1000;
/// The fewest clusters that can still be joined across the central electrode.
const MIN_HALF: i32 = 10;
/// For a transverse momentum of 0.6 GeV.
const Q_WITHOUT_FIELD: f32 = 1.666_666_6;

pub fn adopt(shape: u64, parts: &[u32], refits: &[u32], children: &mut [u32]) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let parts = Parts::new(shape, parts, refits, event);
        let first_row = |part| parts.refit(part).first_row;
        for (child, Part { parent, .. }) in
            parts.rows.iter().filter(|(_, part)| part.parent != NONE)
        {
            let slot = &mut children[2 * parts.rows.in_batch(parent)
                + usize::from(first_row(child) > first_row(parent))];
            *slot = (*slot).min(child as u32);
        }
    }
}

struct Event<'a> {
    parts: Parts<'a>,
    joins: Reader<'a, Joins>,
    children: &'a [u32],
}

impl Event<'_> {
    /// The first of those with the most clusters.
    fn longest(&self, walked: &[(i32, i32)]) -> i32 {
        let parts = walked.iter().map(|(part, _)| *part);
        parts.min_by_key(|&part| Reverse(self.parts.get(part).size)).unwrap_or(NONE)
    }

    /// The parts of the ladder that starts at `bottom`, as far as the limits allow, each with the
    /// number of legs between it and the primary one.
    fn walk(&self, bottom: i32) -> Vec<(i32, i32)> {
        let distance = |head| {
            let [low, high] = self.parts.z_extent(head, |part| self.joins.get(part).next);
            low.abs().min(high.abs())
        };
        let top = end_of(bottom, |head| self.joins.get(head).next_leg);
        let is_upward = distance(bottom) <= distance(top);
        let follow = |first, step: fn(Joins) -> i32| {
            std::iter::successors(Some(first), move |&part| {
                Some(step(self.joins.get(part))).filter(|&next| next != NONE)
            })
        };
        let heads = if is_upward {
            follow(bottom, |joins| joins.next_leg)
        } else {
            follow(top, |joins| joins.previous_leg)
        };
        let family = |part| {
            let children = &self.children[2 * self.parts.rows.in_batch(part)..][..2];
            [part, children[0] as i32, children[1] as i32]
                .into_iter()
                .filter(|&member| member != NONE)
        };
        let all = heads.zip(0..).flat_map(|(head, leg)| {
            follow(head, |joins| joins.next).flat_map(family).map(move |part| (part, leg))
        });
        let mut clusters = 0;
        let fits = |&(part, _): &(i32, i32)| {
            clusters += self.parts.get(part).size;
            clusters <= MAX_CLUSTERS
        };
        all.take(MAX_PARTS).take_while(fits).collect()
    }
}

pub fn count_clusters(
    shape: u64,
    tpc: &[u32],
    parts: &[u32],
    refits: &[u32],
    joins: &[u32],
    children: &[u32],
    is_track: &mut [u32],
    raw_size: &mut [u32],
) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for number in 0..shape.events {
        let event = Event {
            parts: Parts::new(shape, parts, refits, number),
            joins: shape.of(joins, number),
            children,
        };
        for (index, joins) in event.joins.iter() {
            let is_start = event.parts.get(index).parent == NONE
                && joins.previous == NONE
                && joins.previous_leg == NONE;
            let walked = if is_start { event.walk(index) } else { Vec::new() };
            let size: i32 = walked.iter().map(|&(part, _)| event.parts.get(part).size).sum();
            let may_cross = walked
                .iter()
                .map(|&(part, _)| event.parts.refit(part))
                .any(|refit| refit.low_z.abs().min(refit.high_z.abs()) <= NEAR_ELECTRODE);
            let needed =
                || tpc.min_length(event.parts.refit(event.longest(&walked)).estimate.state.q);
            let is_kept = size >= MIN_HALF && (may_cross && tpc.is_extended() || size >= needed());
            let at = event.parts.rows.in_batch(index);
            (is_track[at], raw_size[at]) = (is_kept.into(), if is_kept { size as u32 } else { 0 });
        }
    }
}

/// The state of a part, moved to a row if it gets there. Under the extended rules it takes the
/// curvature of the `longest` part of a track with one leg.
pub fn start_state(tpc: &Detector, refit: &Refit, row: i32, longest: &Refit, legs: i32) -> State {
    let state = refit.estimate.state.moved(tpc, tpc.row_x(row)).unwrap_or(refit.estimate.state);
    let q = if tpc.is_extended() && legs == 1 { longest.estimate.state.q } else { state.q };
    State { q: if tpc.b == 0.0 { Q_WITHOUT_FIELD } else { q }, ..state }
}

pub fn order_clusters(
    shape: u64,
    tpc: &[u32],
    parts: &[u32],
    refits: &[u32],
    joins: &[u32],
    children: &[u32],
    listed: &[u32],
    cluster_offsets: &[u32],
    row: &[u8],
    tracks_before: &[u32],
    raw_before: &[u32],
    raw: &mut [u64],
    raw_first: &mut [u32],
    size: &mut [u32],
    tracks: &mut [u32],
) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for number in 0..shape.events {
        let event = Event {
            parts: Parts::new(shape, parts, refits, number),
            joins: shape.of(joins, number),
            children,
        };
        let (listed, mut tracks): (Reader<SegmentCluster>, Writer<Candidate>) =
            (shape.of(listed, number), shape.of(&mut *tracks, number));
        let row_of = |cluster| i32::from(row[cluster_offsets[number] as usize + cluster as usize]);
        let starts = event.parts.rows.indices().filter(|&part| {
            tracks_before[event.parts.rows.in_batch(part) + 1]
                > tracks_before[event.parts.rows.in_batch(part)]
        });
        for (track, start) in (0..).zip(starts) {
            let (walked, mut all) = (event.walk(start), Vec::new());
            for &(part, away) in &walked {
                let first = event.parts.refit(part).first;
                all.extend(
                    (first..first + event.parts.get(part).size)
                        .map(|at| (away, listed.get(at).cluster, part)),
                );
            }
            let order = |&(away, cluster, _): &(i32, i32, i32)| {
                (
                    Reverse(away),
                    if away % 2 == 0 { -row_of(cluster) } else { row_of(cluster) },
                    Reverse(cluster),
                )
            };
            // Of parts that share an end cluster, the one that was walked first owns it.
            all.sort_by_key(order);
            all.dedup_by_key(|entry| order(entry));
            let (first_part, last_part, legs) = (all[0].2, all[all.len() - 1].2, all[0].0 + 1);
            let longest_part = event.longest(&walked);
            let state = start_state(
                tpc,
                &event.parts.refit(first_part),
                row_of(all[0].1),
                &event.parts.refit(longest_part),
                legs,
            );
            all.dedup_by_key(|(_, cluster, _)| *cluster);

            let (at, first) =
                (tracks.in_batch(track), raw_before[event.parts.rows.in_batch(start)]);
            for (slot, (away, cluster, _)) in raw[first as usize..].iter_mut().zip(&all) {
                *slot = ((legs - 1 - away) as u64) << 32 | *cluster as u64;
            }
            (raw_first[at], size[at]) = (first, all.len() as u32);
            let sector = event.parts.get(first_part).sector;
            tracks.set(
                track,
                Candidate {
                    first: 0,
                    size: all.len() as i32,
                    legs,
                    crosses: 0,
                    first_part,
                    last_part,
                    longest_part,
                    sector,
                    state,
                },
            );
        }
    }
}

pub fn list_clusters(
    shape: u64,
    raw: &[u64],
    raw_first: &[u32],
    entries_before: &[u32],
    tracks: &mut [u32],
    entries: &mut [u32],
) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let (mut tracks, mut entries): (Writer<Candidate>, Writer<Entry>) =
            (shape.of(&mut *tracks, event), shape.of(&mut *entries, event));
        for track in tracks.indices() {
            let at = tracks.in_batch(track);
            let first = entries_before[at] as i32 - entries.rows.start as i32;
            for (entry, packed) in
                (first..first + tracks.get(track).size).zip(&raw[raw_first[at] as usize..])
            {
                entries.set(entry, Entry { cluster: *packed as i32, leg: (packed >> 32) as i32 });
            }
            tracks.update(track, |track| track.first = first);
        }
    }
}
