//! CLUE on its authors' points, if they are at hand, and calibration against the device's bandwidth.

mod common;

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use coincide::Target;
use coincide::chain::{Chain, SettingError, Settings, Stage, Wanted};
use coincide::chains::{ClueChain, HgcalChain};
use coincide::program::Program;
use coincide::table::{Schema, Table};
use criterion::{Criterion, SamplingMode, Throughput};

use common::{Outcome, Workload, settings};

const LAYERS: usize = 100;
const POINTS_PER_LAYER: usize = 10_000;
const HITS: usize = 50_000_000;
/// Read: id, amplitude and jitter. Written: energy, time, time error, son and flags.
const BYTES_PER_HIT: usize = 3 * 4 + 3 * 4 + 2;

fn main() -> Outcome<()> {
    let mut criterion = common::criterion();
    if let Some(folder) = env::var_os("COINCIDE_OUTSIDE_DATA") {
        let parameters =
            settings(&[("dc", 3), ("seed_delta", 5), ("outlier_delta", 5), ("rhoc", 8)]);
        let workload = Workload::new(&ClueChain, parameters, toy_detector(folder.as_ref())?)?;
        workload.bench(&mut criterion, "clue/toy-detector", LAYERS * POINTS_PER_LAYER)?;
    }

    let busy = settings(&[("pileup", 200), ("showers", 10), ("noise_hits", 10_000)]);
    let hits = HgcalChain.generator(&busy)?.batch(&HgcalChain.input(), 1, 10)?;
    let calibration = Workload::new(&Calibration, Settings::new(), repeated(&hits)?)?;
    for target in common::targets()? {
        bench_calibration(&mut criterion, &calibration, &target)?;
    }
    criterion.final_summary();
    Ok(())
}

/// The CLUE authors' points in each layer.
fn toy_detector(folder: &Path) -> Outcome<Table> {
    let text = fs::read_to_string(folder.join("clue/toyDetector_10000.csv"))?;
    let fields: Vec<f32> =
        text.lines().flat_map(|line| line.split(',')).map(str::parse).collect::<Result<_, _>>()?;
    let column =
        |first| fields[first..].iter().step_by(4).copied().collect::<Vec<_>>().repeat(LAYERS);
    let (x, y, weight) = (column(0), column(1), column(3));
    let layer: Vec<i32> = (0..x.len()).map(|point| (point / POINTS_PER_LAYER) as i32).collect();
    let offsets = [0, x.len() as u32];
    let table = Table::builder("input", "index", &offsets).column("x", &x).column("y", &y);
    Ok(table.column("layer", &layer).column("weight", &weight).build()?)
}

/// `hits` again and again, as one event.
fn repeated(hits: &Table) -> Outcome<Table> {
    let column = |bytes: &[u8]| bytes.repeat(HITS.div_ceil(hits.rows()))[..HITS * 4].to_vec();
    let columns: Vec<_> = hits.columns().map(|values| column(values.bytes)).collect();
    Ok(Table::new(hits.schema().clone(), &[0, HITS as u32], &columns)?)
}

/// The first stage of the calorimeter chain.
struct Calibration;

impl Chain for Calibration {
    fn name(&self) -> &str {
        "calibration"
    }

    fn input(&self) -> Schema {
        HgcalChain.input()
    }

    fn program(&self) -> Program {
        HgcalChain.program()
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        Ok(HgcalChain.stages(settings)?.into_iter().take(1).collect())
    }
}

/// Both are in the device's own time, and move the same number of bytes.
fn bench_calibration(
    criterion: &mut Criterion,
    workload: &Workload<'_>,
    target: &Target,
) -> Outcome<()> {
    let mut group = criterion.benchmark_group(format!("calibration/{}", target.name()));
    group.throughput(Throughput::BytesDecimal((HITS * BYTES_PER_HIT) as u64));
    group.sampling_mode(SamplingMode::Flat);
    let mut bench = |name, once: &mut dyn FnMut() -> Outcome<Duration>| {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| once().expect("the device works")).sum());
        });
    };

    let (mut pipeline, input) = workload.verified(target, &common::timed())?;
    bench("hits", &mut || {
        pipeline.run(&input, Wanted::Final)?;
        Ok(pipeline.stage_times()?[0])
    });
    drop(pipeline);

    let (device, bytes) = (target.open()?, HITS * BYTES_PER_HIT / 2);
    let (queue, from, to) =
        (device.queue()?, device.allocate("from", bytes)?, device.allocate("to", bytes)?);
    bench("copy", &mut || {
        // The device is still busy with this when the copy arrives, so no launch latency is timed.
        queue.fill(&from, 0x5a)?;
        let start = queue.record()?;
        queue.copy(&from, &to)?;
        let end = queue.record()?;
        end.wait()?;
        Ok(end.since(&*start)?)
    });
    group.finish();
    Ok(())
}
