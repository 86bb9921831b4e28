//! Times one case on one backend, after checking that it gives the right result there.

mod bandwidth;
mod rounds;
mod stopwatch;

use std::time::{Duration, Instant};

use coincide_core::Error;
use coincide_core::backend::{DeviceError, DeviceKind};
use coincide_core::chain::{Pipeline, RunOptions, Wanted};
use coincide_core::compare::compare;
use coincide_core::device::Device;
use coincide_core::table::Table;
use indexmap::IndexMap;
use serde::Serialize;

use crate::case::chain::hashes;
use crate::case::{Case, ChainCase, KernelCase, Variant};
use crate::check::{Execution, FORWARD, Job, first_mismatch, stop};
use crate::results::{Bandwidth, Outcome, Series, Timing, Verdict};
use crate::simulation::Simulation;
use crate::{Stop, Target};
use rounds::on_host;
use stopwatch::Stopwatch;

fn failed(error: Error) -> Stop {
    stop(error, "")
}

/// Times cases on one device.
pub struct Benchmarker {
    target: Target,
    stopwatch: Stopwatch,
    bandwidth: Option<Bandwidth>,
}

impl Benchmarker {
    /// Prepares to time `target`.
    pub fn new(target: &Target) -> Self {
        let stopwatch = Stopwatch::default();
        Self { target: stopwatch.attach(target), stopwatch, bandwidth: None }
    }

    /// The target with the timing layer around it.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Times `case` for about `budget`. It calls `heartbeat` often enough to show that the device
    /// has not hung.
    pub fn run(
        &mut self,
        job: &Job,
        case: &Case,
        budget: Duration,
        heartbeat: &dyn Fn(),
    ) -> Outcome {
        let (start, mut outcome) = (Instant::now(), job.outcome());
        let timing = self.open().and_then(|(device, bandwidth)| {
            let measurement = Measurement {
                job,
                device,
                bandwidth,
                stopwatch: &self.stopwatch,
                budget,
                heartbeat,
            };
            match case {
                Case::Chain(case) => measurement.time_chain(case, &mut outcome),
                Case::Kernel(kernels) => {
                    outcome = job.run(case, &self.target);
                    (outcome.verdict == Verdict::Pass)
                        .then(|| measurement.time_kernels(kernels, &mut outcome))
                        .transpose()
                }
                Case::Runtime(_) => {
                    Err(Stop::Unavailable("the runtime suite has nothing to time".into()))
                }
            }
        });
        // Where a user's kernels have not passed, the reason is there already.
        if !matches!(timing, Ok(None)) || outcome.reason.is_none() {
            outcome.timing = timing.clone().ok().flatten();
            outcome.conclude(timing.map(drop));
        }
        Outcome { seconds: start.elapsed().as_secs_f64(), ..outcome }
    }

    fn open(&mut self) -> Result<(Device, Bandwidth), Stop> {
        let device = self.target.open().map_err(failed)?;
        let bandwidth = self.bandwidth.map_or_else(|| Bandwidth::measure(&device), Ok);
        Ok((
            device,
            *self
                .bandwidth
                .insert(bandwidth.map_err(|error| stop(error, "measuring the bandwidth: "))?),
        ))
    }
}

struct Measurement<'a> {
    job: &'a Job,
    device: Device,
    bandwidth: Bandwidth,
    stopwatch: &'a Stopwatch,
    budget: Duration,
    heartbeat: &'a dyn Fn(),
}

