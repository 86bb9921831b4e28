//! Processes that share the first GPU, or else the last device: a long run of the TPC merger, and an
//! urgent stream of single vertex events. This process is the urgent one.

mod common;

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use coincide::backend::DeviceKind;
use coincide::chain::{Chain, Pipeline, RunOptions, SettingError, Settings, Stage, Wanted};
use coincide::chains::{TpcChain, VertexChain};
use coincide::compare::compare;
use coincide::program::Program;
use coincide::table::{Schema, Table};
use coincide::{Registry, Share, Target};
use serde_json::Value;

use common::{Outcome, Workload, describe_times, settings};

/// Makes this program a long run on the backend that it names.
const LONG_RUN: &str = "COINCIDE_LONG_RUN";
const SPAN: Duration = Duration::from_secs(6);
/// Between urgent events there are up to twice as many microseconds.
const MEAN_GAP_US: u64 = 4000;

fn main() -> Outcome<()> {
    if let Ok(backend) = env::var(LONG_RUN) {
        return long_run(&Registry::builtin().find(&[backend])?.targets[0]);
    }
    // Some OpenCL loaders cut a variable short, so children get the environment from before that.
    let environment: Vec<_> = env::vars_os().collect();
    let targets = common::targets()?;
    let gpu = targets.iter().find(|target| target.info().kind == DeviceKind::Gpu);
    let target = gpu.or(targets.last()).ok_or("there is no real device")?;
    println!("{}: {} ({})", target.name(), target.info().name, target.info().driver);

    let mut command = Command::new(env::current_exe()?);
    command.envs(environment).env(LONG_RUN, target.name());
    let (scheduler, mut long) = (Scheduler::start()?, LongRun::start(&mut command)?);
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
    println!("the long run beside an idle client: {}", loss(long.during(share("beside"), idle)?.0));
    drop(urgent);

    let (mut other, mut heavy) =
        (LongRun::start(&mut command)?, Share::new(&scheduler.socket, "heavy"));
    heavy.weight = 2;
    let held = || {
        Ok::<_, Box<dyn std::error::Error>>([scheduler.held("heavy")?, scheduler.held("light")?])
    };
    let (light_rate, (heavy_rate, ratio)) = other.during(share("light"), || {
        long.during(Some(heavy), || {
            let before = held()?;
            thread::sleep(2 * SPAN);
            held().map(|after| (after[0] - before[0]) / (after[1] - before[1]))
        })
    })?;
    println!(
        "weights 2:1: the device's time went {ratio:.3}:1; {heavy_rate:.2} and {light_rate:.2} batches a second"
    );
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

    fn held(&self, name: &str) -> Outcome<f64> {
        Ok(self.account(name)?["held_us"].as_f64().ok_or("no time")?)
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// A process that runs from each line that it is sent to the next.
struct LongRun(Child, Lines<BufReader<ChildStdout>>);

impl LongRun {
    fn start(command: &mut Command) -> Outcome<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines();
        Ok(Self(child, lines))
    }

    /// Its batches a second, while this process does something.
    fn during<T>(
        &mut self,
        share: Option<Share>,
        meanwhile: impl FnOnce() -> Outcome<T>,
    ) -> Outcome<(f64, T)> {
        self.ask(&serde_json::to_string(&share)?)?;
        let result = meanwhile()?;
        Ok((self.ask("stop")?.parse()?, result))
    }

    fn ask(&mut self, line: &str) -> Outcome<String> {
        writeln!(self.0.stdin.as_ref().ok_or("no pipe")?, "{line}")?;
        Ok(self.1.next().ok_or("the long run has ended")??)
    }
}

/// The merger without the host's check of each batch, during which the device would idle.
struct Trusting;

impl Chain for Trusting {
    fn name(&self) -> &str {
        TpcChain.name()
    }

    fn input(&self) -> Schema {
        TpcChain.input()
    }

    fn program(&self) -> Program {
        TpcChain.program()
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        Ok(TpcChain.stages(settings)?.into_iter().map(|stage| stage.guarded(|_| Ok(()))).collect())
    }
}

/// Two pipelines keep the device busy. Their results must be those of a run with no scheduler.
fn long_run(target: &Target) -> Outcome<()> {
    let (events, copies) = if target.info().kind == DeviceKind::Gpu { (10, 12) } else { (1, 1) };
    let some = TpcChain.generator(&settings(&[("primaries", 3500)]))?.batch(
        &TpcChain.input(),
        1,
        events,
    )?;
    let input = Table::concat(&TpcChain.input(), &vec![&some; copies])?;
    let mut checked =
        Pipeline::new(&target.open()?, &TpcChain, &Settings::new(), &common::timed())?;
    checked.run(&input, Wanted::Final)?;
    let expected = checked.run(&input, Wanted::Final)?;
    eprintln!("a batch of the long run: {}", describe_times(&checked)?);
    drop(checked);

    let mut lines = io::stdin().lines();
    while let Some(line) = lines.next() {
        let share: Option<Share> = serde_json::from_str(&line?)?;
        let device = share.map_or(Ok(target.clone()), |share| target.scheduled(&share))?.open()?;
        let (input, is_over, warm) =
            (input.pinned(&device)?, AtomicBool::new(false), Barrier::new(3));
        let run = || -> Result<f64, Box<dyn std::error::Error + Send + Sync>> {
            let pipeline =
                Pipeline::new(&device, &Trusting, &Settings::new(), &RunOptions::default());
            let first = pipeline
                .and_then(|mut pipeline| Ok((pipeline.run(&input, Wanted::Final)?, pipeline)));
            warm.wait();
            let ((mut products, mut pipeline), start, mut batches) = (first?, Instant::now(), 0.0);
            while !is_over.load(Ordering::Relaxed) {
                products.clear();
                (products, batches) = (pipeline.run(&input, Wanted::Final)?, batches + 1.0);
            }
            let rate = batches / start.elapsed().as_secs_f64();
            require_same(&expected, &products)?;
            Ok(rate)
        };
        let rate = thread::scope(|scope| {
            let threads = [scope.spawn(run), scope.spawn(run)];
            warm.wait();
            println!("running");
            lines.next();
            is_over.store(true, Ordering::Relaxed);
            threads
                .map(|thread| thread.join().expect("it does not panic"))
                .into_iter()
                .sum::<Result<f64, _>>()
        });
        drop((input, device));
        println!("{}", rate.map_err(|error| error.to_string())?);
    }
    Ok(())
}
