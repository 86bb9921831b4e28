//! The products and the launch sequence, the same on every backend.

use std::ops::Range;
use std::sync::Arc;

use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, Grid, Stage};
use coincide_core::conditions::Conditions;
use coincide_core::table::{Column, Schema, Table};
use coincide_core::{Error, args};

use super::conditions::Detector;
use crate::bins;
use crate::clue::stages::Source;
use crate::clue::{self, WEIGHTS};
use crate::events::{in_events, of_events};
use crate::maths::largest_square;
use crate::scan::roomy_rows_from_sizes;

/// As in `kernels-cl/hgcal/rechits.cl`.
const HITS_PER_ITEM: usize = 4;
/// Only hits within this many cm of a cluster's most energetic one count for its position.
const POSITION_RADIUS: f32 = 1.3;

const RECHITS: &[&str] = &["energy", "time", "time_error", "son", "flags"];
const POSITIONS: &[&str] = &["x", "y", "z", "layer"];
const SELECTED: &[&str] = &["hit", "x", "y", "z", "layer", "weight", "noise"];
const CLUSTERS: &[&str] = &["layer", "size", "peak_hit", "energy", "x", "y", "z"];

fn schema(name: &str, row: &str, columns: &[&str]) -> Schema {
    let column = |name: &&str| match *name {
        "son" | "flags" => Column::new::<u8>(name),
        "hits" | "impossible" | "size" => Column::new::<u32>(name),
        "layer" | "hit" | "peak_hit" | "cluster" => Column::new::<i32>(name),
        _ => Column::new::<f32>(name),
    };
    Schema::new(name, row, columns.iter().map(column))
}

pub fn all(detector: &Detector, noise_cut: f32, clustering: clue::Parameters) -> Vec<Stage> {
    let packed = detector.intervals.iter().map(|interval| interval.packed(&detector.geometry));
    let intervals = Intervals(packed.collect());
    let (calibrating, locating) = (intervals.clone(), intervals.clone());
    let source =
        Source { table: Some("selected"), row: "point", scale: Some("noise"), origin: Some("hit") };

    let rechits = [schema("rechits", "hit", RECHITS)];
    let positions = [schema("positions", "hit", POSITIONS)];
    let selected = [schema("selected", "point", SELECTED)];
    let clusters =
        [schema("clusters", "cluster", CLUSTERS), schema("hit_clusters", "hit", &["cluster"])];
    let mut stages = vec![
        Stage::new("calibrate", rechits, move |batch| calibrate(batch, &calibrating)).deliver(),
        Stage::new("count", [schema("counts", "row", &["hits", "impossible"])], count).deliver(),
        Stage::new("locate", positions, move |batch| locate(batch, &locating)).deliver_aside(),
        Stage::new("select", selected, move |batch| select(batch, &intervals, noise_cut)),
    ];
    stages.extend(clue::stages::all(source, clustering));
    stages.push(Stage::new("sum", clusters, sum));
    stages
}

/// The conditions of each interval of validity.
#[derive(Clone)]
struct Intervals(Arc<[Conditions]>);

impl Intervals {
    /// The hits of each run of consecutive events in one interval, with its position.
    fn runs(&self, input: &Table) -> Result<Vec<(usize, Range<usize>)>, Error> {
        let (lumis, mut runs) = (input.column::<u32>("lumi"), Vec::<(usize, Range<usize>)>::new());
        for (event, hits) in crate::events::events(input.offsets()).enumerate() {
            let Some(first) = hits.clone().next() else { continue };
            let refuse = |problem| Error::BadRow {
                table: input.schema().name.clone(),
                event,
                row: 0,
                problem,
            };
            let interval = match lumis.map(|lumis| u64::from(lumis[first])) {
                Some(lumi) => (self.0.iter().position(|interval| interval.valid().contains(&lumi)))
                    .ok_or_else(|| {
                        refuse(format!("the conditions have no interval for lumi {lumi}"))
                    })?,
                None if self.0.len() == 1 => 0,
                None => {
                    let problem =
                        "the conditions have several intervals, so the input needs a column `lumi`";
                    return Err(refuse(problem.into()));
                }
            };
            match runs.last_mut() {
                Some((same, earlier)) if *same == interval => earlier.end = hits.end,
                _ => runs.push((interval, hits)),
            }
        }
        Ok(runs)
    }

    /// Launches a kernel over each run. It takes the run's ends, the ids, the arrays that decode
    /// them, the further `arrays` of the run's conditions, and then the `rest`.
    fn launch(
        &self,
        batch: &mut Batch<'_>,
        (kernel, hits_per_item): (&str, usize),
        arrays: &[&str],
        rest: &[Arg],
    ) -> Result<(), Error> {
        for (interval, hits) in self.runs(batch.host_input())? {
            let conditions = batch.conditions(&self.0[interval])?;
            let mut args = args![hits.start as u32, hits.end as u32, batch.input()?.column("id")?];
            for name in ["shape", "wafer_type"].iter().chain(arrays) {
                args.push(Arg::Buffer(conditions.array(name)?));
            }
            args.extend_from_slice(rest);
            batch.launch(kernel, Grid::Items(hits.len().div_ceil(hits_per_item)), args)?;
        }
        Ok(())
    }
}

