//! The first stages, which turn segments into ladders of parts. A part is a segment that has
//! survived the refit. The parts of one half-turn form a leg, and the linked legs of a track form a
//! ladder.

use coincide_core::backend::Arg;
use coincide_core::chain::{Grid, Rows};
use coincide_core::{Error, args};

use super::Work;
use crate::bins;
use crate::scan::scan;
use crate::tpc::detector::SECTORS;
use crate::tpc::input::{CLUSTERS, LISTED, SEGMENTS};
use crate::tpc::tables::NONE;
/// The refit takes segments of about one size together, in this many classes.
const SIZE_CLASSES: usize = 64;

pub fn refit(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (segments, sizes) = (work.rows(SEGMENTS)?, work.column(SEGMENTS, "size")?);
    let ([bin], table) = (work.scratch(["bin"], &segments)?, work.tables(&[SEGMENTS])?);
    // A CPU is faster if it takes the segments as they lie in memory.
    let classes = work.batch.cpu_cores().map_or(SIZE_CLASSES, |_| 1);
    work.launch(
        "tpc_bin_segments",
        segments.capacity(),
        [args![classes as u32], table, args![bin]],
    )?;
    let order = bins::list(work.batch, &bin, work.batch.events() * classes)?.members;
    let args = [
        args![work.detector],
        work.tables(&[SEGMENTS, LISTED])?,
        args![scan(work.batch, "listed_before", &sizes)?],
        args![work.rows(CLUSTERS)?.offsets(), work.hits(None)?, order],
        work.products(&["refits"], &segments)?,
    ];
    work.launch("tpc_refit", segments.capacity(), args)
}

pub fn unpack(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (segments, leading) = (work.rows(SEGMENTS)?, work.tables(&[SEGMENTS, "refits"])?);
    let order = work.sort("tpc_order_parts", &segments, leading, work.by_event())?;
    let parts = work.batch.rows("parts", segments.capacity())?;
    work.batch.copy(&order.first, &parts.offsets())?;
    let parts = work.batch.shrink(parts)?;

    let (map, part) =
        (work.products(&["segment_parts"], &segments)?, work.column("segment_parts", "part")?);
    work.batch.fill(&part, NONE as u8)?;
    work.launch(
        "tpc_map_parts",
        parts.capacity(),
        [args![parts.offsets(), order.members], map.clone()],
    )?;
    let args = [
        work.tables(&[SEGMENTS])?,
        args![order.members],
        map,
        work.products(&["parts", "unpacked_joins"], &parts)?,
    ];
    work.launch("tpc_unpack", parts.capacity(), args)
}

pub fn match_parts(work: &mut Work<'_, '_>, pass: (&str, u32), joins: &str) -> Result<(), Error> {
    let leading =
        [args![work.detector, pass.1], work.tables(&["parts", "refits", joins])?].concat();
    let parts = work.rows("parts")?;
    match_borders(work, pass, &parts, ("tpc_make_borders", leading))
}

/// Has a kernel make both tables of borders, and links each of the first to one of the second.
pub fn match_borders(
    work: &mut Work<'_, '_>,
    (name, pass): (&str, u32),
    rows: &Rows,
    (kernel, leading): (&str, Vec<Arg>),
) -> Result<(), Error> {
    let borders = work.products(&[&format!("{name}_firsts"), &format!("{name}_seconds")], rows)?;
    work.launch(kernel, rows.capacity(), [leading, borders.clone()])?;

    let leading = [args![work.detector], borders[1..].to_vec()].concat();
    let by_sector = (work.batch.events() * SECTORS as usize, work.parameters.border_sort);
    let lists = work.sort("tpc_order_borders", rows, leading, by_sector)?;
    let links = work.products(&[&format!("{name}_links")], rows)?;
    work.launch(
        "tpc_match",
        rows.capacity(),
        [args![work.detector, pass], borders, args![lists.first, lists.members], links],
    )
}

pub fn resolve(work: &mut Work<'_, '_>, pass: &str, earlier: &str) -> Result<(), Error> {
    let (parts, links) = (work.rows("parts")?, format!("{pass}_links"));
    let (count, edges) = (parts.capacity(), work.tables(&[&links, earlier])?);
    let [parent, bin] = work.scratch(["parent", "bin"], &parts)?;
    work.batch.launch("tpc_start_components", Grid::Items(count), args![count as u32, parent])?;
    work.launch("tpc_unite", count, [edges.clone(), args![parent]])?;
    let joins = work.products(&[&format!("{pass}_joins")], &parts)?;
    work.launch("tpc_find_components", count, [edges, args![parent], joins.clone(), args![bin]])?;

    let sources = bins::list(work.batch, &bin, count)?;
    let args = [
        args![work.detector],
        work.tables(&["parts", "refits", &links])?,
        args![sources.first, sources.members],
        joins,
    ];
    work.launch("tpc_resolve", count, args)
}
