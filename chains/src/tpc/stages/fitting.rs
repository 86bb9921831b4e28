//! The last stages, which fit the tracks and produce the results.

use coincide_core::backend::Arg;
use coincide_core::chain::Grid;
use coincide_core::device::View;
use coincide_core::{Error, args};

use super::{LANES, Work};
use crate::bins;
use crate::events::in_events;
use crate::scan::{rows_from_flags, rows_from_sizes, scan};
use crate::tpc::input::CLUSTERS;

/// Each event's candidates, by rising rank or by falling work.
fn order_tracks(work: &mut Work<'_, '_>, by_work: bool) -> Result<View, Error> {
    let (tracks, leading) = (
        work.rows("candidates")?,
        [args![u32::from(by_work)], work.tables(&["candidates"])?].concat(),
    );
    Ok(work.sort("tpc_order_tracks", &tracks, leading, work.by_event())?.members)
}

pub fn rank(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (tracks, clusters) = (work.rows("candidates")?, work.rows(CLUSTERS)?);
    let args = [
        work.tables(&["candidates", "entries"])?,
        args![order_tracks(work, false)?],
        work.products(&["ranks"], &tracks)?,
        work.products(&["uses"], &clusters)?,
    ];
    for name in ["tracks", "claim"] {
        let column = work.column("uses", name)?;
        work.batch.fill(&column, 0)?;
    }
    work.launch("tpc_rank", LANES * tracks.capacity(), args)
}

/// The leading arguments of a kernel that adds claims on nearby clusters to the `earlier` ones, in
/// the product `claims`.
fn claiming(work: &mut Work<'_, '_>, earlier: &str, claims: &str) -> Result<Vec<Arg>, Error> {
    let (clusters, tracks, earlier) =
        (work.rows(CLUSTERS)?, work.column("uses", "tracks")?, work.column(earlier, "claim")?);
    let (count, hits, [bin]) =
        (clusters.capacity(), work.hits(Some(tracks.clone()))?, work.scratch(["bin"], &clusters)?);
    let args = [in_events(work.batch, &clusters), hits[1..].to_vec(), args![tracks, bin]];
    work.batch.launch("tpc_bin_spare_clusters", Grid::Items(count), args.concat())?;
    let spares = bins::list(work.batch, &bin, count)?;

    let claims = work.batch.product(claims, &clusters)?.column("claim")?;
    work.batch.copy(&earlier, &claims)?;
    Ok([
        args![work.detector],
        hits,
        args![spares.first, spares.members, claims],
        work.tables(&["ranks"])?,
    ]
    .concat())
}

pub fn fit(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (tracks, entries, parts) =
        (work.rows("candidates")?, work.rows("entries")?, work.rows("parts")?);
    let ([turns], candidates) = (work.scratch(["turns"], &tracks)?, work.tables(&["candidates"])?);
    work.launch("tpc_count_turns", tracks.capacity(), [candidates, args![turns]])?;
    let (turns, turns_before) =
        rows_from_sizes(work.batch, "turns", &turns, &tracks, parts.capacity())?;

    let is_sorted = work.parameters.sorts_tracks;
    let order = if is_sorted {
        order_tracks(work, true)?
    } else {
        work.batch.scratch::<u32>("order", 0)?
    };
    let args = [
        claiming(work, "uses", "fit_claims")?,
        work.tables(&["candidates", "entries"])?,
        args![
            turns_before,
            order,
            u32::from(is_sorted),
            work.batch.scratch::<f32>("predictions", 4 * entries.capacity())?
        ],
        work.products(&["fits"], &tracks)?,
        work.products(&["verdicts"], &entries)?,
        work.products(&["turns"], &turns)?,
    ];
    work.launch("tpc_fit", tracks.capacity(), args)
}

pub fn follow(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (turns, args) = (
        work.rows("turns")?,
        [claiming(work, "fit_claims", "followed_claims")?, work.tables(&["turns"])?],
    );
    work.launch("tpc_follow", turns.capacity(), args)
}

pub fn finalize(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (tracks, clusters) = (work.rows("candidates")?, work.rows(CLUSTERS)?);
    let (count, claims) = (clusters.capacity(), work.products(&["claims"], &clusters)?);
    let args = args![
        count as u32,
        work.column("followed_claims", "claim")?,
        work.column("claims", "claim")?
    ];
    work.batch.launch("tpc_clear_claims", Grid::Items(count), args)?;

    let [track_of_rank] = work.scratch(["track_of_rank"], &tracks)?;
    let args = [
        work.tables(&["candidates", "entries", "ranks", "fits", "verdicts"])?,
        args![track_of_rank],
        claims.clone(),
    ];
    work.launch("tpc_claim_again", LANES * tracks.capacity(), args)?;
    work.launch("tpc_name_owners", count, [args![tracks.offsets(), track_of_rank], claims])
}

pub fn afterburner(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (tracks, fits) =
        (work.rows("candidates")?, [args![work.detector], work.tables(&["fits"])?].concat());
    let sorted = work.sort("tpc_order_loopers", &tracks, fits.clone(), work.by_event())?;
    let (loopers, flags) =
        (work.products(&["loopers"], &tracks)?, work.column("loopers", "is_looper")?);
    work.batch.fill(&flags, 0)?;
    work.launch(
        "tpc_flag_loopers",
        tracks.capacity(),
        [fits, args![sorted.first, sorted.members], loopers],
    )
}

pub fn output(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (candidates, entries) = (work.rows("candidates")?, work.rows("entries")?);
    let [is_kept] = work.scratch(["is_kept"], &entries)?;
    let args = [work.tables(&["candidates", "entries", "verdicts", "claims"])?, args![is_kept]];
    work.launch("tpc_keep_clusters", LANES * candidates.capacity(), args)?;
    let kept_before = scan(work.batch, "kept_before", &is_kept)?;

    let [is_track, size] = work.scratch(["is_track", "size"], &candidates)?;
    let args = [
        args![work.detector],
        work.tables(&["candidates"])?,
        args![entries.offsets()],
        work.tables(&["fits"])?,
        args![kept_before, is_track, size],
    ];
    work.launch("tpc_keep_tracks", candidates.capacity(), args)?;
    let (tracks, tracks_before) = rows_from_flags(work.batch, "tracks", &is_track, &candidates)?;
    let (clusters, clusters_before) =
        rows_from_sizes(work.batch, "track_clusters", &size, &candidates, entries.capacity())?;
    let args = [
        work.tables(&["candidates", "entries", "fits", "loopers"])?,
        work.clusters(&["sector", "row"])?,
        args![kept_before, tracks_before, clusters_before],
        work.products(&["tracks"], &tracks)?,
        work.products(&["track_clusters"], &clusters)?,
    ];
    work.launch("tpc_write_tracks", LANES * candidates.capacity(), args)
}
