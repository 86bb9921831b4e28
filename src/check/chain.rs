//! Judging a chain.
//!
//! First each stage runs alone on the golden's inputs, so a wrong product never reaches a later
//! kernel as an index, and one fault does not hide the next. If all are right, the whole chain
//! runs as `reco` and the benchmarks run it.

use coincide_core::Error;
use coincide_core::chain::{Pipeline, RunOptions, Wanted};
use coincide_core::compare::compare;
use coincide_core::device::Device;
use coincide_core::table::Table;

use super::{Job, Located, Outcome, POISONS};
use crate::Target;
use crate::case::ChainCase;
use crate::case::chain::Golden;

impl Job {
    /// Adds what it finds to `outcome`, and fails with the reason if it cannot go on.
    pub(super) fn judge_chain(
        &self,
        case: &ChainCase,
        target: &Target,
        outcome: &mut Outcome,
    ) -> Result<(), String> {
        outcome.seed = case.seed();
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

    fn pipeline(&self, case: &ChainCase, device: &Device, poison: u8) -> Result<Pipeline, Error> {
        let mut options = RunOptions::default();
        options.poison = Some(poison);
        options.group_size = self.group_size.or(case.definition.group_size);
        Pipeline::new(device, &*case.chain, &case.definition.parameters, &options)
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
    case: &ChainCase,
    golden: &Golden,
    outcome: &mut Outcome,
) -> Result<(), String> {
    outcome.repeats += 1;
    let context =
        format!("in run {} of the whole chain, though each stage was right alone", outcome.repeats);
    let products =
        pipeline.run(&golden.input, Wanted::All).map_err(|error| format!("{context}: {error}"))?;

    if outcome.add_hash(&products) && outcome.findings.is_empty() {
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
