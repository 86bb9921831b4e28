//! The products and the launch sequence, the same on every backend.
//!
//! Every table of vertices before the last has room for one per track, which cannot be exceeded.

use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, DeviceTable, Grid, Stage};
use coincide_core::device::View;
use coincide_core::table::{Column, Schema};
use coincide_core::{Error, args};

use super::parameters::Parameters;
use crate::events::{events, in_events};
use crate::optional_column;
use crate::scan::{group_counts, scan_into};

/// Up to so many tracks, launches and read-backs cost an event more than sharing out its work gains.
const SMALL_EVENT: usize = 2048;
/// The words of a `Term` and of `Sides` in the kernels.
const TERM_WORDS: usize = 4;
const SIDES_WORDS: usize = 3;

/// The two fits differ only in their tables and their cut on a track's chi2.
#[derive(Clone, Copy)]
struct Fit {
    name: &'static str,
    tracks_in: &'static str,
    lists_in: &'static str,
    tracks_out: &'static str,
    vertices_out: &'static str,
    cut: f32,
}

const FIT: Fit = Fit {
    name: "fit",
    tracks_in: "cluster_tracks",
    lists_in: "clusters",
    tracks_out: "fit_tracks",
    vertices_out: "fit_vertices",
    cut: 50.0,
};

const REFIT: Fit = Fit {
    name: "refit",
    tracks_in: "split_tracks",
    lists_in: "split_vertices",
    tracks_out: "refit_tracks",
    vertices_out: "refit_vertices",
    cut: 5000.0,
};

pub fn all(parameters: Parameters) -> Vec<Stage> {
    let (float, int) = (Column::new::<f32>, Column::new::<i32>);
    let labels = |name| Schema::new(name, "track", [int("vertex")]);
    let lists = |name| Schema::new(name, "vertex", ["first", "size"].map(Column::new::<u32>));
    let fitted = || [float("z"), float("w"), float("chi2"), int("ndof")];
    let fit_stage = |this: Fit| {
        let products =
            [labels(this.tracks_out), Schema::new(this.vertices_out, "vertex", fitted())];
        Stage::new(this.name, products, move |batch| fit(batch, this))
    };

    let selection = [Column::new::<u8>("selected"), float("variance"), float("pt2")];
    let selection = Schema::new("selection", "track", selection);
    let clustering = [
        Schema::new("cluster_tracks", "track", [int("density"), int("vertex")]),
        lists("clusters"),
        Schema::new("members", "entry", [int("track")]),
    ];
    let ranked = fitted().into_iter().chain([float("ptv2"), int("rank")]);
    vec![
        Stage::new("select", [selection], move |batch| select(batch, parameters)),
        Stage::new("cluster", clustering, move |batch| cluster(batch, parameters)),
        fit_stage(FIT),
        Stage::new("split", [labels("split_tracks"), lists("split_vertices")], split),
        fit_stage(REFIT),
        Stage::new("rank", [Schema::new("vertices", "vertex", ranked), labels("tracks")], rank),
    ]
}

fn select(batch: &mut Batch<'_>, parameters: Parameters) -> Result<(), Error> {
    let input = batch.input()?;
    let tracks = input.rows().capacity();
    let selection = batch.product("selection", input.rows())?;
    let args = [
        args![tracks as u32],
        input.columns(&["z", "ez", "pt"])?,
        optional_column(batch, &input, "hits")?,
        optional_column(batch, &input, "quality")?,
        args![parameters.pt_min],
        selection.columns(&["selected", "variance", "pt2"])?,
    ];
    batch.launch("vertex_select", Grid::Items(tracks), joined(args))
}

