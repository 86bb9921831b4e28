//! The products and the launch sequence, the same on every backend.
//!
//! Every table of vertices before the last has room for one per track, which cannot be exceeded.

use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, Grid, Stage};
use coincide_core::table::{Column, Schema};
use coincide_core::{Error, args};

use super::parameters::{Algorithm, Parameters};
use crate::optional_column;
use crate::scan::rows_from_counts;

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
    batch.launch("vertex_select", Grid::Items(tracks), args.concat())
}

fn cluster(batch: &mut Batch<'_>, parameters: Parameters) -> Result<(), Error> {
    let Parameters { algorithm, min_tracks, eps, errmax, chi2max, .. } = parameters;
    let (input, selection) = (batch.input()?, batch.table("selection")?);
    let (tracks, offsets) = (input.rows().capacity(), input.rows().offsets());
    let (by_track, by_event) = (Grid::Items(tracks), Grid::Groups(batch.events()));
    let labelled = batch.product("cluster_tracks", input.rows())?;
    let (density, label) = (labelled.column("density")?, labelled.column("vertex")?);

    let slots = args![
        batch.scratch::<u32>("slot_track", tracks)?,
        batch.scratch::<f32>("slot_z", tracks)?,
        batch.scratch::<f32>("slot_variance", tracks)?,
        batch.scratch::<u32>("window_first", tracks)?,
        batch.scratch::<u32>("window_end", tracks)?,
    ];
    let (selected, variance) = (selection.column("selected")?, selection.column("variance")?);
    let args = [args![offsets, selected, input.column("z")?, variance, eps], slots.clone()];
    batch.launch("vertex_find_windows", by_event, args.concat())?;

    let slots = [args![tracks as u32], slots].concat();
    let slot_density = batch.scratch::<i32>("slot_density", tracks)?;
    let parent = batch.scratch::<u32>("parent", tracks)?;
    // DBSCAN counts neighbours by distance alone.
    let counting_chi2max = if algorithm == Algorithm::Dbscan { f32::INFINITY } else { chi2max };
    let args = args![eps, counting_chi2max, errmax * errmax, slot_density, density, parent];
    batch.launch("vertex_count_neighbours", by_track, [slots.clone(), args].concat())?;
    let args = args![slot_density, algorithm as u32, eps, chi2max, min_tracks, parent];
    batch.launch("vertex_link", by_track, [slots, args].concat())?;

    let shortcut = batch.scratch::<u32>("shortcut", tracks)?;
    let counts = batch.scratch::<u32>("cluster_counts", batch.events())?;
    let args = args![offsets, parent, density, min_tracks, shortcut, label, counts];
    batch.launch("vertex_label_tracks", by_event, args)?;

    let rows = rows_from_counts(batch, "clusters", &counts, tracks)?;
    let clusters = batch.product("clusters", &rows)?;
    let args = args![
        offsets,
        rows.offsets(),
        label,
        batch.scratch::<u32>("rough_place", tracks)?,
        batch.scratch::<u32>("rough_members", tracks)?,
        batch.product("members", input.rows())?.column("track")?,
        clusters.column("first")?,
        clusters.column("size")?,
    ];
    batch.launch("vertex_list_members", by_event, args)
}

fn fit(batch: &mut Batch<'_>, fit: Fit) -> Result<(), Error> {
    let (input, lists) = (batch.input()?, batch.table(fit.lists_in)?);
    let args = [
        vertex_tracks(batch, fit.lists_in, fit.tracks_in)?,
        measurements(batch)?,
        args![fit.cut, batch.product(fit.tracks_out, input.rows())?.column("vertex")?],
        batch.product(fit.vertices_out, lists.rows())?.columns(&["z", "w", "chi2", "ndof"])?,
    ];
    batch.launch("vertex_fit", Grid::Groups(batch.events()), args.concat())
}

fn split(batch: &mut Batch<'_>) -> Result<(), Error> {
    let (input, fitted) = (batch.input()?, batch.table("fit_vertices")?);
    let (tracks, by_event) = (input.rows().capacity(), Grid::Groups(batch.events()));
    let vertex_tracks = vertex_tracks(batch, "clusters", "fit_tracks")?;

    let splits = batch.scratch::<u8>("splits", fitted.rows().capacity())?;
    let upper = batch.scratch::<u8>("upper", tracks)?;
    let counts = batch.scratch::<u32>("new_counts", batch.events())?;
    let args = [
        vertex_tracks.clone(),
        measurements(batch)?,
        fitted.columns(&["z", "chi2", "ndof"])?,
        args![splits, upper, counts],
    ];
    batch.launch("vertex_find_splits", by_event, args.concat())?;

    let rows = rows_from_counts(batch, "split_vertices", &counts, tracks)?;
    let args = [
        vertex_tracks,
        args![splits, upper, rows.offsets()],
        batch.product("split_tracks", input.rows())?.columns(&["vertex"])?,
        batch.product("split_vertices", &rows)?.columns(&["first", "size"])?,
    ];
    batch.launch("vertex_apply_splits", by_event, args.concat())
}

fn rank(batch: &mut Batch<'_>) -> Result<(), Error> {
    let (input, fitted) = (batch.input()?, batch.table("refit_vertices")?);
    let (vertices, by_event) = (fitted.rows().capacity(), Grid::Groups(batch.events()));

    let ptv2 = batch.scratch::<f32>("ptv2", vertices)?;
    let counts = batch.scratch::<u32>("kept_counts", batch.events())?;
    let args = [
        vertex_tracks(batch, "split_vertices", "refit_tracks")?,
        args![batch.table("selection")?.column("pt2")?, fitted.column("ndof")?, ptv2, counts],
    ];
    batch.launch("vertex_sum", by_event, args.concat())?;

    let rows = rows_from_counts(batch, "vertices", &counts, vertices)?;
    let rows = batch.shrink(rows)?;
    let args = [
        args![input.rows().offsets(), fitted.rows().offsets()],
        batch.table("refit_tracks")?.columns(&["vertex"])?,
        fitted.columns(&["z", "w", "chi2", "ndof"])?,
        args![ptv2, batch.scratch::<i32>("new_number", vertices)?, rows.offsets()],
        batch.product("tracks", input.rows())?.columns(&["vertex"])?,
        batch.product("vertices", &rows)?.columns(&["z", "w", "chi2", "ndof", "ptv2", "rank"])?,
    ];
    batch.launch("vertex_rank", by_event, args.concat())
}

/// The six leading arguments from which a kernel finds the tracks of each vertex.
fn vertex_tracks(batch: &mut Batch<'_>, lists: &str, labels: &str) -> Result<Vec<Arg>, Error> {
    let lists = batch.table(lists)?;
    Ok(args![
        batch.input()?.rows().offsets(),
        lists.rows().offsets(),
        batch.table("members")?.column("track")?,
        lists.column("first")?,
        lists.column("size")?,
        batch.table(labels)?.column("vertex")?,
    ])
}

/// Each track's z and its variance.
fn measurements(batch: &mut Batch<'_>) -> Result<Vec<Arg>, Error> {
    Ok(args![batch.input()?.column("z")?, batch.table("selection")?.column("variance")?])
}
