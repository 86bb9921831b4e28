//! The three input tables, and the checks that make it safe for a kernel to use their values as
//! indices.

use coincide_core::Error;
use coincide_core::table::{Column, Element, Schema, Table};
use rayon::prelude::*;

use super::detector::{ROWS, SECTORS, SHARED, side};
use super::helix::State;
use super::tables::{NONE, OWNER, Segment, SegmentCluster};
use crate::records::{Record, from_table, require_columns};

pub const SEGMENTS: &str = "segments";
pub const LISTED: &str = "segment_clusters";
pub const CLUSTERS: &str = "clusters";

/// Far beyond the chamber, and so small that no sum of them overflows.
const MAX_VALUE: f32 = 1e6;

/// How far its error can put a cluster behind the central electrode.
const MAX_OVERSHOOT: f32 = 20.0;

/// Fewer are not worth handing to another thread.
const SEGMENTS_PER_TASK: usize = 1024;

pub fn schema() -> Schema {
    let small = ["sector", "row", "flags"].map(Column::new::<u8>);
    let clusters = small.into_iter().chain(["y", "z", "charge"].map(Column::new::<f32>));
    let related =
        [SegmentCluster::schema(LISTED, "entry"), Schema::new(CLUSTERS, "cluster", clusters)];
    Segment::schema(SEGMENTS, "segment").with_related(related)
}

/// One event's part of a column.
pub fn column<'a, T: Element>(
    table: &'a Table,
    name: &str,
    event: usize,
) -> Result<&'a [T], Error> {
    let missing = || {
        Error::Invalid(format!(
            "table `{}` needs a column `{name}` of {}",
            table.schema().name,
            T::TYPE
        ))
    };
    Ok(&table.column(name).ok_or_else(missing)?[table.event_rows(event)])
}

/// Gives the error of the first event that has one.
pub fn check(input: &Table) -> Result<(), Error> {
    let events = (0..input.events()).into_par_iter();
    events.find_map_first(|event| check_event(input, event).err()).map_or(Ok(()), Err)
}

fn check_event(input: &Table, event: usize) -> Result<(), Error> {
    let (listed, clusters) = (input.find(LISTED)?, input.find(CLUSTERS)?);
    let refuse = |table: &Table, row, problem| Error::BadRow {
        table: table.schema().name.clone(),
        event,
        row,
        problem,
    };
    let [sector, row, flags] =
        ["sector", "row", "flags"].map(|name| column::<u8>(clusters, name, event));
    let [y, z, charge] = ["y", "z", "charge"].map(|name| column::<f32>(clusters, name, event));
    let columns =
        Clusters { sector: sector?, row: row?, flags: flags?, y: y?, z: z?, charge: charge? };
    let check_segments = || {
        let segments: Vec<Segment> = from_table(input, event)?;
        require_columns::<SegmentCluster>(listed)?;
        let (entries, mut used) = (column::<i32>(listed, "cluster", event)?, 0_usize);
        // After a bad size these are wrong, but only the first bad segment counts.
        let starts = Vec::from_iter(segments.iter().map(|segment| {
            let end = used.saturating_add(segment.size as usize).min(entries.len());
            std::mem::replace(&mut used, end)
        }));
        let each = starts.into_par_iter().enumerate().with_min_len(SEGMENTS_PER_TASK);
        let refused = each.find_map_first(|(index, start)| {
            let problem = check_segment(index, &segments, &entries[start..], &columns).err()?;
            Some(refuse(input, index, format!("segment {index} {problem}")))
        });
        let left_over = || {
            refuse(
                listed,
                used,
                format!("no segment has this row, since their sizes add up to {used}"),
            )
        };
        refused.or_else(|| (used < entries.len()).then(left_over)).map_or(Ok(()), Err)
    };
    let (of_clusters, of_segments) = rayon::join(|| columns.check(), check_segments);
    of_clusters.map_err(|bad| refuse(clusters, bad.index, bad.to_string())).and(of_segments)
}

struct Clusters<'a> {
    sector: &'a [u8],
    row: &'a [u8],
    flags: &'a [u8],
    y: &'a [f32],
    z: &'a [f32],
    charge: &'a [f32],
}

/// A cluster with a value that is out of range.
#[derive(Debug, thiserror::Error)]
#[error("cluster {index} has the `{column}` {value}, which must be {rule}")]
struct BadCluster {
    index: usize,
    column: &'static str,
    value: String,
    rule: String,
}