fn calibrate(batch: &mut Batch<'_>, intervals: &Intervals) -> Result<(), Error> {
    batch.while_uploading(&["id", "amplitude", "jitter"], |batch| {
        let input = batch.input()?;
        let rest = [
            input.columns(&["amplitude", "jitter"])?,
            batch.product("rechits", input.rows())?.columns(RECHITS)?,
        ];
        let arrays = ["layer_weight", "responses", "timing"];
        intervals.launch(batch, ("hgcal_calibrate", HITS_PER_ITEM), &arrays, &rest.concat())?;
        batch.send_aside(&["rechits"])
    })
}

fn count(batch: &mut Batch<'_>) -> Result<(), Error> {
    let (input, events) = (batch.input()?, batch.events());
    let counts = batch.product_with_offsets("counts", events)?;
    batch.fill(&counts.column("impossible")?, 0)?;
    let args = [
        of_events(batch, input.rows()),
        batch.table("rechits")?.columns(&["flags"])?,
        crate::optional_column(batch, &input, "lumi")?,
        args![counts.rows().offsets()],
        counts.columns(&["hits", "impossible"])?,
        args![
            batch.first_bad_row(|_, _| "`lumi` must be the same for all hits of an event".into())?
        ],
    ];
    batch.launch("hgcal_count", Grid::Items(input.rows().capacity().max(events + 1)), args.concat())
}

fn locate(batch: &mut Batch<'_>, intervals: &Intervals) -> Result<(), Error> {
    let input = batch.input()?;
    let positions = batch.product("positions", input.rows())?.columns(POSITIONS)?;
    let arrays = ["wafer_pitch", "fine_x", "fine_y", "coarse_x", "coarse_y", "layer_z"];
    intervals.launch(batch, ("hgcal_locate", 1), &arrays, &positions)
}

fn select(batch: &mut Batch<'_>, intervals: &Intervals, noise_cut: f32) -> Result<(), Error> {
    let (input, energy) = (batch.input()?, batch.table("rechits")?.column("energy")?);
    let hits = input.rows().capacity();
    let is_kept = batch.scratch::<u32>("is_kept", hits)?;
    let noise = batch.scratch::<f32>("noise", hits)?;
    let too_large = batch.first_bad_row(|input, row| {
        let amplitude = input.column::<f32>("amplitude").map_or(0.0, |values| values[row]);
        let most = *WEIGHTS.end();
        format!("an `amplitude` of {amplitude:?} makes more than {most:e} GeV, which is the limit")
    })?;
    let rest = args![energy, noise_cut, is_kept, noise, too_large];
    intervals.launch(batch, ("hgcal_cut_noise", 1), &["layer_weight", "responses"], &rest)?;

    // Copies to the host run one at a time, so a read-back of the number of rows would wait for the large results.
    let (rows, kept_before) =
        roomy_rows_from_sizes(batch, "selected", &is_kept, input.rows(), hits)?;
    let args = [
        in_events(batch, input.rows()),
        args![kept_before],
        batch.table("positions")?.columns(POSITIONS)?,
        args![energy, noise],
        batch.product("selected", &rows)?.columns(SELECTED)?,
    ];
    batch.launch("hgcal_pack", Grid::Items(hits), args.concat())
}

fn sum(batch: &mut Batch<'_>) -> Result<(), Error> {
    let (input, selected, labelled) =
        (batch.input()?, batch.table("selected")?, batch.table("points")?);
    let points = selected.rows().capacity();
    let is_seed = batch.scratch::<u32>("is_seed", points)?;
    let args =
        [in_events(batch, selected.rows()), args![labelled.column("seed")?, is_seed]].concat();
    batch.launch("hgcal_mark_seeds", Grid::Items(points), args)?;
    let (rows, _) = roomy_rows_from_sizes(batch, "clusters", &is_seed, selected.rows(), points)?;

    let hit_cluster = batch.product("hit_clusters", input.rows())?.column("cluster")?;
    batch.fill(&hit_cluster, clue::NO_CLUSTER as u8)?;
    let bin = batch.scratch::<u32>("bin", points)?;
    let args = [
        in_events(batch, selected.rows()),
        args![input.rows().offsets(), rows.offsets(), selected.column("hit")?],
        args![labelled.column("cluster")?, bin, hit_cluster],
    ];
    batch.launch("hgcal_assign", Grid::Items(points), args.concat())?;

    let lists = bins::list(batch, &bin, rows.capacity())?;
    let args = [
        of_events(batch, &rows),
        args![lists.first, lists.members],
        selected.columns(&["hit", "x", "y", "z", "layer", "weight"])?,
        args![largest_square(POSITION_RADIUS)],
        batch.product("clusters", &rows)?.columns(CLUSTERS)?,
    ];
    batch.launch("hgcal_sum_clusters", Grid::Items(rows.capacity()), args.concat())
}
