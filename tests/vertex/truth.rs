//! Physics against the generator's truth, and memory against the size of the input.

use std::collections::BTreeMap;

use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::VertexChain;
use coincide::table::Table;

fn settings(pairs: &[(&str, &str)]) -> Settings {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Events with their truth.
fn generate(events: usize, parameters: &[(&str, &str)]) -> Table {
    let generator = VertexChain.generator(&settings(parameters)).unwrap();
    generator.batch(&generator.schema(), 2024, events).unwrap()
}

fn pipeline(parameters: &[(&str, &str)]) -> Pipeline {
    Pipeline::new(
        &crate::common::scalar(),
        &VertexChain,
        &settings(parameters),
        &RunOptions::default(),
    )
    .unwrap()
}

#[derive(Debug)]
struct Performance {
    /// The share of true vertices that have a found one within `MATCH`.
    efficiency: f64,
    /// The share of found vertices that have no true one within `MATCH`.
    fake_rate: f64,
    /// The mean and root mean square of z found minus z true over the matches, in µm.
    bias: f64,
    resolution: f64,
    /// The root mean square that a weighted mean of each one's own tracks would have, in µm.
    best_resolution: f64,
}

/// 300 µm.
const MATCH: f64 = 0.03;

fn measure(pile_up: &str, parameters: &[(&str, &str)]) -> Performance {
    let input = generate(200, &[("vertices", pile_up)]);
    let vertices = pipeline(parameters).run(&input, Wanted::Final).unwrap().remove(0);
    let floats = |table: &Table, name| -> Vec<f64> {
        table.column::<f32>(name).unwrap().iter().map(|&x| x.into()).collect()
    };
    let (true_z, ez, found_z) =
        (floats(&input, "true_z"), floats(&input, "ez"), floats(&vertices, "z"));
    let true_vertex = input.column::<i32>("true_vertex").unwrap();

    let (mut true_count, mut fakes, mut matches) = (0, 0, Vec::new());
    for event in 0..input.events() {
        let mut truths = BTreeMap::new();
        for track in input.event_rows(event).filter(|&track| true_vertex[track] >= 0) {
            truths.entry(true_vertex[track]).or_insert((true_z[track], 0.0)).1 +=
                ez[track].powi(-2);
        }
        let found = &found_z[vertices.event_rows(event)];
        true_count += truths.len();
        fakes += found
            .iter()
            .filter(|&z| truths.values().all(|(truth, _)| (z - truth).abs() > MATCH))
            .count();
        for (truth, weight) in truths.values() {
            let closest =
                found.iter().map(|z| z - truth).min_by(|a, b| a.abs().total_cmp(&b.abs()));
            matches.extend(
                closest.filter(|error| error.abs() <= MATCH).map(|error| (error, 1.0 / weight)),
            );
        }
    }
    let mean =
        |term: fn(&(f64, f64)) -> f64| matches.iter().map(term).sum::<f64>() / matches.len() as f64;
    let performance = Performance {
        efficiency: matches.len() as f64 / true_count as f64,
        fake_rate: fakes as f64 / vertices.rows() as f64,
        bias: 1e4 * mean(|(error, _)| *error),
        resolution: 1e4 * mean(|(error, _)| error * error).sqrt(),
        best_resolution: 1e4 * mean(|(_, variance)| *variance).sqrt(),
    };
    println!("pile-up {pile_up}, {parameters:?}: {performance:.3?}");
    performance
}

#[test]
fn isolated_vertices_are_found_about_as_precisely_as_their_tracks_allow() {
    for algorithm in ["density", "dbscan", "iterative"] {
        let found = measure("5", &[("algorithm", algorithm), ("errmax", "0.025")]);
        assert!(found.efficiency > 0.97 && found.fake_rate < 0.01, "{found:?}");
        assert!(
            found.bias.abs() < 4.0 && found.resolution < 1.3 * found.best_resolution,
            "{found:?}"
        );
    }
}

#[test]
fn the_defaults_find_most_vertices_at_pile_up_50() {
    // Vertices that merge with a neighbour cost efficiency and resolution. The density algorithm
    // also leans upward by about 6 µm, mirrored events or not, since lower z wins its ties.
    for (algorithm, efficiency, resolution, bias) in
        [("density", 0.92, 85.0, 8.0), ("dbscan", 0.86, 100.0, 2.0), ("iterative", 0.91, 82.0, 2.0)]
    {
        let found = measure("50", &[("algorithm", algorithm)]);
        assert!(found.efficiency > efficiency && found.fake_rate < 0.02, "{found:?}");
        assert!(found.bias.abs() < bias && found.resolution < resolution, "{found:?}");
    }
}

#[test]
fn memory_is_linear_in_the_tracks() {
    // The input with its truth and the products take 129, and scratch 24, or 36 in an event that is sorted. A
    // batch that can be replayed has room for some more tracks: 7% more for the first. The rest is alignment.
    for (events, tracks, least) in
        [(20, "525", 164), (400, "525", 153), (1, "2000", 153), (1, "40000", 165)]
    {
        let input = generate(events, &[("tracks", tracks), ("vertices", "200")]);
        let mut pipeline = pipeline(&[]);
        pipeline.run(&input, Wanted::Final).unwrap();
        let bytes_per_track = pipeline.peak_bytes() / input.rows();
        assert!(
            (least..least + 8).contains(&bytes_per_track),
            "{bytes_per_track} for {events} x {tracks}"
        );
    }
}

#[test]
fn an_event_does_not_depend_on_its_batch() {
    let input = generate(5, &[]);
    let together = pipeline(&[]).run(&input, Wanted::All).unwrap();
    let alone = pipeline(&[]).run(&input.select(3..4).unwrap(), Wanted::All).unwrap();
    for (together, alone) in together.iter().zip(&alone) {
        assert_eq!(coincide::compare::compare(&together.select(3..4).unwrap(), alone), None);
    }
}