impl Measurement<'_> {
    /// Returns `None` if the result is wrong, and then adds the finding to `outcome`.
    fn time_chain(&self, case: &ChainCase, outcome: &mut Outcome) -> Result<Option<Timing>, Stop> {
        let (golden, parameters) = (case.golden()?, &case.definition.parameters);
        let group_size = self.job.group_size.or(case.definition.group_size);
        let pipeline = |timed| {
            let mut options = RunOptions::default();
            (options.group_size, options.timed) = (group_size, timed);
            (self.heartbeat)();
            Pipeline::new(&self.device, &*case.chain, parameters, &options).map_err(failed)
        };
        let (mut plain, input) =
            (pipeline(false)?, golden.input.pinned(&self.device).map_err(failed)?);
        let products = plain.run(&input, Wanted::All).map_err(failed)?;
        outcome.findings.extend(first_mismatch(case, golden, &products));
        outcome.add_all(plain.take_findings(), &case.waivers, "");
        outcome.compile_options = Some(plain.module().compile_options().to_owned());
        (outcome.seed, outcome.from_cache) = (case.seed(), plain.module().is_from_cache());
        (outcome.peak_bytes, outcome.group_size) =
            (Some(plain.peak_bytes()), Some(plain.group_size()));
        drop(products);
        if !outcome.findings.is_empty() {
            return Ok(None);
        }

        // Each pipeline has memory of its own. Where only one fits, the timed one does all the runs.
        let mut timed = pipeline(true)?;
        let mut plain = match timed.run(&input, Wanted::Final) {
            Err(Error::Device(DeviceError::OutOfMemory(_))) => {
                drop((plain, timed));
                timed = pipeline(true)?;
                None
            }
            ran => ran.map(|_| Some(plain)).map_err(failed)?,
        };
        let run = |pipeline: &mut Pipeline| pipeline.run(&input, Wanted::Final).map_err(failed);
        let [mut whole, stages, kernels] =
            rounds::measure(self.budget, self.heartbeat, |method| {
                outcome.repeats += 1;
                match method {
                    0 => on_host(|| run(plain.as_mut().unwrap_or(&mut timed)).map(drop)),
                    1 => {
                        let times =
                            run(&mut timed).and_then(|_| timed.stage_times().map_err(failed))?;
                        let names = case.stages.iter().map(|stage| stage.name().to_owned());
                        Ok(names.zip(times.iter().map(Duration::as_secs_f64)).collect())
                    }
                    _ => {
                        // The parts of a batch overlap, and would slow each other's kernels.
                        self.stopwatch.time(|| run(&mut timed).map(drop))
                    }
                }
            })?;
        let results = run(plain.as_mut().unwrap_or(&mut timed))?;
        for result in &results {
            let name = &result.schema().name;
            let expected = golden.products.iter().find(|expected| expected.schema().name == *name);
            if let Some(difference) = expected.and_then(|expected| compare(expected, result)) {
                return Err(Stop::Failed(format!(
                    "after it was timed: table `{name}`, {difference}"
                )));
            }
        }

        let (end_to_end, given) =
            (whole.swap_remove("").unwrap_or(Series::new(Vec::new())), bytes_of(input.all()));
        let (bytes, seconds) = (given + bytes_of(&golden.products), end_to_end.median.max(1e-9));
        let copies = given as f64 / self.bandwidth.to_device
            + bytes_of(&results) as f64 / self.bandwidth.to_host;
        // The path of a file is left out of the hash, because moving the file does not change the
        // work.
        let set = Vec::from_iter(
            parameters.iter().filter(|(name, value)| !case.chain.names_file(name, value)),
        );
        Ok(Some(Timing {
            setup: self.setup((hashes::of(input.all()), set, group_size)),
            file: None,
            events: Some(input.events()),
            events_per_second: Some(input.events() as f64 / seconds),
            bandwidth_share: self.share(bytes, &stages),
            copy_share: Some(copies / seconds),
            bandwidth: self.bandwidth,
            baseline: None,
            slowdowns: Vec::new(),
            end_to_end,
            stages,
            kernels,
            bytes,
        }))
    }

    /// Times the first source that the device runs. Every run starts from the same buffers.
    fn time_kernels(&self, case: &KernelCase, outcome: &mut Outcome) -> Result<Timing, Stop> {
        let unit = case.sources_for(self.device.info())?[0];
        let module = unit.compile(&self.device, Variant::default()).map_err(failed)?.module;
        let execution = Execution::new(case, (unit, &module), &self.device, FORWARD)?;
        let saved = execution.save_start()?;
        let [mut whole, kernels] = rounds::measure(self.budget, self.heartbeat, |method| {
            execution.restore_start(&saved)?;
            outcome.repeats += 1;
            let run = || execution.launch(0..case.launches.len());
            if method == 0 { on_host(run) } else { self.stopwatch.time(run) }
        })?;
        let sizes = execution.buffer_sizes();
        let bytes = sizes.iter().sum();
        outcome.peak_bytes = Some(bytes);
        Ok(Timing {
            setup: self.setup(sizes),
            file: None,
            end_to_end: whole.swap_remove("").unwrap_or(Series::new(Vec::new())),
            stages: IndexMap::new(),
            events: None,
            events_per_second: None,
            bandwidth_share: self.share(bytes, &kernels),
            copy_share: None,
            bandwidth: self.bandwidth,
            baseline: None,
            slowdowns: Vec::new(),
            kernels,
            bytes,
        })
    }

    fn share(&self, bytes: usize, parts: &IndexMap<String, Series>) -> f64 {
        let seconds: f64 = parts.values().map(|part| part.median).sum();
        bytes as f64 / seconds.max(1e-9) / self.bandwidth.on_device
    }

    /// Stored histories are matched by this, so what goes into it must not change.
    fn setup(&self, work: impl Serialize) -> String {
        let sharing = (self.job.sharing.slice, self.job.sharing.share.is_some());
        let mut bytes = serde_json::to_vec(&(work, sharing)).unwrap_or_default();
        // A simulator's speed depends on its checks and its threads.
        let simulation = self.job.simulation;
        if self.device.info().kind == DeviceKind::Simulator && simulation != Simulation::default() {
            bytes.extend(simulation.options().bytes());
        }
        blake3::hash(&bytes).to_hex()[..16].to_owned()
    }
}

fn bytes_of<'a>(tables: impl IntoIterator<Item = &'a Table>) -> usize {
    tables.into_iter().flat_map(Table::columns).map(|values| values.bytes.len()).sum()
}
