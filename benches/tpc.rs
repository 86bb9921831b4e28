//! The TPC merger on a time frame's worth of central Pb-Pb collisions, and on a tenth of that, in the
//! device's own time with the input resident. The whole frame takes 14 GB on each device, the scalar
//! engine included, so it runs only where there is a GPU or when it is named.

mod common;

use std::thread;
use std::time::Duration;

use coincide::backend::DeviceKind;
use coincide::chain::{Chain, Settings, Wanted};
use coincide::chains::TpcChain;
use coincide::table::Table;
use criterion::SamplingMode;

use common::{Outcome, Workload, describe_times, settings};

/// The events that make 750,000 tracks.
const FRAME: usize = 210;

fn main() -> Outcome<()> {
    let mut criterion = common::criterion().sample_size(10);
    let mut targets = common::targets()?;
    // The scalar engine takes minutes, so it is timed in the one run that gives the right answer.
    targets.retain(|target| target.name() != "scalar");
    let has_gpu = targets.iter().any(|target| target.info().kind == DeviceKind::Gpu);
    let filter = common::filter();

    for (name, events) in [("tpc/tenth", FRAME / 10), ("tpc/frame", FRAME)] {
        let is_named = !filter.is_empty() && (name.contains(&filter) || filter.starts_with(name));
        if !(is_named || filter.is_empty() && (has_gpu || events < FRAME)) {
            continue;
        }
        let workload = Workload::new(&TpcChain, Settings::new(), generate(events)?)?;
        let (tracks, clusters) =
            (workload.expected[1].rows(), workload.input.find("clusters")?.rows());
        eprintln!(
            "{name}: {tracks} tracks, {clusters} clusters; the scalar engine takes {:.1?}",
            workload.scalar_time
        );

        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        for target in &targets {
            let (mut pipeline, input) = workload.verified(target, &common::timed())?;
            let mut once = || -> Outcome<Duration> {
                pipeline.run(&input, Wanted::Final)?;
                Ok(pipeline.stage_times()?.iter().sum())
            };
            group.bench_function(target.name(), |bencher| {
                bencher.iter_custom(|runs| {
                    (0..runs).map(|_| once().expect("it has run once already")).sum()
                });
            });
            let (device, peak) = (&target.info().name, pipeline.peak_bytes() / 1_000_000);
            eprintln!("{name} on {device}: {peak} MB; {}", describe_times(&pipeline)?);
        }
        group.finish();
    }
    criterion.final_summary();
    Ok(())
}

fn generate(events: usize) -> Outcome<Table> {
    let (generator, schema) =
        (TpcChain.generator(&settings(&[("primaries", 3500)]))?, TpcChain.input());
    let indices: Vec<u64> = (0..events as u64).collect();
    let make = |share: &[u64]| {
        share.iter().map(|&index| generator.event(1, index)).collect::<Result<Vec<_>, _>>()
    };
    let shares = indices.chunks(events.div_ceil(thread::available_parallelism()?.get()));
    let parts = thread::scope(|scope| {
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| make(share))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("the generator does not panic"))
            .collect::<Result<Vec<_>, _>>()
    })?;
    Ok(Table::concat(&schema, &parts.iter().flatten().collect::<Vec<_>>())?)
}
