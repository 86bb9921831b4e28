//! Each backend against the scalar engine, on events that no golden holds.

use std::num::NonZeroU32;
use std::thread;

use coincide::Target;
use coincide::chain::{Chain, Pipeline, RunOptions, SettingError, Settings, Stage, Wanted};
use coincide::chains::VertexChain;
use coincide::device::Device;
use coincide::program::{Language, Program};
use coincide::table::Schema;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use crate::common::trial::trials;
use crate::common::{assert_same, scalar};

pub fn any_events_and_group_size_give_the_scalar_bits(target: &Target) {
    let (scalar, device) = (scalar(), target.open().unwrap());
    let slice_groups = select(&[0, 0, 1, 3][..]).prop_map(NonZeroU32::new);
    let runs = (trials(400), select(&RunOptions::GROUP_SIZES[..]), slice_groups, any::<u8>());
    let mut runner =
        TestRunner::new(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() });
    let outcome = runner.run(&runs, |(trial, group_size, slice_groups, poison)| {
        let mut options = RunOptions::default();
        (options.group_size, options.slice_groups, options.poison) =
            (Some(group_size), slice_groups, Some(poison));
        let expected = trial.run(&scalar, &RunOptions::default(), Wanted::All);
        assert_same(&expected, &trial.run(&device, &options, Wanted::All));
        Ok(())
    });
    outcome.unwrap();
}

/// The vertex chain with its source in one language alone.
struct Restricted(Language, bool);

impl Chain for Restricted {
    fn name(&self) -> &str {
        VertexChain.name()
    }

    fn input(&self) -> Schema {
        VertexChain.input()
    }

    fn program(&self) -> Program {
        let (&Self(language, optimise), mut program) = (self, VertexChain.program());
        program.sources.retain(|source| source.language() == language);
        program.options.optimise = optimise;
        program
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        VertexChain.stages(settings)
    }
}

pub fn the_sources_give_the_scalar_bits_in_each_language(target: &Target) {
    let (settings, device) = (Settings::new(), target.open().unwrap());
    let input =
        VertexChain.generator(&settings).unwrap().batch(&VertexChain.input(), 1, 3).unwrap();
    let run = |device: &Device, chain: &dyn Chain| {
        let mut pipeline = Pipeline::new(device, chain, &settings, &RunOptions::default()).unwrap();
        let products = pipeline.run(&input, Wanted::All).unwrap();
        assert_eq!(pipeline.take_findings(), []);
        products
    };
    let expected = run(&scalar(), &VertexChain);
    for &language in &target.info().languages {
        for optimise in [true, false] {
            assert_same(&expected, &run(&device, &Restricted(language, optimise)));
        }
    }
}

/// Each thread also enqueues all of its batches before it takes the products of the first.
pub fn pipelines_share_a_device_across_threads(target: &Target) {
    let (settings, options) = (Settings::new(), RunOptions::default());
    let pipeline =
        |device: &Device| Pipeline::new(device, &VertexChain, &settings, &options).unwrap();
    let (device, generator) = (target.open().unwrap(), VertexChain.generator(&settings).unwrap());
    let work = |seed| {
        let inputs = [3, 40, 0, 1, 17]
            .map(|events| generator.batch(&VertexChain.input(), seed, events).unwrap());
        let (mut mine, mut reference) = (pipeline(&device), pipeline(&scalar()));
        let pending = inputs.each_ref().map(|input| mine.acquire(input, Wanted::All).unwrap());
        for (input, pending) in inputs.iter().zip(pending) {
            assert_same(&reference.run(input, Wanted::All).unwrap(), &pending.produce().unwrap());
        }
    };
    thread::scope(|scope| {
        for seed in 0..4 {
            scope.spawn(move || work(seed));
        }
    });
}
