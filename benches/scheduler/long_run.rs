//! The other process: work that keeps the device busy, and whose results must never change.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use coincide::backend::DeviceKind;
use coincide::chain::{Chain, Grid, Pipeline, RunOptions, SettingError, Settings, Stage, Wanted};
use coincide::chains::TpcChain;
use coincide::program::Program;
use coincide::table::{Column, Schema, Table};
use coincide::{Share, Target, args};

use crate::common::{self, Outcome, describe_times, settings};
use crate::require_same;

/// The TPC merger, whose groups differ widely in length, and one launch of short groups.
pub const KINDS: [&str; 2] = ["tpc", "even"];

/// A process that runs from each line that it is sent to the next.
pub struct LongRun(Child, Lines<BufReader<ChildStdout>>);

impl LongRun {
    pub fn start(command: &mut Command) -> Outcome<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines();
        Ok(Self(child, lines))
    }

    /// Its batches a second, while this process does something.
    pub fn during<T>(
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

/// The merger without the host's check of each batch, during which the device would idle. Its
/// batches are not divided into parts, and nor are those of `reco`.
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

/// Steps each word of its input this many times.
struct Even(u32);

impl Chain for Even {
    fn name(&self) -> &str {
        "even"
    }

    fn input(&self) -> Schema {
        Schema::new("input", "word", [Column::new::<u32>("value")])
    }

    fn program(&self) -> Program {
        coincide::chains::probes::program()
    }

    fn stages(&self, _: &Settings) -> Result<Vec<Stage>, SettingError> {
        let (rounds, words) = (self.0, Schema::new("words", "word", [Column::new::<u32>("value")]));
        Ok(vec![Stage::new("advance", [words], move |batch| {
            let input = batch.input()?;
            let (words, count) =
                (batch.product("words", input.rows())?.column("value")?, input.rows().capacity());
            batch.copy(&input.column("value")?, &words)?;
            batch.launch(
                "advance_words",
                Grid::Items(count),
                args![words, count as u32, rounds, 1_u32],
            )
        })])
    }
}

fn workload(kind: &str, is_gpu: bool) -> Outcome<(Box<dyn Chain>, Table)> {
    if kind == "even" {
        let (count, rounds) = if is_gpu { (1 << 24, 20_000) } else { (1 << 16, 2000) };
        let input = Table::builder("input", "word", &[0, count])
            .column("value", &Vec::from_iter(0..count))
            .build()?;
        return Ok((Box::new(Even(rounds)), input));
    }
    let (events, copies) = if is_gpu { (10, 12) } else { (1, 1) };
    let some = TpcChain.generator(&settings(&[("primaries", 3500)]))?.batch(
        &TpcChain.input(),
        1,
        events,
    )?;
    Ok((Box::new(Trusting), Table::concat(&TpcChain.input(), &vec![&some; copies])?))
}

/// Two pipelines keep the device busy. Their results must be those of a run with no scheduler.
pub fn serve(kind: &str, target: &Target) -> Outcome<()> {
    let (chain, input) = workload(kind, target.info().kind == DeviceKind::Gpu)?;
    let mut alone = Pipeline::new(&target.open()?, &*chain, &Settings::new(), &common::timed())?;
    alone.run(&input, Wanted::Final)?;
    let expected = alone.run(&input, Wanted::Final)?;
    eprintln!("a batch of the long run: {}", describe_times(&alone)?);
    drop(alone);

    let mut lines = io::stdin().lines();
    while let Some(line) = lines.next() {
        let share: Option<Share> = serde_json::from_str(&line?)?;
        let device = share.map_or(Ok(target.clone()), |share| target.scheduled(&share))?.open()?;
        let (input, is_over, warm) =
            (input.pinned(&device)?, AtomicBool::new(false), Barrier::new(3));
        let run = || -> Result<f64, Box<dyn Error + Send + Sync>> {
            let pipeline =
                Pipeline::new(&device, &*chain, &Settings::new(), &RunOptions::default());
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
