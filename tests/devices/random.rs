//! Each backend against the scalar engine, on events that no golden holds.

use std::fmt::Debug;
use std::num::NonZeroU32;
use std::sync::Barrier;
use std::thread;

use coincide::Target;
use coincide::backend::DeviceKind;
use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::{self, HgcalChain, VertexChain};
use coincide::device::Device;
use coincide::table::Table;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use crate::common::points::clouds;
use crate::common::trial::{Track, trials};
use crate::common::{WithProgram, assert_same, scalar, settings, tpc};

pub fn any_events_and_group_size_give_the_scalar_bits(target: &Target) {
    agree(target, 256, trials(400), |trial, device, options| {
        trial.run(device, options, Wanted::All)
    });
}

/// One large event takes its whole batch through other kernels.
pub fn any_events_beside_a_large_one_give_the_scalar_bits(target: &Target) {
    agree(target, 48, trials(200), |trial, device, options| {
        let mut trial = trial.clone();
        trial.events.push(vec![Track { z: 0.0, ez: 0.01, pt: -1.0 }; 2049]);
        trial.run(device, options, Wanted::All)
    });
}

pub fn any_points_and_group_size_give_the_scalar_bits(target: &Target) {
    agree(target, 256, clouds(150), |cloud, device, options| {
        cloud.run(device, options, Wanted::All)
    });
}

pub fn any_collisions_and_options_give_the_scalar_bits(target: &Target) {
    let events = select(
        &[
            "primaries=12",
            "primaries=10 eta_max=0.06 vertex_z=5 vertex_sigma=1 companions=0.3",
            "primaries=4 pt_min=0.07 pt_max=0.2 eta_max=0.05 turns=3 secondaries=0.5",
            "primaries=10 companions=0.5 splits=0.8 broken=0.2 bursts=0.5 outliers=0.1 loss=0.2 noise=0.5",
        ][..],
    );
    let rules = select(&["rules=extended", "rules=original"][..]);
    let options = select(
        &["", "sort_tracks=false delayed_output=true", "border_sort=per_sector queues=3"][..],
    );
    let cases = if target.info().kind == DeviceKind::Simulator { 16 } else { 64 };
    agree(
        target,
        cases,
        (events, any::<u64>().no_shrink(), rules, options),
        |(events, seed, rules, chosen), device, options| {
            let mut pipeline = tpc::pipeline(device, &format!("{rules} {chosen}"), options);
            let products = pipeline.run(&tpc::generate(events, *seed, 2), Wanted::All).unwrap();
            assert_eq!(pipeline.take_findings(), []);
            products
        },
    );
}

pub fn any_links_resolve_to_the_scalar_joins(target: &Target) {
    let merged = tpc::Merged::new(
        tpc::generate("primaries=12 pt_min=0.08 pt_max=0.3 eta_max=0.3", 1, 1),
        "",
    );
    agree(target, 64, merged.any_links(), |links, device, options| {
        vec![merged.resolve(&mut tpc::pipeline(device, "", options), links)]
    });
}

/// Every second stage of each chain runs on the scalar engine, and then every other.
pub fn stages_on_two_devices_give_the_scalar_bits(target: &Target) {
    let (scalar, device, settings) = (scalar(), target.open().unwrap(), Settings::new());
    for chain in chains::all() {
        let input = chain.generator(&settings).unwrap().batch(&chain.input(), 1, 2).unwrap();
        let run = |device, options: &RunOptions, wanted| {
            let mut pipeline = Pipeline::new(device, &*chain, &settings, options).unwrap();
            let products = pipeline.run(&input, wanted).unwrap();
            assert_eq!(pipeline.take_findings(), []);
            products
        };
        for (first, wanted) in [(0, Wanted::All), (1, Wanted::Final)] {
            let (mut options, stages) = (RunOptions::default(), chain.stages(&settings).unwrap());
            options.placed.extend(
                stages
                    .iter()
                    .skip(first)
                    .step_by(2)
                    .map(|stage| (stage.name().to_owned(), scalar.clone())),
            );
            assert_same(
                &run(&scalar, &RunOptions::default(), wanted),
                &run(&device, &options, wanted),
            );
        }
    }
}

fn agree<Input: Debug>(
    target: &Target,
    cases: u32,
    inputs: impl Strategy<Value = Input>,
    run: impl Fn(&Input, &Device, &RunOptions) -> Vec<Table>,
) {
    let sliced =
        |groups| NonZeroU32::new(groups).map_or(target.clone(), |groups| target.sliced(groups, 1));
    let (scalar, devices) = (scalar(), [0, 1, 3].map(|groups| sliced(groups).open().unwrap()));
    let runs = (
        inputs,
        select(&RunOptions::GROUP_SIZES[..]),
        select(&[0_usize, 0, 1, 2][..]),
        any::<u8>(),
    );
    let mut runner = TestRunner::new(ProptestConfig {
        cases,
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let outcome = runner.run(&runs, |(input, group_size, device, poison)| {
        let mut options = RunOptions::default();
        (options.group_size, options.poison) = (Some(group_size), Some(poison));
        assert_same(
            &run(&input, &scalar, &RunOptions::default()),
            &run(&input, &devices[device], &options),
        );
        Ok(())
    });
    outcome.unwrap();
}

pub fn the_sources_give_the_scalar_bits_in_each_language(target: &Target) {
    let (settings, device) = (Settings::new(), target.open().unwrap());
    for chain in chains::all() {
        let input = chain.generator(&settings).unwrap().batch(&chain.input(), 1, 2).unwrap();
        let run = |device: &Device, chain: &dyn Chain| {
            let mut pipeline =
                Pipeline::new(device, chain, &settings, &RunOptions::default()).unwrap();
            let products = pipeline.run(&input, Wanted::All).unwrap();
            assert_eq!(pipeline.take_findings(), []);
            products
        };
        let expected = run(&scalar(), &*chain);
        for &language in &target.info().languages {
            for optimise in [true, false] {
                let mut program = chain.program();
                program.sources.retain(|source| source.language() == language);
                program.options.optimise = optimise;
                assert_same(&expected, &run(&device, &WithProgram(&*chain, program)));
            }
        }
    }
}

/// They start together, each on its own queue, and pass through the intervals at their own pace.
pub fn pipelines_share_changing_conditions_across_threads(target: &Target) {
    const THREADS: usize = 4;
    let (device, start) = (target.open().unwrap(), Barrier::new(THREADS));
    let pipeline = |device: &Device| {
        Pipeline::new(device, &HgcalChain, &settings("conditions=ageing"), &RunOptions::default())
            .unwrap()
    };
    let work = |seed| {
        let inputs = [0, 0, 1, 2].map(|lumi| {
            let showers = settings(&format!(
                "conditions=ageing first_lumi={lumi} events_per_lumi=2 energy_max=20"
            ));
            HgcalChain.generator(&showers).unwrap().batch(&HgcalChain.input(), seed, 3).unwrap()
        });
        let (mut mine, mut reference) = (pipeline(&device), pipeline(&scalar()));
        start.wait();
        for input in &inputs {
            assert_same(
                &reference.run(input, Wanted::All).unwrap(),
                &mine.run(input, Wanted::All).unwrap(),
            );
        }
        assert_eq!(mine.take_findings(), []);
    };
    thread::scope(|scope| {
        for seed in 0..THREADS as u64 {
            scope.spawn(move || work(seed));
        }
    });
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
