//! Processes that share the first GPU, or else the last device: a long run, and an urgent stream of
//! single vertex events. This process is the urgent one.

#[path = "../common/mod.rs"]
mod common;
mod long_run;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use coincide::backend::DeviceKind;
use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::VertexChain;
use coincide::compare::compare;
use coincide::table::Table;
use coincide::{Registry, Share, Target};
use serde_json::Value;

use common::{Outcome, Workload};
use long_run::LongRun;

/// Makes this program a long run: its kind, a space and a backend.
const LONG_RUN: &str = "COINCIDE_LONG_RUN";
const SPAN: Duration = Duration::from_secs(5);
/// After this long, the scheduler counts an idle client as dormant.
const DORMANT: Duration = Duration::from_secs(1);
/// Between urgent events there are up to twice as many microseconds.
const MEAN_GAP_US: u64 = 4000;

fn main() -> Outcome<()> {
    if let Some((kind, backend)) = env::var(LONG_RUN).unwrap_or_default().split_once(' ') {
        return long_run::serve(kind, &Registry::builtin().find(&[backend])?.targets[0]);
    }
    // Some OpenCL loaders cut a variable short, so children get the environment from before that.
    let environment: Vec<_> = env::vars_os().collect();
    let targets = common::targets()?;
    let gpu = targets.iter().find(|target| target.info().kind == DeviceKind::Gpu);
    let target = gpu.or(targets.last()).ok_or("there is no real device")?;
    println!("{}: {} ({})", target.name(), target.info().name, target.info().driver);

    let filter =
        env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    for kind in
        long_run::KINDS.into_iter().filter(|kind| format!("scheduler/{kind}").contains(&filter))
    {
        println!("\nscheduler/{kind}");
        let mut command = Command::new(env::current_exe()?);
        measure(
            target,
            command.envs(environment.clone()).env(LONG_RUN, format!("{kind} {}", target.name())),
        )?;
    }
    Ok(())
}

fn measure(target: &Target, command: &mut Command) -> Outcome<()> {
    let (scheduler, mut long) = (Scheduler::start()?, LongRun::start(command)?);
    let share = |name| Some(Share::new(&scheduler.socket, name));
    let idle = || {
        thread::sleep(SPAN / 2);
        Ok(())
    };

    let mut rates = [0.0; 2];
    for scheduled in [0, 1, 1, 0] {
        rates[scheduled] += long.during(share("alone").filter(|_| scheduled == 1), idle)?.0 / 2.0;
    }
    let loss = |rate: f64| {
        format!("{rate:.2} batches a second, {:.1}% fewer", 100.0 * (1.0 - rate / rates[0]))
    };
    println!(
        "the long run alone: {:.2} batches a second; with the scheduler {}",
        rates[0],
        loss(rates[1])
    );

    let event = VertexChain.generator(&Settings::new())?.batch(&VertexChain.input(), 1, 1)?;
    let event = Workload::new(&VertexChain, Settings::new(), event)?;
    println!("urgent events alone: {}", Urgent::new(&event, target)?.stream()?);
    let mut urgent = Urgent::new(&event, target)?;
    let (rate, latencies) = long.during(None, || urgent.stream())?;
    println!("both, with no scheduler: {latencies}; the long run {}", loss(rate));

    let mut first = Share::new(&scheduler.socket, "urgent");
    first.priority = 1;
    urgent = Urgent::new(&event, &target.scheduled(&first)?)?;
    let (rate, latencies) = long.during(share("long"), || urgent.stream())?;
    println!("both, with the scheduler: {latencies}; the long run {}", loss(rate));
    println!("  waits for a grant: {}", scheduler.account("urgent")?["waits"]);
    println!("  the long run's account: {}", scheduler.account("long")?);
    thread::sleep(DORMANT);
    println!("the long run beside an idle client: {}", loss(long.during(share("beside"), idle)?.0));
    drop(urgent);

    let (mut other, mut heavy) = (LongRun::start(command)?, Share::new(&scheduler.socket, "heavy"));
    heavy.weight = 2;
    let accounts =
        || -> Outcome<_> { Ok([scheduler.account("heavy")?, scheduler.account("light")?]) };
    let (_, (_, [before, after])) = other.during(share("light"), || {
        long.during(Some(heavy), || {
            let before = accounts()?;
            thread::sleep(SPAN);
            Ok([before, accounts()?])
        })
    })?;
    let [held, ran] = ["held_us", "device_us"].map(|key| {
        let time = |account: &Value| account[key].as_f64().unwrap_or(f64::NAN);
        (time(&after[0]) - time(&before[0])) / (time(&after[1]) - time(&before[1]))
    });
    println!("weights 2:1: the turns' time went {held:.2}:1, and the slices' {ran:.2}:1");
    Ok(())
}

struct Urgent<'a> {
    event: &'a Workload<'a>,
    pipeline: Pipeline,
    input: Table,
}

impl<'a> Urgent<'a> {
    fn new(event: &'a Workload<'a>, target: &Target) -> Outcome<Self> {
        let (pipeline, input) = event.verified(target, &RunOptions::default())?;
        Ok(Self { event, pipeline, input })
    }

    /// Describes the latencies, copies included.
    fn stream(&mut self) -> Outcome<String> {
        let (mut latencies, began) = (Vec::new(), Instant::now());
        while began.elapsed() < SPAN {
            // An even spread of gaps keeps the events out of step with the long run.
            thread::sleep(Duration::from_micros(latencies.len() as u64 * 4943 % (2 * MEAN_GAP_US)));
            let start = Instant::now();
            let products = self.pipeline.run(&self.input, Wanted::Final)?;
            latencies.push(start.elapsed());
            require_same(&self.event.expected, &products)?;
        }
        latencies.sort();
        let [median, p99] = [50, 99].map(|percent| latencies[latencies.len() * percent / 100]);
        Ok(format!("median {median:.2?}, 99% {p99:.2?}, of {}", latencies.len()))
    }
}

fn require_same(expected: &[Table], actual: &[Table]) -> Result<(), String> {
    let difference =
        expected.iter().zip(actual).find_map(|(expected, actual)| compare(expected, actual));
    difference.map_or(Ok(()), |difference| Err(format!("a result has changed: {difference}")))
}

struct Scheduler {
    process: Child,
    socket: PathBuf,
    _folder: tempfile::TempDir,
}

impl Scheduler {
    fn command(socket: &Path) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
        command.args(["scheduler", "--socket"]).arg(socket).stderr(Stdio::null());
        command
    }

    fn start() -> Outcome<Self> {
        let folder = tempfile::tempdir()?;
        let socket = folder.path().join("socket");
        Ok(Self { process: Self::command(&socket).spawn()?, socket, _folder: folder })
    }

    fn account(&self, name: &str) -> Outcome<Value> {
        let output = Self::command(&self.socket).args(["--status", "--json", "-"]).output()?;
        let status: Value = serde_json::from_slice(&output.stdout)?;
        let is_it =
            |client: &&Value| client["name"].as_str().is_some_and(|known| known.starts_with(name));
        Ok(status["clients"]
            .as_array()
            .and_then(|all| all.iter().rfind(is_it))
            .ok_or("no such client")?
            .clone())
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
