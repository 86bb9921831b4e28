//! The products and the launch sequence, the same on every backend.

use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, DeviceTable, Grid, Stage};
use coincide_core::device::View;
use coincide_core::table::{Column, Schema, Table};
use coincide_core::{Error, args};

use super::twins::{BINS_PER_POINT, Point, STEPS_PER_PASS};
use super::{Parameters, WEIGHTS};
use crate::events::in_events;
use crate::maths::largest_square;
use crate::optional_column;
use crate::scan::scan;

/// Any smaller distance can square to zero.
const LEAST_REACH: f32 = 1e-18;
const PLACE: [&str; 3] = ["x", "y", "layer"];

/// Where the points are: in a table with no spare rows, and the columns of the chain `clue`.
#[derive(Clone, Copy)]
pub struct Source {
    /// An earlier product, or else the input.
    pub table: Option<&'static str>,
    pub row: &'static str,
    /// A column that multiplies `rhoc`.
    pub scale: Option<&'static str>,
}

impl Source {
    fn points(self, batch: &mut Batch<'_>) -> Result<DeviceTable, Error> {
        match self.table {
            Some(name) => batch.table(name),
            None => batch.input(),
        }
    }

    fn forward(self, batch: &mut Batch<'_>, product: &str) -> Result<(), Error> {
        // In a longer chain the points are no result.
        if self.table.is_some() { Ok(()) } else { batch.forward(product, "points") }
    }
}

pub fn all(source: Source, parameters: Parameters) -> [Stage; 3] {
    let (float, int) = (Column::new::<f32>, Column::new::<i32>);
    let columns =
        [float("rho"), float("delta"), int("nearest"), Column::new::<u8>("seed"), int("cluster")];
    let stage = |name, table, columns: &[Column], body: fn(&mut Batch<'_>, _, _) -> _| {
        let product = Schema::new(table, source.row, columns.to_vec());
        Stage::new(name, [product], move |batch| body(batch, source, parameters))
    };
    [
        stage("density", "densities", &columns[..1], density),
        stage("nearest", "nearest_higher", &columns[1..3], nearest),
        stage("label", "points", &columns, label),
    ]
}

/// The points by tile, for a search within `radius`.
struct Bins {
    radius: f32,
    /// Each point's bin and its place in that.
    binned: Vec<Arg>,
    first_slot: View,
}

/// A distance just above the radius can round down to it.
fn reach(radius: f32) -> f32 {
    (radius * 1.001).max(LEAST_REACH)
}

/// Fills the slots, and returns the leading arguments of a search that needs each neighbour's `value`.
fn search(
    batch: &mut Batch<'_>,
    points: &DeviceTable,
    bins: Bins,
    value: View,
) -> Result<Vec<Arg>, Error> {
    let Bins { radius, binned, first_slot } = bins;
    let (count, reach) = (points.rows().capacity(), reach(radius));
    let slots = args![
        first_slot,
        batch.scratch::<u32>("slot_point", count)?,
        batch.scratch::<u32>("slots", count * size_of::<Point>() / size_of::<u32>())?,
    ];
    let args = [args![count as u32], binned, points.columns(&PLACE)?, args![value], slots.clone()];
    batch.launch("clue_fill_slots", Grid::Items(count), args.concat())?;
    let search = args![reach, reach.recip(), largest_square(radius)];
    Ok([in_events(batch, points.rows()), slots, search].concat())
}

fn find_bins(batch: &mut Batch<'_>, source: Source, radius: f32) -> Result<Bins, Error> {
    let points = source.points(batch)?;
    let (count, events) = (points.rows().capacity(), in_events(batch, points.rows()));
    let sizes = batch.scratch::<u32>("bin_sizes", BINS_PER_POINT * count)?;
    let binned =
        args![batch.scratch::<u32>("bin", count)?, batch.scratch::<u32>("place_in_bin", count)?];
    batch.fill(&sizes, 0)?;
    let args =
        [events, points.columns(&PLACE)?, args![reach(radius).recip(), sizes], binned.clone()];
    batch.launch("clue_find_bins", Grid::Items(count), args.concat())?;
    Ok(Bins { radius, binned, first_slot: scan(batch, "bin_first", &sizes)? })
}

