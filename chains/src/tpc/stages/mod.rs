//! The products and the launch sequence, the same on every backend.
//!
//! Every table has just the rows that there are, so that kernels can take it whole.

mod fitting;
mod merging;
mod parts;

use std::sync::Arc;

use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, Grid, Rows, Stage};
use coincide_core::conditions::Conditions;
use coincide_core::device::View;
use coincide_core::table::Schema;
use coincide_core::{Error, args};

use super::Parameters;
use super::input::{self, CLUSTERS};
use super::tables::*;
use super::twins::borders::{ELECTRODE, INNER, OVER_ONE, OVER_TWO, SHALLOW, STEEP, WITHIN};
use crate::bins::Lists;
use crate::records::Record;
use crate::sort::{self, Launches};

/// As in `kernels-cl/tpc/tables.cl`: the work-items that share the entries of one track.
const LANES: usize = 32;

/// The kernels in which a work-item walks a whole track or list.
const UNEVEN: [&str; 6] =
    ["tpc_refit", "tpc_match", "tpc_order_clusters", "tpc_fit", "tpc_follow", "tpc_flag_loopers"];

const PASSES: [(&str, u32); 6] = [
    ("within", WITHIN),
    ("shallow", SHALLOW),
    ("steep", STEEP),
    ("inner", INNER),
    ("over_one", OVER_ONE),
    ("over_two", OVER_TWO),
];

pub fn all(parameters: Parameters) -> Vec<Stage> {
    let detector = bytemuck::cast_slice::<_, u32>(std::slice::from_ref(&parameters.detector));
    let conditions = Arc::new(Conditions::new("tpc", 0..=u64::MAX).with("detector", detector));
    let stage = |name: &str, products: Vec<Schema>, body: Box<Body>| {
        let conditions = conditions.clone();
        Stage::new(name, products, move |batch| {
            let detector = batch.conditions(&conditions)?.array("detector")?;
            body(&mut Work { batch, detector, parameters })
        })
    };
    let matches = |name: &str, row| {
        let borders =
            ["firsts", "seconds"].map(|list| Border::schema(&format!("{name}_{list}"), row));
        [&borders[..], &[Link::schema(&format!("{name}_links"), row)]].concat()
    };
    let result = |stage: Stage| {
        if parameters.delays_output { stage.deliver_aside() } else { stage.deliver() }
    };

    let unpacked = vec![
        Part::schema("parts", "part"),
        PartOfSegment::schema("segment_parts", "segment"),
        Joins::schema("unpacked_joins", "part"),
    ];
    let mut stages = vec![
        stage("refit", vec![Refit::schema("refits", "segment")], Box::new(parts::refit))
            .guarded(input::check),
        stage("unpack", unpacked, Box::new(parts::unpack)),
    ];
    let mut joins = "unpacked_joins".to_owned();
    let passes = PASSES
        .into_iter()
        .filter(|(_, pass)| *pass < OVER_ONE || parameters.detector.is_extended());
    for (name, pass) in passes {
        let earlier = std::mem::replace(&mut joins, format!("{name}_joins"));
        let before = earlier.clone();
        let (matching, resolving) = (
            move |work: &mut Work<'_, '_>| parts::match_parts(work, (name, pass), &before),
            move |work: &mut Work<'_, '_>| parts::resolve(work, name, &earlier),
        );
        stages.push(stage(&format!("match_{name}"), matches(name, "part"), Box::new(matching)));
        stages.push(stage(
            &format!("resolve_{name}"),
            vec![Joins::schema(&joins, "part")],
            Box::new(resolving),
        ));
    }
    let listed = |tracks, entries| {
        vec![Candidate::schema(tracks, "candidate"), Entry::schema(entries, "entry")]
    };
    let fitted = vec![
        Fit::schema("fits", "candidate"),
        Verdict::schema("verdicts", "entry"),
        Turn::schema("turns", "turn"),
        Claim::schema("fit_claims", "cluster"),
    ];
    let output =
        vec![Track::schema("tracks", "track"), TrackCluster::schema("track_clusters", "entry")];
    stages.extend([
        stage(
            "collect",
            listed("collected", "collected_entries"),
            Box::new(move |work| merging::collect(work, &joins)),
        ),
        stage(
            "match_electrode",
            matches("electrode", "candidate"),
            Box::new(|work| merging::match_sides(work, ("electrode", ELECTRODE))),
        ),
        stage("join_sides", listed("candidates", "entries"), Box::new(merging::join_sides)),
        stage(
            "rank",
            vec![Rank::schema("ranks", "candidate"), Use::schema("uses", "cluster")],
            Box::new(fitting::rank),
        ),
        stage("fit", fitted, Box::new(fitting::fit)),
        stage(
            "follow",
            vec![Claim::schema("followed_claims", "cluster")],
            Box::new(fitting::follow),
        ),
        result(stage(
            "finalize",
            vec![Claim::schema("claims", "cluster")],
            Box::new(fitting::finalize),
        )),
        stage(
            "afterburner",
            vec![Looper::schema("loopers", "candidate")],
            Box::new(fitting::afterburner),
        ),
        result(stage("output", output, Box::new(fitting::output))),
    ]);
    stages
}

