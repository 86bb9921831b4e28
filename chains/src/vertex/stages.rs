//! The products and the launch sequence, the same on every backend.
//!
//! Every table of vertices before the last has room for one per track, which cannot be exceeded.

use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, DeviceTable, Grid, Stage};
use coincide_core::device::View;
use coincide_core::table::{Column, Schema, Table};
use coincide_core::{Error, args};

use super::parameters::Parameters;
use super::{limit, twins};
use crate::events::{events, of_events};
use crate::optional_column;
use crate::scan::group_counts;

/// Up to so many tracks, launches and read-backs cost an event more than sharing out its work gains.
const SMALL_EVENT: usize = 2048;
/// An event with more tracks has its vertices ranked by a sort, and the paths to its trees' roots shortened twice.
const LARGE_EVENT: usize = 16_384;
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
        of_events(batch, input.rows()),
        input.columns(&["z", "ez", "pt"])?,
        optional_column(batch, &input, "hits")?,
        optional_column(batch, &input, "quality")?,
        args![parameters.pt_min],
        selection.columns(&["selected", "variance", "pt2"])?,
    ];
    batch.launch("vertex_select", Grid::Items(tracks), joined(args))
}

fn cluster(batch: &mut Batch<'_>, parameters: Parameters) -> Result<(), Error> {
    limit::refuse_crowds(batch.host_input(), parameters)?;
    let Parameters { algorithm, min_tracks, eps, errmax, chi2max, .. } = parameters;
    let (input, selection) = (batch.input()?, batch.table("selection")?);
    let (tracks, offsets) = (input.rows().capacity(), input.rows().offsets());
    let labelled = batch.product("cluster_tracks", input.rows())?;
    let (density, parent) = (labelled.column("density")?, batch.scratch::<u32>("parent", tracks)?);

    let windows = args![
        batch.scratch::<f32>("slot_measurement", 2 * tracks)?,
        batch.scratch::<u32>("slot_window", 2 * tracks)?,
    ];
    let rules = args![algorithm as u32, eps, chi2max, errmax * errmax, min_tracks];
    let search =
        joined([windows.clone(), args![batch.scratch::<i32>("slot_density", tracks)?], rules]);
    let (selected, members) =
        (selection.column("selected")?, batch.product("members", input.rows())?.column("track")?);
    let label = labelled.column("vertex")?;
    let results = args![density, parent, label];
    if !has_large_event(batch) {
        let slot_track = args![batch.scratch::<u32>("slot_track", tracks)?];
        let args = [
            slot_track,
            search,
            args![offsets, selected],
            measurements(batch)?,
            results,
            args![members],
        ];
        return make_lists(batch, "clusters", "vertex_cluster", joined(args));
    }

    let (events, by_track) = (of_events(batch, input.rows()), Grid::Items(tracks));
    let [keys, slot_track] = sort(batch, &input, input.column("z")?, Some(selected))?;
    let args =
        [events.clone(), args![keys, slot_track, selection.column("variance")?, eps], windows];
    batch.launch("vertex_find_windows", by_track, joined(args))?;
    let search = joined([args![slot_track], search, events.clone()]);
    batch.launch(
        "vertex_count_neighbours",
        by_track,
        joined([search.clone(), args![density, parent]]),
    )?;
    batch.launch("vertex_link", by_track, joined([search, args![parent]]))?;

    let shorten = |from: &View, to: &View| {
        batch.launch("vertex_find_shortcuts", by_track, joined([events.clone(), args![*from, *to]]))
    };
    let mut spare = slot_track;
    shorten(&parent, &spare)?;
    if largest_event(batch.host_input()) > LARGE_EVENT {
        shorten(&spare, &keys)?;
        spare = keys;
    }
    let args = [args![offsets, spare, min_tracks], results];
    make_lists(batch, "clusters", "vertex_list_clusters", joined(args))?;
    let lists = batch.table("clusters")?;
    let args = [
        events,
        args![spare, label, lists.rows().offsets()],
        lists.columns(&["first", "size"])?,
        args![members],
    ];
    batch.launch("vertex_sort_members", by_track, joined(args))
}

/// Sorts each event of `table` by `value`, with any rows that are not `selected` last. Returns the keys and the rows.
fn sort(
    batch: &mut Batch<'_>,
    table: &DeviceTable,
    value: View,
    selected: Option<View>,
) -> Result<[View; 2], Error> {
    let (count, events, has_selected) =
        (table.rows().capacity(), of_events(batch, table.rows()), u32::from(selected.is_some()));
    let selected = selected.map_or_else(|| batch.scratch::<u8>("selected", 0), Ok)?;
    let mut room = || {
        Ok::<_, Error>([
            batch.scratch::<u32>("keys", count)?,
            batch.scratch::<u32>("sorted_rows", count)?,
        ])
    };
    let (mut from, mut to) = (room()?, room()?);
    let args = [events.clone(), args![value, selected, has_selected, from[0], from[1]]];
    batch.launch("vertex_sort_runs", Grid::Items(count), joined(args))?;
    for width in merged_widths(largest_event(batch.host_input())) {
        let args = [events.clone(), args![width as u32, from[0], from[1], to[0], to[1]]];
        batch.launch("vertex_merge_runs", Grid::Items(count), joined(args))?;
        (from, to) = (to, from);
    }
    Ok(from)
}

/// The widths of the runs that each pass of a sort of so many rows merges.
fn merged_widths(rows: usize) -> impl Iterator<Item = usize> {
    let widths =
        std::iter::successors(Some(twins::FIRST_RUN), |width| Some(width * twins::MERGED_RUNS));
    widths.take_while(move |&width| width < rows)
}

