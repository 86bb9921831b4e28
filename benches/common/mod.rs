//! What the benchmarks of the chains share.

// No one benchmark uses all of it.
#![allow(dead_code)]

use std::error::Error;
use std::time::Duration;

use coincide::backend::DeviceKind;
use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide::compare::compare;
use coincide::table::Table;
use coincide::{Registry, Target};
use criterion::{Criterion, SamplingMode, Throughput};

pub type Outcome<T> = Result<T, Box<dyn Error>>;

pub fn criterion() -> Criterion {
    Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args()
}

/// The name given to `cargo bench`, or nothing.
pub fn filter() -> String {
    std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default()
}

/// Each real backend in `COINCIDE_BACKENDS`, or else all that are found.
pub fn targets() -> Outcome<Vec<Target>> {
    let mut targets = Registry::builtin().find_from_env()?.targets;
    targets.retain(|target| target.info().kind != DeviceKind::Simulator);
    Ok(targets)
}

pub fn settings(pairs: &[(&str, usize)]) -> Settings {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// A chain and an input, with what the scalar engine makes of them.
pub struct Workload<'a> {
    chain: &'a dyn Chain,
    settings: Settings,
    pub input: Table,
    pub expected: Vec<Table>,
    /// Of the scalar engine's stages, in that one run.
    pub scalar_time: Duration,
}

impl<'a> Workload<'a> {
    pub fn new(chain: &'a dyn Chain, settings: Settings, input: Table) -> Outcome<Self> {
        let scalar = Registry::builtin().find(&["scalar"])?.targets[0].open()?;
        let mut pipeline = Pipeline::new(&scalar, chain, &settings, &timed())?;
        let expected = pipeline.run(&input, Wanted::Final)?;
        Ok(Self {
            chain,
            settings,
            input,
            expected,
            scalar_time: pipeline.stage_times()?.iter().sum(),
        })
    }

    /// A pipeline that has given the right result on `target`, and the input in pinned memory.
    pub fn verified(&self, target: &Target, options: &RunOptions) -> Outcome<(Pipeline, Table)> {
        let (device, name) = (target.open()?, self.chain.name());
        let mut pipeline = Pipeline::new(&device, self.chain, &self.settings, options)?;
        let input = self.input.pinned(&device)?;
        for (expected, actual) in self.expected.iter().zip(pipeline.run(&input, Wanted::Final)?) {
            if let Some(difference) = compare(expected, &actual) {
                return Err(format!("{name} is wrong on {}: {difference}", target.name()).into());
            }
        }
        Ok((pipeline, input))
    }

    /// Times the chain end to end, from pinned host memory to pinned host memory, on each target.
    pub fn bench(&self, criterion: &mut Criterion, name: &str, elements: usize) -> Outcome<()> {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(elements as u64)).sampling_mode(SamplingMode::Flat);
        for target in targets()? {
            let (mut pipeline, input) = self.verified(&target, &RunOptions::default())?;
            let bytes = pipeline.peak_bytes() / input.rows();
            eprintln!(
                "{name} on {}: {bytes} bytes per row; {}",
                target.info().name,
                self.stage_times(&target)?
            );
            group.bench_function(target.name(), |bencher| {
                bencher
                    .iter(|| pipeline.run(&input, Wanted::Final).expect("it has run once already"));
            });
        }
        group.finish();
        Ok(())
    }

    fn stage_times(&self, target: &Target) -> Outcome<String> {
        let (mut pipeline, input) = self.verified(target, &timed())?;
        pipeline.run(&input, Wanted::Final)?;
        describe_times(&pipeline)
    }
}

/// The time of each stage in the latest batch of a timed pipeline.
pub fn describe_times(pipeline: &Pipeline) -> Outcome<String> {
    let times = pipeline.stages().iter().zip(pipeline.stage_times()?);
    Ok(times
        .map(|(stage, time)| format!("{} {time:.1?}", stage.name()))
        .collect::<Vec<_>>()
        .join(", "))
}

pub fn timed() -> RunOptions {
    let mut options = RunOptions::default();
    options.timed = true;
    options
}
