//! What it costs to collect the `default` metrics, and to trace a run as well.
//!
//! Each round times a chain end to end four ways, in an order that rotates: plain, with metrics,
//! traced, and plain again. The difference between the two plain ones is the noise.

mod common;

use std::env;
use std::time::{Duration, Instant};

use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::{ClueChain, TpcChain, VertexChain};
use coincide::table::Table;
use coincide::{Recorder, Target};

use common::{Outcome, Workload, settings};

const ROUNDS: usize = 9;
/// Of each way in each round: longer than any source's period, so that the collector's own work is in it.
const TURN: Duration = Duration::from_millis(120);
/// A kernel's first launches are all timed, which a long run does not notice.
const WARM_UP_RUNS: usize = 32;
const PERIOD: Duration = Duration::from_millis(10);

fn main() -> Outcome<()> {
    let filter = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let mut targets = common::targets()?;
    targets.retain(|target| target.name() != "scalar");
    if targets.is_empty() {
        return Err("there is no real device to measure".into());
    }
    let clue = settings(&[("dc", 3), ("seed_delta", 5), ("outlier_delta", 5), ("rhoc", 8)]);
    let workloads: [(_, &dyn Chain, _, &[_], _); 3] = [
        (
            "vertex/1000x525",
            &VertexChain,
            Settings::new(),
            &[("tracks", 525), ("vertices", 50)],
            1000,
        ),
        ("clue/million", &ClueChain, clue, &[("layers", 100), ("points", 10_000)], 1),
        ("tpc/one-event", &TpcChain, Settings::new(), &[("primaries", 3500)], 1),
    ];
    for (name, chain, parameters, generator, events) in workloads {
        if filter.as_ref().is_some_and(|filter| !name.contains(filter)) {
            continue;
        }
        let input = chain.generator(&settings(generator))?.batch(&chain.input(), 1, events)?;
        let workload = Workload::new(chain, parameters.clone(), input)?;
        for target in &targets {
            let [plain, sampled, traced, again] = measure(&workload, (chain, &parameters), target)?;
            println!(
                "{name} on {} ({}): {:.3} ms plain; metrics {}, trace {}, noise {}",
                target.name(),
                target.info().name,
                quartiles(plain.clone())[1] * 1e3,
                excess(&sampled, &plain),
                excess(&traced, &plain),
                excess(&again, &plain),
            );
        }
    }
    Ok(())
}

/// For each of the four ways, the seconds that a run took in each round.
fn measure(
    workload: &Workload<'_>,
    (chain, parameters): (&dyn Chain, &Settings),
    target: &Target,
) -> Outcome<[Vec<f64>; 4]> {
    let recorders = [Recorder::for_table, Recorder::with_metrics].map(|new| new("default", PERIOD));
    let (mut ways, options) = (Vec::new(), RunOptions::default());
    for target in [target.clone(), target.recorded(&recorders[0]), target.recorded(&recorders[1])] {
        let (device, input) = (target.open()?, workload.verified(&target, &options)?.1);
        let mut pipeline = Pipeline::new(&device, chain, parameters, &options)?;
        (0..WARM_UP_RUNS).try_for_each(|_| pipeline.run(&input, Wanted::Final).map(drop))?;
        ways.push((device, input));
    }
    let mut times = [const { Vec::new() }; 4];
    for way in (0..ROUNDS).flat_map(|round| (round..round + 4).map(|way| way % 4)) {
        let (device, input) = &ways[way % 3];
        // The collector stops with the pipeline's queues, and so cannot slow the plain runs.
        times[way].push(time(Pipeline::new(device, chain, parameters, &options)?, input)?);
    }
    // A collector that has given up would cost nothing.
    for table in recorders.iter().map(Recorder::table) {
        if !table.contains("with metrics") || table.contains("warning: ") {
            return Err(format!("the metrics were not collected:\n{table}").into());
        }
    }
    Ok(times)
}

/// The mean of a turn's runs, since a median would leave out those that a sample has fallen into.
fn time(mut pipeline: Pipeline, input: &Table) -> Outcome<f64> {
    // The first run allocates.
    pipeline.run(input, Wanted::Final)?;
    let (start, mut runs) = (Instant::now(), 0.0);
    while start.elapsed() < TURN {
        pipeline.run(input, Wanted::Final)?;
        runs += 1.0;
    }
    Ok(start.elapsed().as_secs_f64() / runs)
}

/// By how much each round's time is above its `base`: the median, and the quartiles.
fn excess(times: &[f64], base: &[f64]) -> String {
    let percents = times.iter().zip(base).map(|(time, base)| (time / base - 1.0) * 100.0);
    let [low, median, high] = quartiles(percents.collect());
    format!("{median:+.1}% ({low:+.1} to {high:+.1})")
}

fn quartiles(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[(values.len() - 1) * quarter / 4])
}