fn fit(batch: &mut Batch<'_>, fit: Fit) -> Result<(), Error> {
    let (input, lists) = (batch.input()?, batch.table(fit.lists_in)?);
    let (kernel, grid, own) = match has_large_event(batch) {
        true => ("vertex_fit_large", by_vertex(batch)?, args![batch.events() as u32]),
        false => ("vertex_fit", by_event(batch)?, terms(batch)?),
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
        let grid = by_vertex(batch)?;
        batch.launch("vertex_find_sides", grid, joined(args))?;
    }
    let new_label = batch.product("split_tracks", input.rows())?.column("vertex")?;
    let args = [listed, terms(batch)?, sides, args![u32::from(is_large), new_label]];
    make_lists(batch, "split_vertices", "vertex_split", joined(args))
}

fn rank(batch: &mut Batch<'_>) -> Result<(), Error> {
    let (input, fitted) = (batch.input()?, batch.table("refit_vertices")?);
    let (vertices, by_event) = (fitted.rows().capacity(), by_event(batch)?);
    let ptv2 = batch.scratch::<f32>("ptv2", vertices)?;
    let summed = args![fitted.column("ndof")?, ptv2, batch.scratch::<i32>("new_number", vertices)?];
    let ranked = divided_by_groups(batch, "vertices")?;
    let sum = joined([
        vertex_tracks(batch, "split_vertices", "refit_tracks")?,
        terms(batch)?,
        batch.table("selection")?.columns(&["pt2"])?,
        summed.clone(),
        batch.product("tracks", input.rows())?.columns(&["vertex"])?,
    ]);
    let offsets = args![ranked.rows().offsets()];
    let columns = joined([
        fitted.columns(&["z", "w", "chi2"])?,
        ranked.columns(&["z", "w", "chi2", "ndof", "ptv2", "rank"])?,
    ]);
    if batch.events() == 1 && !has_large_event(batch) {
        return batch.launch("vertex_sum_and_rank", by_event, joined([sum, offsets, columns]));
    }

    let counts = batch.scratch::<u32>("counts", batch.events())?;
    batch.launch("vertex_sum", by_event, joined([sum, args![counts]]))?;
    let order = match largest_event(batch.host_input()) > LARGE_EVENT {
        true => args![sort(batch, &fitted, ptv2, None)?[1], 1_u32],
        false => args![batch.scratch::<u32>("order", 0)?, 0_u32],
    };
    let args = [
        args![fitted.rows().offsets(), counts],
        group_counts(batch, &counts)?,
        order,
        offsets,
        summed,
        columns,
    ];
    batch.launch("vertex_rank", Grid::Groups(batch.events()), joined(args))
}

/// Which kernels are launched, and how many passes the sort takes, depends only on the largest event.
pub fn replay_key(input: &Table) -> Option<u64> {
    match largest_event(input) {
        0..=SMALL_EVENT => Some(0),
        tracks @ ..=LARGE_EVENT => Some(merged_widths(tracks).count() as u64),
        _ => None,
    }
}

/// Like `concat`, without cloning: for one small event, the host takes longer than the device.
fn joined<const N: usize>(parts: [Vec<Arg>; N]) -> Vec<Arg> {
    const MOST_ARGS: usize = 32;
    let mut args = Vec::with_capacity(MOST_ARGS);
    parts.into_iter().for_each(|part| args.extend(part));
    args
}

fn largest_event(input: &Table) -> usize {
    events(input.offsets()).map(|rows| rows.len()).max().unwrap_or_default()
}

/// Whether an event's work is worth spreading over the device. On a CPU, an event for each core leaves
/// none idle, and the extra steps would cost more than they save.
fn has_large_event(batch: &Batch<'_>) -> bool {
    let fills_cpu = batch.cpu_cores().is_some_and(|cores| batch.events() >= cores);
    largest_event(batch.host_input()) > if fills_cpu { LARGE_EVENT } else { SMALL_EVENT }
}

fn by_event(batch: &mut Batch<'_>) -> Result<Grid, Error> {
    Ok(Grid::GroupsSharing { groups: batch.events(), items: room_for_tracks(batch)? })
}

/// About one group for each vertex of large events.
fn by_vertex(batch: &mut Batch<'_>) -> Result<Grid, Error> {
    const TRACKS_PER_GROUP: usize = 64;
    let items = room_for_tracks(batch)?;
    Ok(Grid::GroupsSharing { groups: items.div_ceil(TRACKS_PER_GROUP), items })
}

/// The capacity of the input, which is rounded up from the number of tracks if the batch is replayed.
fn room_for_tracks(batch: &mut Batch<'_>) -> Result<usize, Error> {
    Ok(batch.input()?.rows().capacity())
}

/// A product with room for a row for each track, whose offsets a group for each event writes.
fn divided_by_groups(batch: &mut Batch<'_>, name: &str) -> Result<DeviceTable, Error> {
    let tracks = room_for_tracks(batch)?;
    let table = batch.product_with_offsets(name, tracks)?;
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
    let grid = by_event(batch)?;
    batch.launch(kernel, grid, args).and(Ok(counts))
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
    let words = TERM_WORDS * room_for_tracks(batch)?;
    Ok(args![batch.scratch::<u32>("terms", words)?])
}

/// Each track's z and its variance.
fn measurements(batch: &mut Batch<'_>) -> Result<Vec<Arg>, Error> {
    Ok(args![batch.input()?.column("z")?, batch.table("selection")?.column("variance")?])
}