type Body = dyn Fn(&mut Work<'_, '_>) -> Result<(), Error> + Send + Sync;

/// A batch, with what every stage of this chain needs.
struct Work<'a, 'b> {
    batch: &'a mut Batch<'b>,
    detector: View,
    parameters: Parameters,
}

impl Work<'_, '_> {
    fn rows(&mut self, table: &str) -> Result<Rows, Error> {
        Ok(self.batch.table(table)?.rows().clone())
    }

    fn column(&mut self, table: &str, column: &str) -> Result<View, Error> {
        self.batch.table(table)?.column(column)
    }

    /// Whole tables, as arguments.
    fn tables(&mut self, names: &[&str]) -> Result<Vec<Arg>, Error> {
        names.iter().map(|name| self.batch.whole(name).map(Arg::Buffer)).collect()
    }

    /// Whole new products, as arguments.
    fn products(&mut self, names: &[&str], rows: &Rows) -> Result<Vec<Arg>, Error> {
        names.iter().try_for_each(|name| self.batch.product(name, rows).map(drop))?;
        self.tables(names)
    }

    /// A `u32` of scratch for each of `rows`, under each name.
    fn scratch<const N: usize>(
        &mut self,
        names: [&str; N],
        rows: &Rows,
    ) -> Result<[View; N], Error> {
        let views = names.map(|name| self.batch.scratch::<u32>(name, rows.capacity()));
        Ok(views
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?
            .try_into()
            .expect("there is one for each name"))
    }

    /// The clusters' offsets, and some of their columns.
    fn clusters(&mut self, columns: &[&str]) -> Result<Vec<Arg>, Error> {
        let clusters = self.batch.table(CLUSTERS)?;
        Ok([args![clusters.rows().offsets()], clusters.columns(columns)?].concat())
    }

    /// The clusters as [`Hit`]s. Those that `tracks` counts more than once are flagged.
    fn hits(&mut self, tracks: Option<View>) -> Result<View, Error> {
        let clusters = self.batch.table(CLUSTERS)?;
        let (count, has_tracks) = (clusters.rows().capacity(), u32::from(tracks.is_some()));
        let hits = self.room_for_hits("hits", count)?;
        let tracks = tracks.map_or_else(|| self.batch.scratch::<u32>("tracks", 0), Ok)?;
        let args = [
            args![count as u32],
            clusters.columns(&["sector", "row", "flags", "y", "z", "charge"])?,
            args![tracks, has_tracks, hits],
        ];
        self.batch.launch("tpc_pack_clusters", Grid::Items(count), args.concat())?;
        Ok(hits)
    }

    fn room_for_hits(&mut self, name: &str, count: usize) -> Result<View, Error> {
        self.batch.scratch::<u32>(name, count * size_of::<Hit>() / size_of::<u32>())
    }

    /// Runs this many work-items of a kernel that takes the batch's shape first.
    fn launch<const N: usize>(
        &self,
        kernel: &str,
        items: usize,
        args: [Vec<Arg>; N],
    ) -> Result<(), Error> {
        let grid =
            if UNEVEN.contains(&kernel) { Grid::UnevenItems(items) } else { Grid::Items(items) };
        self.batch.launch(kernel, grid, [args![self.batch.shape()], args.concat()].concat())
    }

    /// Runs a kernel that gives each of `rows` a bin and a key, and sorts by them.
    fn sort(
        &mut self,
        kernel: &str,
        rows: &Rows,
        leading: Vec<Arg>,
        (bins, launches): (usize, Launches),
    ) -> Result<Lists, Error> {
        let [bin, key] = self.scratch(["bin", "key"], rows)?;
        self.launch(kernel, rows.capacity(), [leading, args![bin, key]])?;
        sort::list(self.batch, &bin, bins, &key, launches)
    }

    /// For [`Work::sort`], when the bins are the events.
    fn by_event(&self) -> (usize, Launches) {
        (self.batch.events(), Launches::One)
    }
}