impl Clusters<'_> {
    fn check(&self) -> Result<(), BadCluster> {
        let bad = |index, column, value, rule| Err(BadCluster { index, column, value, rule });
        for (name, values, end) in [
            ("sector", self.sector, SECTORS),
            ("row", self.row, ROWS),
            ("flags", self.flags, SHARED as i32),
        ] {
            if let Some(index) = first_bad(values.iter(), |&value| i32::from(value) >= end) {
                return bad(index, name, values[index].to_string(), format!("below {end}"));
            }
        }
        for (name, values, least) in
            [("y", self.y, -MAX_VALUE), ("z", self.z, -MAX_VALUE), ("charge", self.charge, 1e-6)]
        {
            if let Some(index) =
                first_bad(values.iter(), |&value| !((least <= value) & (value <= MAX_VALUE)))
            {
                return bad(
                    index,
                    name,
                    format!("{:?}", values[index]),
                    format!("from {least:e} to {MAX_VALUE:e}"),
                );
            }
        }
        let is_behind = |(&sector, &z): (&u8, &f32)| {
            (if side(sector.into()) == 0 { z } else { -z }) < -MAX_OVERSHOOT
        };
        match first_bad(self.sector.iter().zip(self.z), is_behind) {
            Some(index) => {
                let rule = format!(
                    "on the side of sector {}, or within {MAX_OVERSHOOT} of it",
                    self.sector[index]
                );
                bad(index, "z", format!("{:?}", self.z[index]), rule)
            }
            None => Ok(()),
        }
    }
}

/// The position of the first of `values` that `is_bad`. Nearly always there is none, and a loop with no early exit
/// shows that faster, because it can use vector instructions.
fn first_bad<T>(
    mut values: impl Iterator<Item = T> + Clone,
    is_bad: impl Fn(T) -> bool,
) -> Option<usize> {
    let has_any = values.clone().fold(false, |has_any, value| has_any | is_bad(value));
    has_any.then(|| values.position(is_bad))?
}

/// What is wrong with a segment. Each message continues the words "segment N".
#[derive(Debug, thiserror::Error)]
enum SegmentError {
    #[error("is past the limit of {} in an event", OWNER + 1)]
    TooMany,
    #[error("is in sector {0}, and the sectors are 0 to {last}", last = SECTORS - 1)]
    NoSuchSector(i32),
    #[error("needs a finite state, whose `s` is a sine")]
    UnusableState,
    #[error("has the parent {parent}, and the event has {segments} segments")]
    NoSuchParent { parent: i32, segments: usize },
    #[error("has the parent {0}, which is not a local segment")]
    ParentNotLocal(i32),
    #[error(
        "has the size {size}, which must be from 1 to the {left} rows that are left of `{LISTED}`"
    )]
    BadSize { size: i32, left: usize },
    #[error("lists cluster {cluster}, and the event has {clusters} clusters")]
    NoSuchCluster { cluster: i32, clusters: usize },
    #[error("is in sector {sector}, and lists cluster {cluster} of sector {cluster_sector}")]
    ClusterInOtherSector { sector: i32, cluster: i32, cluster_sector: u8 },
    #[error("lists cluster {cluster} in row {row} after one in row {before}; its rows must rise")]
    RowsNotRising { cluster: i32, row: u8, before: u8 },
}

/// Checks the segment at `index`, whose entries are at the start of `rest`.
fn check_segment(
    index: usize,
    segments: &[Segment],
    rest: &[i32],
    clusters: &Clusters<'_>,
) -> Result<(), SegmentError> {
    let Segment { sector, parent, size, state } = segments[index];
    if index > OWNER as usize {
        return Err(SegmentError::TooMany);
    }
    if !(0..SECTORS).contains(&sector) {
        return Err(SegmentError::NoSuchSector(sector));
    }
    if !(State { s: 0.0, ..state }.is_usable() && state.s.abs() <= 1.0) {
        return Err(SegmentError::UnusableState);
    }
    match segments.get(parent as usize) {
        None if parent != NONE => {
            return Err(SegmentError::NoSuchParent { parent, segments: segments.len() });
        }
        Some(Segment { parent: 0.., .. }) => return Err(SegmentError::ParentNotLocal(parent)),
        _ => {}
    }
    let left = rest.len();
    let entries = rest.get(..size as usize).filter(|entries| !entries.is_empty());
    let mut previous = None;
    for &cluster in entries.ok_or(SegmentError::BadSize { size, left })? {
        let (Some(&row), Some(&cluster_sector)) =
            (clusters.row.get(cluster as usize), clusters.sector.get(cluster as usize))
        else {
            return Err(SegmentError::NoSuchCluster { cluster, clusters: clusters.row.len() });
        };
        if i32::from(cluster_sector) != sector {
            return Err(SegmentError::ClusterInOtherSector { sector, cluster, cluster_sector });
        }
        if let Some(before) = previous.replace(row).filter(|&before| before >= row) {
            return Err(SegmentError::RowsNotRising { cluster, row, before });
        }
    }
    Ok(())
}
