//! The last stages, which fit the tracks and produce the results.

use coincide_core::backend::Arg;
use coincide_core::chain::{Grid, Rows};
use coincide_core::device::View;
use coincide_core::{Error, args};

use super::{LANES, Work};
use crate::bins;
use crate::events::in_events;
use crate::scan::{rows_from_flags, rows_from_sizes, scan};
use crate::tpc::input::CLUSTERS;
use crate::tpc::twins::Source;

/// The most steps that a track's fit takes in one round. A step handles its clusters in one pad row.
const STEPS_PER_ROUND: usize = 64;
/// The words of a `Passage`, a `Prediction` and a `Progress` in the kernels.
const PASSAGE_WORDS: usize = 8;
const PREDICTION_WORDS: usize = 4;
const PROGRESS_WORDS: usize = 44;

/// The work-items that share one long search. That keeps a GPU's threads short, so that it can be shared.
fn team(work: &Work<'_, '_>) -> usize {
    work.batch.cpu_cores().map_or(8, |_| 1)
}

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
/// the product `claims`. It also returns the clusters as hits.
fn claiming(
    work: &mut Work<'_, '_>,
    earlier: &str,
    claims: &str,
) -> Result<(Vec<Arg>, View), Error> {
    let (clusters, tracks, earlier) =
        (work.rows(CLUSTERS)?, work.column("uses", "tracks")?, work.column(earlier, "claim")?);
    let (count, hits, [bin]) =
        (clusters.capacity(), work.hits(Some(tracks.clone()))?, work.scratch(["bin"], &clusters)?);
    let args = [in_events(work.batch, &clusters), args![hits, tracks, bin]];
    work.batch.launch("tpc_bin_spare_clusters", Grid::Items(count), args.concat())?;
    let ([place, first], spares) =
        (bins::find_places(work.batch, &bin, count)?, work.room_for_hits("spares", count)?);
    work.batch.launch(
        "tpc_list_spare_clusters",
        Grid::Items(count),
        args![count as u32, hits, bin, place, first, spares],
    )?;

    let claims = work.batch.product(claims, &clusters)?.column("claim")?;
    work.batch.copy(&earlier, &claims)?;
    let args =
        [args![work.detector, clusters.offsets(), first, spares, claims], work.tables(&["ranks"])?];
    Ok((args.concat(), hits))
}

pub fn fit(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (tracks, entries, parts) =
        (work.rows("candidates")?, work.rows("entries")?, work.rows("parts")?);
    let ([turns], candidates) = (work.scratch(["turns"], &tracks)?, work.tables(&["candidates"])?);
    work.launch("tpc_count_turns", tracks.capacity(), [candidates, args![turns]])?;
    let (turns, turns_before) =
        rows_from_sizes(work.batch, "turns", &turns, &tracks, parts.capacity())?;

    let order = work.parameters.sorts_tracks.then(|| order_tracks(work, true)).transpose()?;
    let ((claiming, hits), listed) =
        (claiming(work, "uses", "fit_claims")?, work.tables(&["candidates", "entries"])?);
    let track_hits = work.room_for_hits("track_hits", entries.capacity())?;
    let args = [listed, args![work.rows(CLUSTERS)?.offsets(), hits, track_hits]];
    work.launch("tpc_list_hits", LANES * tracks.capacity(), args)?;
    let predictions =
        work.batch.scratch::<f32>("predictions", PREDICTION_WORDS * entries.capacity())?;
    let own = [
        work.tables(&["entries"])?,
        args![track_hits, turns_before, predictions],
        work.products(&["fits"], &tracks)?,
        work.products(&["verdicts"], &entries)?,
        work.products(&["turns"], &turns)?,
    ];
    let shared = [claiming, work.tables(&["candidates"])?];
    fit_in_rounds(work, &tracks, [shared.concat(), own.concat()], order)
}

/// Launches rounds until no track is left. The host learns what a round has left while the next one runs.
/// Both kernels of a round take the `shared` arguments, and the fit takes its `own` too.
fn fit_in_rounds(
    work: &mut Work<'_, '_>,
    tracks: &Rows,
    [shared, own]: [Vec<Arg>; 2],
    order: Option<View>,
) -> Result<(), Error> {
    let (mut most, mut earlier) = (tracks.capacity(), None);
    let state = args![
        work.batch.scratch::<u32>("progress", PROGRESS_WORDS * most)?,
        work.batch.scratch::<u32>("passages", PASSAGE_WORDS * STEPS_PER_ROUND * most)?,
    ];
    let mut source = if order.is_some() { Source::AllQueued } else { Source::AllTracks };
    let [unordered, mut next_queue] = work.scratch(["queue", "next_queue"], tracks)?;
    let (mut queue, mut queued) =
        (order.unwrap_or(unordered), work.batch.scratch::<u32>("queued", 0)?);
    while most > 0 {
        let (next_queued, spread) =
            (work.batch.scratch::<u32>("queued", 1)?, work.batch.spread_for(most));
        work.batch.fill(&next_queued, 0)?;
        let pace: u64 = bytemuck::cast([STEPS_PER_ROUND as u32, spread as u32]);
        let round =
            [shared.clone(), args![pace, source as u32, queue, queued], state.clone()].concat();
        work.launch(
            "tpc_fit",
            spread * most,
            [round.clone(), own.clone(), args![next_queue, next_queued]],
        )?;
        work.launch("tpc_claim_nearby", LANES * most, [round])?;
        if let Some(left) = earlier.replace(work.batch.read::<u32>(&next_queued)?) {
            most = most.min(left.wait()?[0] as usize);
        }
        (queue, next_queue, queued, source) = (next_queue, queue, next_queued, Source::SomeQueued);
    }
    Ok(())
}

pub fn follow(work: &mut Work<'_, '_>) -> Result<(), Error> {
    let (turns, (claiming, hits)) =
        (work.rows("turns")?, claiming(work, "fit_claims", "followed_claims")?);
    let team = team(work);
    let args = [args![team as u32], claiming, args![hits], work.tables(&["turns"])?];
    work.launch("tpc_follow", team * turns.capacity(), args)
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
    let team = team(work);
    work.launch(
        "tpc_flag_loopers",
        team * tracks.capacity(),
        [args![team as u32], fits, args![sorted.first, sorted.members], loopers],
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
