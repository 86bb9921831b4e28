//! Acquire and produce, through the pipelines that chains run in.

use coincide_core::args;
use coincide_core::chain::{
    Chain, Grid, Pipeline, RunOptions, SettingError, Settings, Stage, Wanted,
};
use coincide_core::program::Program;
use coincide_core::table::{Column, Schema, Table};

use super::evidence::Expected;
use super::launches::advanced;
use super::{Rig, Tested, program_for};

const PIPELINES: usize = 3;
const ROUNDS: u32 = 5;

/// A chain of one stage, which advances a column of words.
struct Advance(Program);

fn words(table: &str) -> Schema {
    Schema::new(table, "word", [Column::new::<u32>("word")])
}

impl Chain for Advance {
    fn name(&self) -> &str {
        "advance"
    }

    fn input(&self) -> Schema {
        words("input")
    }

    fn program(&self) -> Program {
        self.0.clone()
    }

    fn stages(&self, _: &Settings) -> Result<Vec<Stage>, SettingError> {
        Ok(vec![Stage::new("advance", [words("advanced")], |batch| {
            let input = batch.input()?;
            let words = batch.product("advanced", input.rows())?.column("word")?;
            batch.copy(&input.column("word")?, &words)?;
            let count = input.rows().capacity();
            batch.launch(
                "advance_words",
                Grid::Items(count),
                args![words, count as u32, ROUNDS, 1_u32],
            )
        })])
    }
}

pub fn overlapping_batches(rig: &mut Rig<'_>) -> Tested {
    let (chain, mut options) = (Advance(program_for(rig.device().info())), RunOptions::default());
    (options.poison, options.schedule) = (Some(rig.run.poison), rig.run.schedule);
    options.group_size = Some(rig.kernel("advance_words")?.size);
    let pipelines =
        (0..PIPELINES).map(|_| Pipeline::new(rig.device(), &chain, &Settings::new(), &options));
    let mut pipelines = pipelines.collect::<Result<Vec<_>, _>>()?;
    let tested = run_batches(rig, &mut pipelines);
    rig.findings.extend(pipelines.iter().flat_map(Pipeline::take_findings));
    tested
}

fn run_batches(rig: &mut Rig<'_>, pipelines: &mut [Pipeline]) -> Tested {
    // Each pipeline's batches grow and shrink, and a short one follows a long one.
    let longest = rig.amount(2000, 100_000);
    let sizes = [longest, 1, 700, 33, longest / 2, 0, longest + 1, 257, longest / 3];
    let inputs = sizes.map(|rows| rig.random::<u32>(rows));
    let mut products = Vec::new();
    for inputs in inputs.chunks(PIPELINES) {
        let mut in_flight = Vec::new();
        for (pipeline, words) in pipelines.iter_mut().zip(inputs) {
            let offsets = [0, words.len() as u32 / 2, words.len() as u32];
            let input = Table::builder("input", "word", &offsets).column("word", words).build()?;
            in_flight.push(pipeline.acquire(&input, Wanted::Final)?);
        }
        let newest_first = in_flight.into_iter().rev().map(|pending| pending.produce());
        products.extend(newest_first.collect::<Result<Vec<_>, _>>()?.into_iter().rev());
    }

    // The products are checked only now, since a later batch must not disturb products that the host still holds.
    let results = inputs.each_ref().map(|words| advanced(words, ROUNDS, 1));
    for (batch, tables) in products.iter().enumerate() {
        let mut expected = Expected::new(&results[batch])
            .suspect(&inputs[batch], "the input, so the launch had not run")
            .over(rig.poison());
        for (other, theirs) in results.iter().enumerate() {
            expected = expected.suspect(theirs, format!("the product of batch {other}"));
        }
        let actual = tables.first().and_then(|table| table.column("word")).unwrap_or_default();
        expected.check(actual, |row| {
            format!("row {row} of batch {batch}, from {:#x}", inputs[batch][row])
        })?;
    }
    Ok(())
}
