//! The vertex chain end to end, from pinned host memory to pinned host memory, on each real backend in
//! `COINCIDE_BACKENDS` or else on all that are found.

use std::error::Error;
use std::time::Duration;

use coincide::Registry;
use coincide::backend::DeviceKind;
use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::VertexChain;
use coincide::compare::compare;
use coincide::device::Device;
use coincide::table::Table;
use criterion::{Criterion, SamplingMode, Throughput};

/// Events, tracks in each, and their mean number of vertices.
const WORKLOADS: [(usize, usize, usize); 4] =
    [(1000, 525, 50), (200, 2016, 200), (50, 8096, 200), (1, 525, 50)];

fn main() -> Result<(), Box<dyn Error>> {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let registry = Registry::builtin();
    let scalar = registry.find(&["scalar"])?.targets[0].open()?;
    let mut targets = registry.find_from_env()?.targets;
    targets.retain(|target| target.info().kind != DeviceKind::Simulator);

    for (events, tracks, vertices) in WORKLOADS {
        let input = generate(events, tracks, vertices)?;
        let expected = pipeline(&scalar)?.run(&input, Wanted::Final)?;
        let name = format!("vertex/{events}x{tracks}");
        let mut group = criterion.benchmark_group(&name);
        group.throughput(Throughput::Elements(events as u64)).sampling_mode(SamplingMode::Flat);
        for target in &targets {
            let device = target.open()?;
            let (input, mut pipeline) = (input.pinned(&device)?, pipeline(&device)?);
            for (expected, actual) in expected.iter().zip(pipeline.run(&input, Wanted::Final)?) {
                if let Some(difference) = compare(expected, &actual) {
                    return Err(
                        format!("{name} is wrong on {}: {difference}", target.name()).into()
                    );
                }
            }
            let bytes_per_track = pipeline.peak_bytes() / input.rows();
            eprintln!("{name} on {}: {bytes_per_track} bytes per track", target.info().name);
            group.bench_function(target.name(), |bencher| {
                bencher
                    .iter(|| pipeline.run(&input, Wanted::Final).expect("it has run once already"));
            });
        }
        group.finish();
    }
    criterion.final_summary();
    Ok(())
}

fn pipeline(device: &Device) -> Result<Pipeline, coincide::Error> {
    Pipeline::new(device, &VertexChain, &Settings::new(), &RunOptions::default())
}

fn generate(events: usize, tracks: usize, vertices: usize) -> Result<Table, coincide::Error> {
    let settings = [("tracks", tracks), ("vertices", vertices)];
    let settings = settings.map(|(name, value)| (name.to_owned(), value.to_string()));
    VertexChain.generator(&settings.into())?.batch(&VertexChain.input(), 1, events)
}
