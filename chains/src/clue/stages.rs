//! The products and the launch sequence, the same on every backend.

use coincide_core::chain::{Batch, DeviceTable, Grid, Stage};
use coincide_core::table::{Column, Schema, Table};
use coincide_core::{Error, args};

use super::tiles::{LEAST_REACH, PLACE, Tiles};
use super::twins::{CROWDED, MAX_CROWD, STEPS_PER_PASS};
use super::{Parameters, WEIGHTS, is_weight};
use crate::events::{in_events, of_events};
use crate::optional_column;
use crate::scan::scan;

/// Among so few points, even a search of all pairs is quick.
const FEW_POINTS: usize = 4096;
/// The ratio between the radii of successive searches for the nearest higher.
const WIDENING: f32 = 4.0;
/// The narrowest of them, as a share of `dc`. The limit on crowds leaves few points in its tiles.
const NARROWEST: f32 = 1.0 / 256.0;

/// Where the points are: in a table with the columns of the chain `clue`.
#[derive(Clone, Copy)]
pub struct Source {
    /// An earlier product, or else the input.
    pub table: Option<&'static str>,
    pub row: &'static str,
    /// A column that multiplies `rhoc`.
    pub scale: Option<&'static str>,
    /// For an earlier product, the column with each point's row in its event of the input.
    pub origin: Option<&'static str>,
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

fn density(batch: &mut Batch<'_>, source: Source, parameters: Parameters) -> Result<(), Error> {
    let start = |batch: &mut Batch<'_>| {
        let points = source.points(batch)?;
        // An earlier stage has refused any bad value of its own input.
        let describe = if source.table.is_some() { describe_crowd } else { describe_bad_point };
        Ok((Tiles::new(batch, points, parameters.dc)?, batch.first_bad_row(describe)?))
    };
    let (tiles, first_bad_row) = match source.table {
        Some(_) => start(batch)?,
        None => batch.while_uploading(&PLACE, start)?,
    };
    let points = source.points(batch)?;
    let rho = batch.product("densities", points.rows())?.column("rho")?;
    let rest = [
        args![parameters.neighbour_weight, rho, first_bad_row, batch.input()?.rows().offsets()],
        optional_column(batch, &points, source.origin.unwrap_or_default())?,
    ];
    tiles.fill(batch, &points.column("weight")?)?;
    tiles.search(batch, "clue_density", rest.concat())?;
    source.forward(batch, "densities")
}

fn describe_bad_point(input: &Table, row: usize) -> String {
    let value = |name| input.column::<f32>(name).map_or(0.0, |values| values[row]);
    match ["x", "y"].into_iter().find(|name| !value(name).is_finite()) {
        Some(name) => format!("`{name}` must be finite, not {}", value(name)),
        None if is_weight(value("weight")) => describe_crowd(input, row),
        None => {
            let (weight, (least, most)) = (value("weight"), WEIGHTS.into_inner());
            format!("`weight` must be 0 or from {least:.2e} to {most:e} in size, not {weight:?}")
        }
    }
}

fn describe_crowd(_: &Table, _: usize) -> String {
    format!(
        "more than {MAX_CROWD} points, which is the limit, share this one's cell of the search grid, whose side is `dc`"
    )
}

/// In a crowd, most points have a higher one close by. So where the tiles of the full radius are crowded,
/// the search starts with a radius whose tiles are not, and widens for the points that have found none.
fn nearest(batch: &mut Batch<'_>, source: Source, parameters: Parameters) -> Result<(), Error> {
    let (points, rho) = (source.points(batch)?, batch.table("densities")?.column("rho")?);
    let results = batch.product("nearest_higher", points.rows())?.columns(&["delta", "nearest"])?;
    let search = |batch: &Batch<'_>, tiles: &Tiles, max_crowd: u32, is_wider: bool| {
        let rest = [args![max_crowd, u32::from(is_wider)], results.clone()].concat();
        tiles.search(batch, "clue_nearest_higher", rest)
    };
    let mut radius = parameters.seed_delta.max(parameters.outlier_delta);
    let narrowest = (NARROWEST * parameters.dc).max(LEAST_REACH);
    // Narrowing needs a read-back, which in `hgcal` would wait behind the copies of its earlier results. So
    // that chain narrows only where the radius is much larger than `dc`.
    let may_narrow = points.rows().capacity() > FEW_POINTS
        && (source.table.is_none() || radius > WIDENING * parameters.dc);
    let (mut tiles, mut wider) = (Tiles::new(batch, points, radius)?, Vec::new());
    loop {
        tiles.fill(batch, &rho)?;
        if !may_narrow || radius <= narrowest {
            search(batch, &tiles, u32::MAX, false)?;
            break;
        }
        // The search is enqueued before the host knows whether it will do anything, to keep the device busy.
        let crowd = batch.read::<u32>(&tiles.largest_crowd()?)?;
        search(batch, &tiles, CROWDED, false)?;
        if crowd.wait()?[0] <= CROWDED {
            break;
        }
        wider.push(radius);
        radius /= WIDENING;
        tiles.bin(batch, radius)?;
    }
    while let Some(radius) = wider.pop() {
        tiles.bin(batch, radius)?;
        tiles.fill(batch, &rho)?;
        search(batch, &tiles, u32::MAX, true)?;
    }
    source.forward(batch, "nearest_higher")
}

fn label(batch: &mut Batch<'_>, source: Source, parameters: Parameters) -> Result<(), Error> {
    let points = source.points(batch)?;
    let (count, events) = (points.rows().capacity(), of_events(batch, points.rows()));
    let labelled = batch.product("points", points.rows())?;
    let Parameters { rhoc, seed_delta, outlier_delta, .. } = parameters;
    let is_seed = batch.scratch::<u32>("is_seed", count)?;
    let mut leader = batch.scratch::<u32>("leader", count)?;
    let args = [
        in_events(batch, points.rows()),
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
            [events.clone(), args![leader, further]].concat(),
        )?;
        (leader, further) = (further, leader);
    }
    let seeds_before = scan(batch, "seeds_before", &is_seed)?;
    let args = [events, args![leader, seeds_before], labelled.columns(&["seed", "cluster"])?];
    batch.launch("clue_label", Grid::Items(count), args.concat())
}
