//! Events with very many tracks or points close together.

use coincide::chain::{Chain, Pipeline, RunOptions, Wanted};
use coincide::chains::{ClueChain, HgcalChain, VertexChain};
use coincide::table::Table;
use coincide::{Error, Target};
use proptest::prelude::*;

use crate::common::points::{Point, clouds};
use crate::common::{assert_same, scalar, settings};

const LIMIT: usize = 65_536;

fn run(
    target: &Target,
    chain: &dyn Chain,
    parameters: &str,
    input: &Table,
) -> Result<Vec<Table>, Error> {
    let mut pipeline = Pipeline::new(
        &target.open().unwrap(),
        chain,
        &settings(parameters),
        &RunOptions::default(),
    )
    .unwrap();
    let products = pipeline.run(input, Wanted::Final);
    assert_eq!(pipeline.take_findings(), []);
    products
}

fn assert_refused(ended: Result<Vec<Table>, Error>, place: (usize, usize)) {
    let Err(Error::BadRow { event, row, problem, .. }) = ended else { panic!("it is not refused") };
    assert!(
        (event, row) == place && problem.starts_with("more than 65536 "),
        "{event}, {row}: {problem}"
    );
}

/// An event of 3 rows, and then one of 5 and a `crowd`.
fn offsets(crowd: usize) -> [u32; 3] {
    [0, 3, 8 + crowd as u32]
}

fn apart_and_then(crowd: usize, value: f32) -> Vec<f32> {
    (1..=8).map(|place| 100.0 * place as f32).chain(vec![value; crowd]).collect()
}

pub fn more_tracks_within_eps_than_the_limit_are_refused(target: &Target) {
    let (offsets, ones) = (offsets(LIMIT + 1), vec![1_f32; LIMIT + 9]);
    let z = apart_and_then(LIMIT + 1, 0.5);
    let tracks = |pt: &[f32]| {
        Table::builder("input", "track", &offsets)
            .column("z", &z)
            .column("ez", &ones)
            .column("pt", pt)
            .build()
            .unwrap()
    };
    assert_refused(run(target, &VertexChain, "", &tracks(&ones)), (1, 5));
    if target.name() == "scalar" {
        // A track that is not selected does not count. DBSCAN needs no pairs for such an event.
        let one_slow = [&ones[1..], &[0.0]].concat();
        let products = run(target, &VertexChain, "algorithm=dbscan errmax=2", &tracks(&one_slow));
        assert_eq!(products.unwrap()[0].rows(), LIMIT);
    }
}

pub fn more_points_in_a_cell_than_the_limit_are_refused(target: &Target) {
    let (offsets, rows) = (offsets(LIMIT + 1), LIMIT + 9);
    let (x, zeros, layers, ones) =
        (apart_and_then(LIMIT + 1, 0.0), vec![0_f32; rows], vec![0_i32; rows], vec![1_f32; rows]);
    let points = Table::builder("input", "index", &offsets)
        .column("x", &x)
        .column("y", &zeros)
        .column("layer", &layers);
    assert_refused(
        run(target, &ClueChain, "", &points.column("weight", &ones).build().unwrap()),
        (1, 5),
    );

    let real =
        HgcalChain.generator(&settings("")).unwrap().batch(&HgcalChain.input(), 1, 1).unwrap();
    let amplitudes = Vec::from_iter((0..rows).map(|hit| if hit < 8 { 0_f32 } else { 1000.0 }));
    let ids = vec![real.column::<u32>("id").unwrap()[0]; rows];
    let hits = Table::builder("input", "hit", &offsets)
        .column("id", &ids)
        .column("amplitude", &amplitudes)
        .column("jitter", &zeros);
    assert_refused(run(target, &HgcalChain, "", &hits.build().unwrap()), (1, 5));
}

/// A further event with a crowd makes the whole batch search in widening steps.
pub fn a_search_in_steps_finds_the_same_nearest_highers(target: &Target) {
    let (scalar, device) = (scalar(), target.open().unwrap());
    let cases = if target.name() == "scalar" { 64 } else { 4 };
    let config = ProptestConfig { cases, failure_persistence: None, ..ProptestConfig::default() };
    proptest!(config, |(mut cloud in clouds(150))| {
        let expected = cloud.run(&scalar, &RunOptions::default(), Wanted::Final);
        let (events, point) = (cloud.events.len(), |layer: i32| Point { x: 0.0, y: 0.0, layer: layer.max(260), weight: 1.0 });
        cloud.events.push((0..4100).map(point).collect());
        let actual = cloud.run(&device, &RunOptions::default(), Wanted::Final);
        assert_same(&expected, &[actual[0].select(0..events).unwrap()]);
    });
}

/// An event this large has its vertices ranked by a sort, and its trees shortened twice.
pub fn a_huge_event_changes_nothing_for_the_others(target: &Target) {
    let generator = VertexChain
        .generator(&settings("tracks=900,2500,17000 vertices=300 spread=100 z_step=0.01"))
        .unwrap();
    let input = generator.batch(&VertexChain.input(), 1, 3).unwrap();
    let mut reference =
        Pipeline::new(&scalar(), &VertexChain, &settings(""), &RunOptions::default()).unwrap();
    let actual = run(target, &VertexChain, "", &input).unwrap();
    for event in 0..3 {
        let own = |table: &Table| table.select(event..event + 1).unwrap();
        assert_same(
            &reference.run(&own(&input), Wanted::Final).unwrap(),
            &Vec::from_iter(actual.iter().map(own)),
        );
    }
}
