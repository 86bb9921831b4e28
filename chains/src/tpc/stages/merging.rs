//! The middle stages, which turn ladders of parts into tracks with their clusters.

use coincide_core::backend::Arg;
use coincide_core::{Error, args};

use super::parts::match_borders;
use super::{LANES, Work};
use crate::scan::{rows_from_flags, rows_from_sizes, scan};
use crate::tpc::input::LISTED;
use crate::tpc::tables::NONE;
use crate::tpc::twins::electrode::Piece;

pub fn collect(work: &mut Work<'_, '_>, joins: &str) -> Result<(), Error> {
    let (parts, listed) = (work.rows("parts")?, work.rows(LISTED)?.capacity());
    let children = work.batch.scratch::<u32>("children", 2 * parts.capacity())?;
    work.batch.fill(&children, NONE as u8)?;
    let args = [work.tables(&["parts", "refits"])?, args![children]];
    work.launch("tpc_adopt", parts.capacity(), args)?;

    let ladders =
        [args![work.detector], work.tables(&["parts", "refits", joins])?, args![children]].concat();
    let [is_track, raw_size] = work.scratch(["is_track", "raw_size"], &parts)?;
    work.launch(
        "tpc_count_clusters",
        parts.capacity(),
        [ladders.clone(), args![is_track, raw_size]],
    )?;
    let raw_before = scan(work.batch, "raw_before", &raw_size)?;
    let (rows, tracks_before) = rows_from_flags(work.batch, "collected", &is_track, &parts)?;

    let (raw, tracks) =
        (work.batch.scratch::<u64>("raw", listed)?, work.products(&["collected"], &rows)?);
    let [raw_first, size] = work.scratch(["raw_first", "size"], &rows)?;
    let args = [
        ladders,
        work.tables(&[LISTED])?,
        work.clusters(&["row"])?,
        args![tracks_before, raw_before, raw, raw_first, size],
        tracks.clone(),
    ];
    work.launch("tpc_order_clusters", parts.capacity(), args)?;

    let (entries, before) = rows_from_sizes(work.batch, "collected_entries", &size, &rows, listed)?;
    let args =
        [args![raw, raw_first, before], tracks, work.products(&["collected_entries"], &entries)?];
    work.launch("tpc_list_clusters", LANES * rows.capacity(), args)
}

/// The leading arguments of the kernels that look at the ends of the collected tracks.
fn ends(work: &mut Work<'_, '_>) -> Result<Vec<Arg>, Error> {
    let tables = work.tables(&["parts", "refits", "collected", "collected_entries"])?;
    Ok([args![work.detector], tables, work.clusters(&["row", "z"])?].concat())
}

pub fn match_sides(work: &mut Work<'_, '_>, pass: (&str, u32)) -> Result<(), Error> {
    let (tracks, leading) = (work.rows("collected")?, ends(work)?);
    match_borders(work, pass, &tracks, ("tpc_make_electrode_borders", leading))
}

pub fn join_sides(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (rows, links) = (work.rows("collected")?, work.tables(&["electrode_links"])?);
    let [back, size] = work.scratch(["back", "size"], &rows)?;
    work.batch.fill(&back, NONE as u8)?;
    work.launch("tpc_link_back", rows.capacity(), [links.clone(), args![back]])?;

    let pieces = work
        .batch
        .scratch::<u32>("pieces", rows.capacity() * size_of::<[Piece; 2]>() / size_of::<u32>())?;
    let tracks = work.products(&["candidates"], &rows)?;
    let args = [ends(work)?, links, args![back, pieces, size], tracks.clone()];
    work.launch("tpc_join_sides", rows.capacity(), args)?;

    let most = work.rows("collected_entries")?.capacity();
    let (entries, before) = rows_from_sizes(work.batch, "entries", &size, &rows, most)?;
    let args = [
        work.tables(&["collected_entries"])?,
        args![pieces, before],
        tracks,
        work.products(&["entries"], &entries)?,
    ];
    work.launch("tpc_copy_clusters", LANES * rows.capacity(), args)
}