fn cluster(batch: &mut Batch<'_>, parameters: Parameters) -> Result<(), Error> {
    let Parameters { algorithm, min_tracks, eps, errmax, chi2max, .. } = parameters;
    let (input, selection) = (batch.input()?, batch.table("selection")?);
    let (tracks, offsets) = (input.rows().capacity(), input.rows().offsets());
    let labelled = batch.product("cluster_tracks", input.rows())?;
    let (density, parent) = (labelled.column("density")?, batch.scratch::<u32>("parent", tracks)?);

    let slot_track = batch.scratch::<u32>("slot_track", tracks)?;
    let slots = args![
        slot_track,
        batch.scratch::<f32>("slot_measurement", 2 * tracks)?,
        batch.scratch::<u32>("slot_window", 2 * tracks)?,
        batch.scratch::<i32>("slot_density", tracks)?,
    ];
    let rules = args![algorithm as u32, eps, chi2max, errmax * errmax, min_tracks];
    let measured = joined([args![offsets, selection.column("selected")?], measurements(batch)?]);
    let members = batch.product("members", input.rows())?.column("track")?;
    let label = labelled.column("vertex")?;
    let results = args![density, parent, label];
    if !has_large_event(batch) {
        let args = [slots, rules, measured, results, args![members]];
        return make_lists(batch, "clusters", "vertex_cluster", joined(args));
    }

    let args = [slots.clone(), measured, args![eps]];
    batch.launch("vertex_find_windows", by_event(batch), joined(args))?;
    let search = joined([slots, rules, args![tracks as u32]]);
    let args = [search.clone(), args![density, parent]];
    batch.launch("vertex_count_neighbours", Grid::Items(tracks), joined(args))?;
    batch.launch("vertex_link", Grid::Items(tracks), joined([search, args![parent]]))?;
    let spare = slot_track;
    batch.launch(
        "vertex_find_shortcuts",
        Grid::Items(tracks),
        args![tracks as u32, parent, spare],
    )?;
    let args = [args![offsets, spare, min_tracks], results];
    make_lists(batch, "clusters", "vertex_list_clusters", joined(args))?;
    let lists = batch.table("clusters")?;
    let args = [
        in_events(batch, input.rows()),
        args![spare, label, lists.rows().offsets()],
        lists.columns(&["first", "size"])?,
        args![members],
    ];
    batch.launch("vertex_sort_members", Grid::Items(tracks), joined(args))
}

fn fit(batch: &mut Batch<'_>, fit: Fit) -> Result<(), Error> {
    let (input, lists) = (batch.input()?, batch.table(fit.lists_in)?);
    let (kernel, grid, own) = match has_large_event(batch) {
        true => {
            ("vertex_fit_large", Grid::Items(input.rows().capacity()), args![batch.events() as u32])
        }
        false => ("vertex_fit", by_event(batch), terms(batch)?),
    };
    let args = [
        vertex_tracks(batch, fit.lists_in, fit.tracks_in)?,
        own,
        measurements(batch)?,
        args![fit.cut, batch.product(fit.tracks_out, input.rows())?.column("vertex")?],
        batch.product(fit.vertices_out, lists.rows())?.columns(&["z", "w", "chi2", "ndof"])?,
    ];
    batch.launch(kernel, grid, joined(args))
}

fn split(batch: &mut Batch<'_>) -> Result<(), Error> {
    let (input, fitted) = (batch.input()?, batch.table("fit_vertices")?);
    let (listed, is_large) =
        (vertex_tracks(batch, "clusters", "fit_tracks")?, has_large_event(batch));
    let sides = joined([
        measurements(batch)?,
        fitted.columns(&["z", "chi2", "ndof"])?,
        args![batch.scratch::<u32>("sides", SIDES_WORDS * fitted.rows().capacity())?],
    ]);
    if is_large {
        let args = [listed.clone(), args![batch.events() as u32], sides.clone()];
        batch.launch("vertex_find_sides", Grid::Items(input.rows().capacity()), joined(args))?;
    }
    let new_label = batch.product("split_tracks", input.rows())?.column("vertex")?;
    let args = [listed, terms(batch)?, sides, args![u32::from(is_large), new_label]];
    make_lists(batch, "split_vertices", "vertex_split", joined(args))
}

fn rank(batch: &mut Batch<'_>) -> Result<(), Error> {
    const COLUMNS: [&str; 6] = ["z", "w", "chi2", "ndof", "ptv2", "rank"];
    let (input, fitted) = (batch.input()?, batch.table("refit_vertices")?);
    let (tracks, vertices) = (input.rows().capacity(), fitted.rows().capacity());
    let summed = args![
        fitted.column("ndof")?,
        batch.scratch::<f32>("ptv2", vertices)?,
        batch.scratch::<i32>("new_number", vertices)?,
    ];
    let sum = joined([
        vertex_tracks(batch, "split_vertices", "refit_tracks")?,
        terms(batch)?,
        batch.table("selection")?.columns(&["pt2"])?,
        summed.clone(),
    ]);
    let fits = fitted.columns(&["z", "w", "chi2"])?;
    let label = |batch: &mut Batch<'_>| {
        let labelled = divided_by_groups(batch, "tracks")?;
        Ok::<_, Error>(args![labelled.rows().offsets(), labelled.column("vertex")?])
    };
    if batch.events() == 1 && tracks <= SMALL_EVENT {
        let ranked = batch.product_with_offsets("vertices", vertices)?;
        let args =
            [sum, label(batch)?, args![ranked.rows().offsets()], fits, ranked.columns(&COLUMNS)?];
        return batch.launch("vertex_sum_and_rank", by_event(batch), joined(args));
    }

    let rows = batch.rows("vertices", vertices)?;
    let args = [sum, label(batch)?];
    if let Some(counts) = launch_counting(batch, "vertex_sum", joined(args), &rows.offsets())? {
        scan_into(batch, &counts, &rows.offsets())?;
    }
    let rows = batch.shrink_while_sending(rows, &["tracks"])?;
    let args = [
        args![fitted.rows().offsets(), rows.offsets()],
        summed,
        fits,
        batch.product("vertices", &rows)?.columns(&COLUMNS)?,
    ];
    batch.launch("vertex_rank", Grid::Groups(batch.events()), joined(args))
}

