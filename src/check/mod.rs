//! Running one case on one backend, and judging it.
//!
//! First each stage runs alone on the golden's inputs, so a wrong product never reaches a later
//! kernel as an index, and one fault does not hide the next. If all are right, the whole chain
//! runs as `reco` and the benchmarks run it.

#[cfg(test)]
mod faulty;
mod outcome;
#[cfg(test)]
mod tests;

use std::time::Instant;

use coincide_core::Error;
use coincide_core::backend::DeviceInfo;
use coincide_core::chain::{Pipeline, RunOptions, Wanted};
use coincide_core::compare::compare;
use coincide_core::device::Device;
use coincide_core::table::Table;
use serde::{Deserialize, Serialize};

pub use outcome::{Located, Outcome, Verdict};

use crate::Target;
use crate::case::{Case, Golden, Need, hashes};

/// What memory starts as. As `f32` and as `i32` each is huge, and their signs differ, so a
/// value that is never written, or is summed into, cannot be right under both.
const POISONS: [u8; 2] = [0xcd, 0x7b];

/// Why `case` cannot run on a device, if it cannot.
pub fn skip_reason(case: &Case, device: &DeviceInfo) -> Option<String> {
    if case.definition.needs.contains(&Need::Denormals) && !device.denormals {
        return Some("the case needs denormals, and the device flushes them to zero".into());
    }
    device.source_for(&case.chain.program()).err().map(|error| error.to_string())
}

/// One case on one backend: all that it takes to run it again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub case: String,
    pub backend: String,
    /// How often to run the whole chain.
    pub repeat: u32,
    /// Overrides the case's own.
    pub group_size: Option<u32>,
}

impl Job {
    pub fn new(case: &Case, target: &Target) -> Self {
        Self {
            case: case.name.clone(),
            backend: target.name().to_owned(),
            repeat: 1,
            group_size: None,
        }
    }

    pub fn run(&self, case: &Case, target: &Target) -> Outcome {
        let start = Instant::now();
        let mut outcome = Outcome {
            case: self.case.clone(),
            backend: self.backend.clone(),
            verdict: Verdict::Skip,
            reason: skip_reason(case, target.info()),
            findings: Vec::new(),
            replay: self.replay(),
            seed: case.seed(),
            compile_options: None,
            from_cache: false,
            group_size: None,
            repeats: 0,
            hashes: Vec::new(),
            seconds: 0.0,
        };
        if outcome.reason.is_none() {
            outcome.reason = self.judge(case, target, &mut outcome).err();
            let is_clean = outcome.reason.is_none() && outcome.findings.is_empty();
            outcome.verdict = if is_clean { Verdict::Pass } else { Verdict::Fail };
        }
        outcome.seconds = start.elapsed().as_secs_f64();
        outcome
    }

    /// Adds what it finds to `outcome`, and fails with the reason if it cannot go on.
    fn judge(&self, case: &Case, target: &Target, outcome: &mut Outcome) -> Result<(), String> {
        let golden = case.golden()?;
        let device = target.open().map_err(|error| error.to_string())?;
        let pipeline =
            |poison| self.pipeline(case, &device, poison).map_err(|error| error.to_string());
        let mut pipelines = [pipeline(POISONS[0])?, pipeline(POISONS[1])?];
        outcome.compile_options = Some(pipelines[0].module().compile_options().to_owned());
        outcome.from_cache = pipelines[0].module().is_from_cache();

        let mut ended = run_stages_alone(&mut pipelines[0], golden, outcome);
        if ended.is_ok() && outcome.findings.is_empty() {
            ended = (1..=self.repeat as usize)
                .try_for_each(|run| run_whole(&mut pipelines[run % 2], case, golden, outcome));
        }
        outcome.group_size = Some(pipelines[0].group_size());
        outcome
            .findings
            .extend(pipelines.iter().flat_map(Pipeline::take_findings).map(Located::from));
        ended
    }

    fn pipeline(&self, case: &Case, device: &Device, poison: u8) -> Result<Pipeline, Error> {
        let mut options = RunOptions::default();
        options.poison = Some(poison);
        options.group_size = self.group_size.or(case.definition.group_size);
        Pipeline::new(device, &*case.chain, &case.definition.parameters, &options)
    }

    fn replay(&self) -> String {
        let quote = |word| shlex::try_quote(word).unwrap_or_default();
        let folder = if self.case.starts_with('-') { "./" } else { "" };
        let mut command =
            format!("coincide check {folder}{} -b {}", quote(&self.case), quote(&self.backend));
        if self.repeat > 1 {
            command += &format!(" --repeat {}", self.repeat);
        }
        if let Some(size) = self.group_size {
            command += &format!(" --group-size {size}");
        }
        command
    }
}

fn run_stages_alone(
    pipeline: &mut Pipeline,
    golden: &Golden,
    outcome: &mut Outcome,
) -> Result<(), String> {
    let stages = pipeline.stages().iter();
    let stages: Vec<_> =
        stages.map(|stage| (stage.name().to_owned(), stage.products().count())).collect();
    let mut done = 0;
    for (stage, product_count) in stages {
        let (earlier, expected) = golden.products.split_at(done);
        match pipeline.run_stage(&stage, &golden.input, earlier) {
            Ok(products) => {
                let mut pairs = expected.iter().zip(&products);
                outcome.findings.extend(
                    pairs.find_map(|(expected, actual)| mismatch(&stage, expected, actual)),
                );
            }
            Err(Error::BrokenTable { table, event, problem }) => {
                outcome.findings.push(Located::in_table(
                    &stage,
                    &table,
                    format!("event {event}: {problem}"),
                ));
            }
            Err(error) => return Err(format!("stage `{stage}`: {error}")),
        }
        done += product_count;
    }
    Ok(())
}

fn run_whole(
    pipeline: &mut Pipeline,
    case: &Case,
    golden: &Golden,
    outcome: &mut Outcome,
) -> Result<(), String> {
    outcome.repeats += 1;
    let context =
        format!("in run {} of the whole chain, though each stage was right alone", outcome.repeats);
    let products =
        pipeline.run(&golden.input, Wanted::All).map_err(|error| format!("{context}: {error}"))?;

    let column_hashes: String =
        hashes::of(&products).into_values().flat_map(|table| table.into_values()).collect();
    let hash = blake3::hash(column_hashes.as_bytes()).to_string();
    if outcome.hashes.contains(&hash) {
        return Ok(());
    }
    outcome.hashes.push(hash);
    if outcome.findings.is_empty() {
        let mut tables = case.products().zip(&golden.products).zip(&products);
        let first =
            tables.find_map(|(((stage, _), expected), actual)| mismatch(stage, expected, actual));
        outcome.findings.extend(first.map(|mut located| {
            located.finding.message += &format!(" ({context})");
            located
        }));
    }
    Ok(())
}

fn mismatch(stage: &str, expected: &Table, actual: &Table) -> Option<Located> {
    Some(Located::mismatch(stage, &expected.schema().name, compare(expected, actual)?))
}