fn density(batch: &mut Batch<'_>, source: Source, parameters: Parameters) -> Result<(), Error> {
    let find = |batch: &mut Batch<'_>| find_bins(batch, source, parameters.dc);
    let (bins, first_bad_row) = match source.table {
        // An earlier stage has refused any bad row of its own input.
        Some(_) => (find(batch)?, batch.scratch::<u32>("no_bad_row", 1)?),
        None => batch.while_uploading(&PLACE, |batch| {
            Ok((find(batch)?, batch.first_bad_row(describe_bad_point)?))
        })?,
    };
    let points = source.points(batch)?;
    let search = search(batch, &points, bins, points.column("weight")?)?;
    let rho = batch.product("densities", points.rows())?.column("rho")?;
    let args = [search, args![parameters.neighbour_weight, rho, first_bad_row]];
    batch.launch("clue_density", Grid::Items(points.rows().capacity()), args.concat())?;
    source.forward(batch, "densities")
}

fn describe_bad_point(input: &Table, row: usize) -> String {
    let value = |name| input.column::<f32>(name).map_or(0.0, |values| values[row]);
    match ["x", "y"].into_iter().find(|name| !value(name).is_finite()) {
        Some(name) => format!("`{name}` must be finite, not {}", value(name)),
        None => {
            let (weight, (least, most)) = (value("weight"), WEIGHTS.into_inner());
            format!("`weight` must be 0 or from {least:.2e} to {most:e} in size, not {weight:?}")
        }
    }
}

fn nearest(batch: &mut Batch<'_>, source: Source, parameters: Parameters) -> Result<(), Error> {
    let (points, rho) = (source.points(batch)?, batch.table("densities")?.column("rho")?);
    let bins = find_bins(batch, source, parameters.seed_delta.max(parameters.outlier_delta))?;
    let args = [
        search(batch, &points, bins, rho)?,
        batch.product("nearest_higher", points.rows())?.columns(&["delta", "nearest"])?,
    ];
    batch.launch("clue_nearest_higher", Grid::Items(points.rows().capacity()), args.concat())?;
    source.forward(batch, "nearest_higher")
}

fn label(batch: &mut Batch<'_>, source: Source, parameters: Parameters) -> Result<(), Error> {
    let points = source.points(batch)?;
    let (count, events) = (points.rows().capacity(), in_events(batch, points.rows()));
    let labelled = batch.product("points", points.rows())?;
    let Parameters { rhoc, seed_delta, outlier_delta, .. } = parameters;
    let is_seed = batch.scratch::<u32>("is_seed", count)?;
    let mut leader = batch.scratch::<u32>("leader", count)?;
    let args = [
        events.clone(),
        batch.table("densities")?.columns(&["rho"])?,
        batch.table("nearest_higher")?.columns(&["delta", "nearest"])?,
        optional_column(batch, &points, source.scale.unwrap_or_default())?,
        args![rhoc, seed_delta, outlier_delta, is_seed, leader],
        labelled.columns(&["rho", "delta", "nearest"])?,
    ];
    batch.launch("clue_classify", Grid::Items(count), args.concat())?;

    let mut further = batch.scratch::<u32>("further_leader", count)?;
    for _ in 0..count.max(1).ilog(STEPS_PER_PASS) {
        batch.launch(
            "clue_shorten_chains",
            Grid::Items(count),
            args![count as u32, leader, further],
        )?;
        (leader, further) = (further, leader);
    }
    let seeds_before = scan(batch, "seeds_before", &is_seed)?;
    let args = [events, args![leader, seeds_before], labelled.columns(&["seed", "cluster"])?];
    batch.launch("clue_label", Grid::Items(count), args.concat())
}