/// Like `concat`, without cloning: for one small event, the host takes longer than the device.
fn joined<const N: usize>(parts: [Vec<Arg>; N]) -> Vec<Arg> {
    const MOST_ARGS: usize = 32;
    let mut args = Vec::with_capacity(MOST_ARGS);
    parts.into_iter().for_each(|part| args.extend(part));
    args
}

fn has_large_event(batch: &Batch<'_>) -> bool {
    events(batch.host_input().offsets()).any(|rows| rows.len() > SMALL_EVENT)
}

fn by_event(batch: &Batch<'_>) -> Grid {
    Grid::GroupsSharing { groups: batch.events(), items: batch.host_input().rows() }
}

/// A product with room for a row for each track, whose offsets a group for each event writes.
fn divided_by_groups(batch: &mut Batch<'_>, name: &str) -> Result<DeviceTable, Error> {
    let table = batch.product_with_offsets(name, batch.host_input().rows())?;
    if batch.events() == 0 {
        batch.fill(&table.rows().offsets(), 0)?;
    }
    Ok(table)
}

/// Launches a kernel whose last argument is for `store_count`. Returns the counts by event, unless
/// the event is alone and they are its `offsets` already.
fn launch_counting(
    batch: &mut Batch<'_>,
    kernel: &str,
    mut args: Vec<Arg>,
    offsets: &View,
) -> Result<Option<View>, Error> {
    let counts = (batch.events() != 1).then(|| batch.scratch::<u32>("counts", batch.events()));
    let counts = counts.transpose()?;
    args.push(counts.as_ref().unwrap_or(offsets).into());
    batch.launch(kernel, by_event(batch), args).and(Ok(counts))
}

/// Makes the product `name` with a kernel that ends in spread lists: see `kernels-cl/vertex/lists.cl`.
fn make_lists(
    batch: &mut Batch<'_>,
    name: &str,
    kernel: &str,
    mut args: Vec<Arg>,
) -> Result<(), Error> {
    let tracks = batch.input()?.rows().clone();
    let lists = divided_by_groups(batch, name)?;
    let (offsets, packed) = (lists.rows().offsets(), lists.columns(&["first", "size"])?);
    let spread = match batch.events() {
        1 => packed.clone(),
        _ => args![
            batch.scratch::<u32>("spread_first", tracks.capacity())?,
            batch.scratch::<u32>("spread_size", tracks.capacity())?,
        ],
    };
    args.extend(spread.clone());
    let Some(counts) = launch_counting(batch, kernel, args, &offsets)? else { return Ok(()) };
    let args = [
        args![tracks.offsets(), counts],
        group_counts(batch, &counts)?,
        spread,
        args![offsets],
        packed,
    ];
    batch.launch("vertex_pack_lists", Grid::Groups(batch.events()), joined(args))
}

/// The six leading arguments with which a kernel sums over the tracks of each vertex.
fn vertex_tracks(batch: &mut Batch<'_>, lists: &str, labels: &str) -> Result<Vec<Arg>, Error> {
    let (tracks, lists) = (batch.input()?.rows().clone(), batch.table(lists)?);
    Ok(args![
        tracks.offsets(),
        lists.rows().offsets(),
        batch.table("members")?.column("track")?,
        lists.column("first")?,
        lists.column("size")?,
        batch.table(labels)?.column("vertex")?,
    ])
}

fn terms(batch: &mut Batch<'_>) -> Result<Vec<Arg>, Error> {
    Ok(args![batch.scratch::<u32>("terms", TERM_WORDS * batch.host_input().rows())?])
}

/// Each track's z and its variance.
fn measurements(batch: &mut Batch<'_>) -> Result<Vec<Arg>, Error> {
    Ok(args![batch.input()?.column("z")?, batch.table("selection")?.column("variance")?])
}
