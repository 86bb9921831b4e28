//! The three tables of the input, and what they must agree on before a kernel may index by them.

use coincide_core::Error;
use coincide_core::table::{Column, Element, Schema, Table};

use super::detector::{ROWS, SECTORS, SHARED, side};
use super::helix::State;
use super::tables::{NONE, OWNER, Segment, SegmentCluster};
use crate::records::{Record, from_table};

pub const SEGMENTS: &str = "segments";
pub const LISTED: &str = "segment_clusters";
pub const CLUSTERS: &str = "clusters";

/// Far beyond the chamber, and so small that no sum of them overflows.
const MAX_VALUE: f32 = 1e6;

/// How far its error can put a cluster behind the central electrode.
const MAX_OVERSHOOT: f32 = 20.0;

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

pub fn check(input: &Table) -> Result<(), Error> {
    let (listed, clusters) = (input.find(LISTED)?, input.find(CLUSTERS)?);
    for event in 0..input.events() {
        let refuse = |table: &Table, (row, problem)| Error::BadRow {
            table: table.schema().name.clone(),
            event,
            row,
            problem,
        };
        let [sector, row, flags] =
            ["sector", "row", "flags"].map(|name| column::<u8>(clusters, name, event));
        let [y, z, charge] = ["y", "z", "charge"].map(|name| column::<f32>(clusters, name, event));
        let own =
            Clusters { sector: sector?, row: row?, flags: flags?, y: y?, z: z?, charge: charge? };
        own.check().map_err(|bad| refuse(clusters, bad))?;

        let (segments, entries): (Vec<Segment>, Vec<SegmentCluster>) =
            (from_table(input, event)?, from_table(listed, event)?);
        let mut rest = &entries[..];
        for index in 0..segments.len() {
            let checked = check_segment(index, &segments, &mut rest, &own);
            checked
                .map_err(|problem| refuse(input, (index, format!("segment {index} {problem}"))))?;
        }
        if !rest.is_empty() {
            let used = entries.len() - rest.len();
            return Err(refuse(
                listed,
                (used, format!("no segment has this row, since their sizes add up to {used}")),
            ));
        }
    }
    Ok(())
}

struct Clusters<'a> {
    sector: &'a [u8],
    row: &'a [u8],
    flags: &'a [u8],
    y: &'a [f32],
    z: &'a [f32],
    charge: &'a [f32],
}

impl Clusters<'_> {
    fn check(&self) -> Result<(), (usize, String)> {
        let bad = |index, name, value: String, rule: String| {
            Err((index, format!("cluster {index} has the `{name}` {value}, which must be {rule}")))
        };
        for (name, values, end) in [
            ("sector", self.sector, SECTORS),
            ("row", self.row, ROWS),
            ("flags", self.flags, SHARED as i32),
        ] {
            if let Some(index) = values.iter().position(|&value| i32::from(value) >= end) {
                return bad(index, name, values[index].to_string(), format!("below {end}"));
            }
        }
        for (name, values, least) in
            [("y", self.y, -MAX_VALUE), ("z", self.z, -MAX_VALUE), ("charge", self.charge, 1e-6)]
        {
            if let Some(index) =
                values.iter().position(|value| !(least..=MAX_VALUE).contains(value))
            {
                return bad(
                    index,
                    name,
                    format!("{:?}", values[index]),
                    format!("from {least:e} to {MAX_VALUE:e}"),
                );
            }
        }
        let depth = |index: usize| {
            if side(self.sector[index].into()) == 0 { self.z[index] } else { -self.z[index] }
        };
        match (0..self.z.len()).find(|&index| depth(index) < -MAX_OVERSHOOT) {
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

/// Takes its entries from the start of `rest`. A problem continues "segment N ...".
fn check_segment(
    index: usize,
    segments: &[Segment],
    rest: &mut &[SegmentCluster],
    clusters: &Clusters<'_>,
) -> Result<(), String> {
    let Segment { sector, parent, size, own: state } = segments[index];
    if index > OWNER as usize {
        return Err(format!("is past the limit of {} in an event", OWNER + 1));
    }
    if !(0..SECTORS).contains(&sector) {
        return Err(format!("is in sector {sector}, and the sectors are 0 to {}", SECTORS - 1));
    }
    if !(State { s: 0.0, ..state }.is_usable() && state.s.abs() <= 1.0) {
        return Err("needs a finite state, whose `s` is a sine".into());
    }
    match segments.get(parent as usize) {
        None if parent != NONE => {
            return Err(format!(
                "has the parent {parent}, and the event has {} segments",
                segments.len()
            ));
        }
        Some(Segment { parent: 0.., .. }) => {
            return Err(format!("has the parent {parent}, which is not a local segment"));
        }
        _ => {}
    }
    let left = rest.len();
    let own = rest.split_off(..size as usize).filter(|own| !own.is_empty());
    let own = own.ok_or_else(|| format!("has the size {size}, which must be from 1 to the {left} rows that are left of `{LISTED}`"))?;
    let mut previous = None;
    for &SegmentCluster { cluster } in own {
        let (Some(&row), Some(&home)) =
            (clusters.row.get(cluster as usize), clusters.sector.get(cluster as usize))
        else {
            return Err(format!(
                "lists cluster {cluster}, and the event has {} clusters",
                clusters.row.len()
            ));
        };
        if i32::from(home) != sector {
            return Err(format!(
                "is in sector {sector}, and lists cluster {cluster} of sector {home}"
            ));
        }
        if let Some(before) = previous.replace(row).filter(|&before| before >= row) {
            return Err(format!(
                "lists cluster {cluster} in row {row} after one in row {before}; its rows must rise"
            ));
        }
    }
    Ok(())
}
