//! Refitting the segments, and listing those that survive.

use crate::bins::NO_BIN;
use crate::records::{Reader, Shape, Writer};
use crate::tpc::detector::{Detector, SECTORS, SHARED};
use crate::tpc::helix::{Covariance, Estimate, Filter, Form, MAX_SINE, State};
use crate::tpc::tables::*;

/// Of s, t and q, before any cluster has measured them.
pub const UNKNOWN_SLOPES: [f32; 3] = [1.0, 10.0, 10.0];
/// A filter omits the last cluster, and needs three.
const MIN_CLUSTERS: usize = 4;

pub fn pack_clusters(
    _clusters: u32,
    sector: &[u8],
    row: &[u8],
    flags: &[u8],
    y: &[f32],
    z: &[f32],
    charge: &[f32],
    tracks: &[u32],
    has_tracks: u32,
    hits: &mut [u32],
) {
    for (at, hit) in bytemuck::cast_slice_mut(hits).iter_mut().enumerate() {
        let flags =
            u32::from(flags[at]) | if has_tracks == 1 && tracks[at] > 1 { SHARED } else { 0 };
        let place = u32::from(row[at]) | u32::from(sector[at]) << 8 | flags << 16;
        *hit = Hit { y: y[at], z: z[at], charge: charge[at], place };
    }
}

/// Filters all but the last of `hits`.
fn filter<'a>(
    tpc: &Detector,
    start: State,
    hits: impl ExactSizeIterator<Item = &'a Hit>,
    form: Form,
) -> Option<Estimate> {
    let (mut filter, count) =
        (Filter::new(Estimate { state: start, c: Covariance::default() }), hits.len());
    for (number, hit) in hits.take(count.saturating_sub(1)).enumerate() {
        filter.step(tpc, tpc.row_x(hit.row()), MAX_SINE, form).then_some(())?;
        let variances = tpc.variances(hit.row(), hit.z, hit.flags(), filter.s0, filter.t0);
        if number == 0 {
            filter.anchor([hit.y, hit.z], variances, UNKNOWN_SLOPES);
        } else {
            filter.update(tpc, [hit.y, hit.z], variances);
        }
    }
    (count >= MIN_CLUSTERS && filter.is_sound()).then(|| filter.estimate())
}

fn refit_one(tpc: &Detector, segment: Segment, hits: &[Hit], refit: &mut Refit) {
    let guessed = |variances| Estimate { state: segment.state, c: Covariance::diagonal(variances) };
    if !segment.state.is_usable() {
        return;
    }
    if segment.parent != NONE {
        (refit.status, refit.estimate) = (EXTRAPOLATED, guessed([1.0, 1.0, 1.0, 1.0, 10.0]));
        return;
    }
    (refit.status, refit.estimate) = match filter(tpc, segment.state, hits.iter(), Form::Full) {
        Some(estimate) => (REFITTED, estimate),
        None => (CRUDE, guessed([1.0, 1.0, 0.01, 0.01, 1.0])),
    };
    if let Some(inner) = filter(tpc, refit.estimate.state, hits.iter().rev(), Form::Projections) {
        (refit.has_inner, refit.inner) = (1, inner);
    }
}

pub fn bin_segments(shape: u64, classes: u32, segments: &[u32], bin: &mut [u32]) {
    let (shape, classes) = (Shape::new(shape), classes as usize);
    for event in 0..shape.events {
        let segments: Reader<Segment> = shape.of(segments, event);
        for (index, segment) in segments.iter() {
            let work = if segment.parent == NONE {
                (segment.size as usize / 3).min(classes - 1)
            } else {
                0
            };
            bin[segments.in_batch(index)] = ((event + 1) * classes - 1 - work) as u32;
        }
    }
}

pub fn refit(
    shape: u64,
    tpc: &[u32],
    segments: &[u32],
    listed: &[u32],
    listed_before: &[u32],
    cluster_offsets: &[u32],
    hits: &[u32],
    _order: &[u32],
    refits: &mut [u32],
) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for event in 0..shape.events {
        let (segments, listed): (Reader<Segment>, Reader<SegmentCluster>) =
            (shape.of(segments, event), shape.of(listed, event));
        let (mut refits, hits): (Writer<Refit>, _) =
            (shape.of(&mut *refits, event), Hit::of_event(hits, cluster_offsets, event));
        for (index, segment) in segments.iter() {
            let first = listed_before[segments.in_batch(index)] as i32 - listed.rows.start as i32;
            let segment_hits: Vec<Hit> =
                (first..first + segment.size).map(|at| hits.at(listed.get(at).cluster)).collect();
            let (inner_z, outer_z) = (segment_hits[0].z, segment_hits[segment_hits.len() - 1].z);
            let (low_z, high_z) =
                if inner_z < outer_z { (inner_z, outer_z) } else { (outer_z, inner_z) };
            let mut refit = Refit {
                status: DROPPED,
                first,
                first_row: segment_hits[0].row(),
                low_z,
                high_z,
                ..Refit::default()
            };
            refit_one(tpc, segment, &segment_hits, &mut refit);
            refits.set(index, refit);
        }
    }
}

pub fn order_parts(shape: u64, segments: &[u32], refits: &[u32], bin: &mut [u32], key: &mut [u32]) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let (segments, refits): (Reader<Segment>, Reader<Refit>) =
            (shape.of(segments, event), shape.of(refits, event));
        for (index, Segment { sector, parent, .. }) in segments.iter() {
            let survives = |index| index == NONE || refits.get(index).status != DROPPED;
            bin[segments.in_batch(index)] =
                if survives(index) && survives(parent) { event as u32 } else { NO_BIN };
            key[segments.in_batch(index)] =
                (sector + if parent == NONE { 0 } else { SECTORS }) as u32;
        }
    }
}

pub fn map_parts(shape: u64, part_offsets: &[u32], order: &[u32], map: &mut [u32]) {
    let shape = Shape::new(shape);
    for (event, parts) in crate::events::events(part_offsets).enumerate() {
        let mut map: Writer<PartOfSegment> = shape.of(&mut *map, event);
        for (part, &segment) in (0..).zip(&order[parts]) {
            map.set(segment as i32 - map.rows.start as i32, PartOfSegment { part });
        }
    }
}

pub fn unpack(
    shape: u64,
    segments: &[u32],
    order: &[u32],
    map: &[u32],
    parts: &mut [u32],
    joins: &mut [u32],
) {
    let shape = Shape::new(shape);
    for event in 0..shape.events {
        let (segments, map): (Reader<Segment>, Reader<PartOfSegment>) =
            (shape.of(segments, event), shape.of(map, event));
        let (mut parts, mut joins): (Writer<Part>, Writer<Joins>) =
            (shape.of(&mut *parts, event), shape.of(&mut *joins, event));
        for part in parts.indices() {
            let segment = order[parts.in_batch(part)] as i32 - segments.rows.start as i32;
            let Segment { sector, size, parent, .. } = segments.get(segment);
            let parent = if parent == NONE { NONE } else { map.get(parent).part };
            parts.set(part, Part { segment, sector, size, parent });
            joins.set(
                part,
                Joins {
                    component: part,
                    previous: NONE,
                    next: NONE,
                    previous_leg: NONE,
                    next_leg: NONE,
                },
            );
        }
    }
}
