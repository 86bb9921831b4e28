//! Batches that are divided into parts, and launches that are replayed.

use coincide::chain::{
    Batch, Batching, Chain, Pipeline, RunOptions, SettingError, Settings, Stage, Wanted,
};
use coincide::chains::{self, ClueChain, TpcChain, VertexChain};
use coincide::program::Program;
use coincide::table::{Column, Schema, Table};
use coincide::{Error, Target};

use crate::common::{assert_same, scalar, settings};

fn in_parts(target: &Target, chain: &dyn Chain, parts: usize) -> Pipeline {
    let mut options = RunOptions::default();
    (options.parts, options.poison) = (Some(parts), Some(0xa5));
    Pipeline::new(&target.open().unwrap(), chain, &Settings::new(), &options).unwrap()
}

/// A timed pipeline neither divides nor replays.
fn plain(chain: &dyn Chain) -> Pipeline {
    let mut options = RunOptions::default();
    options.timed = true;
    Pipeline::new(&scalar(), chain, &Settings::new(), &options).unwrap()
}

fn generate(chain: &dyn Chain, parameters: &str, seed: u64, events: usize) -> Table {
    chain.generator(&settings(parameters)).unwrap().batch(&chain.input(), seed, events).unwrap()
}

pub fn a_divided_batch_gives_the_products_of_a_whole_one(target: &Target) {
    for chain in chains::all() {
        let parameters = match chain.name() {
            "vertex" => "tracks=700,0,0,2100,33",
            "tpc" => "primaries=5",
            _ => "",
        };
        let (input, mut reference) = (generate(&*chain, parameters, 1, 5), plain(&*chain));
        for (parts, wanted) in [(2, Wanted::All), (3, Wanted::Final), (9, Wanted::Final)] {
            let mut pipeline = in_parts(target, &*chain, parts);
            assert_same(
                &reference.run(&input, wanted).unwrap(),
                &pipeline.run(&input, wanted).unwrap(),
            );
            assert_eq!(pipeline.take_findings(), []);
        }
    }
}

/// The batches come round again, and are all enqueued before the first is taken.
pub fn a_replay_fits_other_events_of_its_shape(target: &Target) {
    let sizes = ["500,130", "510,125", "0,640", "2049,1", "30,2040", "500,130", "2100,20", "7,7"];
    let inputs = Vec::from_iter(
        (0..)
            .zip(sizes)
            .map(|(seed, tracks)| generate(&VertexChain, &format!("tracks={tracks}"), seed, 2)),
    );
    for parts in [1, 2] {
        let (mut pipeline, mut reference) =
            (in_parts(target, &VertexChain, parts), plain(&VertexChain));
        for wanted in [Wanted::Final, Wanted::All] {
            let pending =
                Vec::from_iter(inputs.iter().map(|input| pipeline.acquire(input, wanted).unwrap()));
            for (input, pending) in inputs.iter().zip(pending) {
                assert_same(&reference.run(input, wanted).unwrap(), &pending.produce().unwrap());
            }
        }
        assert_eq!(pipeline.take_findings(), []);
    }
}

pub fn a_bad_row_in_a_later_part_is_named_as_in_a_whole_batch(target: &Target) {
    let spoil = |table: &Table, name: &str| {
        let row = table.event_rows(3).start + 2;
        let mut columns = Vec::from_iter(table.columns().map(|values| values.bytes.to_vec()));
        columns[table.schema().position(name).unwrap()][4 * row..][..4]
            .copy_from_slice(&f32::NAN.to_ne_bytes());
        Table::new(table.schema().clone(), table.offsets(), &columns)
            .unwrap()
            .with_related(table.related().to_vec())
            .unwrap()
    };
    // A kernel finds the first, and the host the second.
    for (chain, parameters) in [(&ClueChain as &dyn Chain, "points=50"), (&TpcChain, "primaries=5")]
    {
        let good = generate(chain, parameters, 1, 4);
        let (bad, mut pipeline) = (spoil(&good, "y"), in_parts(target, chain, 3));
        let error = pipeline.run(&bad, Wanted::Final).unwrap_err();
        assert!(matches!(error, Error::BadRow { event: 3, row: 2, .. }), "{error}");
        assert_same(
            &plain(chain).run(&good, Wanted::Final).unwrap(),
            &pipeline.run(&good, Wanted::Final).unwrap(),
        );
    }
}

/// It promises that it can be replayed, and then reads from the device.
struct Reading;

impl Chain for Reading {
    fn name(&self) -> &str {
        "reading"
    }

    fn input(&self) -> Schema {
        VertexChain.input()
    }

    fn program(&self) -> Program {
        VertexChain.program()
    }

    fn batching(&self) -> Batching {
        VertexChain.batching()
    }

    fn stages(&self, _: &Settings) -> Result<Vec<Stage>, SettingError> {
        let product = Schema::new("unused", "row", [Column::new::<u8>("value")]);
        Ok(vec![Stage::new("read", [product], |batch: &mut Batch<'_>| {
            let z = batch.input()?.column("z")?;
            batch.read::<f32>(&z)?.wait().map(drop)
        })])
    }
}

pub fn a_replayed_stage_may_not_read_from_the_device(target: &Target) {
    let error = in_parts(target, &Reading, 1)
        .run(&generate(&VertexChain, "", 1, 1), Wanted::Final)
        .unwrap_err();
    assert!(error.to_string().contains("may only launch, fill and copy on the device"), "{error}");
}
