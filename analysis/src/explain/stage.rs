//! Finds the first stage of a chain that differs.

use std::fs;
use std::path::Path;

use coincide_core::backend::Schedule;
use coincide_core::chain::{Pipeline, Settings, Wanted};
use coincide_core::program::CompileOptions;
use coincide_core::table::{Column, Table};
use coincide_formats::names::counted;
use coincide_formats::{csv, input, sink, yaml};
use coincide_runner::case::chain::{Definition, Golden, Input, Need};
use coincide_runner::case::{ChainCase, Variant, waiver};
use coincide_runner::check::{IsolatedStage, Job, Outputs, POISONS, first_mismatch};
use coincide_runner::results::LocatedFinding;
use coincide_runner::{Stop, Target};
use serde::Serialize;

use super::checks::SimulatorChecks;
use super::folder::StagedFolder;
use super::shrink;
use super::trial::{DeviceUnderTest, Narrowed, Suspect, failure_as_output};

struct Stage<'a> {
    case: &'a ChainCase,
    golden: &'a Golden,
    job: Job,
    /// The stage's position, or `None` for the whole chain.
    index: Option<usize>,
    /// How often a smaller input is tried before it counts as right; 0 if none is to be tried.
    tries: u32,
}

/// Finds the first stage that differs when it runs alone, or else returns the whole chain.
pub fn locate<'a>(
    case: &'a ChainCase,
    tested: &DeviceUnderTest<'_>,
    checked: &SimulatorChecks,
) -> Result<Narrowed<'a>, Stop> {
    let (golden, may_run) = (case.golden()?, !checked.endangers(tested));
    let stage =
        |index, tries| Box::new(Stage { case, golden, job: tested.job.clone(), index, tries });
    for index in (0..case.stages.len()).map(Some).chain([None]).filter(|_| may_run) {
        let trial = tested.trial(&*stage(index, 0), Variant::default())?;
        if trial.wrong > 0 {
            let tries = if trial.wrong == trial.runs { 1 } else { trial.runs };
            return Ok(Narrowed { suspect: stage(index, tries), trial: Some(trial) });
        }
    }
    Ok(Narrowed { suspect: stage(None, u32::from(may_run)), trial: None })
}

impl Stage<'_> {
    fn pipeline(&self, target: &Target, variant: Variant, poison: u8) -> Result<Pipeline, Stop> {
        let device = target.open().map_err(|error| Stop::Failed(error.to_string()))?;
        self.job.pipeline(self.case, &device, (poison, Schedule::Forward), variant)
    }

    fn run_on(&self, pipeline: &mut Pipeline, golden: &Golden) -> Result<Outputs, Stop> {
        let whole = |pipeline: &mut Pipeline| {
            pipeline
                .run(&golden.input, Wanted::All)
                .map_err(|error| Stop::Failed(error.to_string()))
        };
        match self.index {
            Some(index) => IsolatedStage::all(self.case, golden)[index]
                .run(pipeline)
                .or_else(failure_as_output),
            None => whole(pipeline).map(Ok).or_else(failure_as_output),
        }
    }

    fn mismatch_with(&self, golden: &Golden, outputs: &Outputs) -> Option<LocatedFinding> {
        match (self.index, outputs) {
            (_, Err(failure)) => Some(LocatedFinding::clone(failure)),
            (None, Ok(products)) => first_mismatch(self.case, golden, products),
            (Some(index), _) => {
                let stage = &IsolatedStage::all(self.case, golden)[index];
                stage.mismatch(stage.expected, outputs)
            }
        }
    }

    /// Looks for a small input on which the stage still differs or has a finding. Returns `None` if
    /// no such input has rows.
    fn shrunk(&self, target: &Target) -> Result<Option<Table>, Stop> {
        let [first, second] =
            POISONS.map(|poison| self.pipeline(target, Variant::default(), poison));
        let mut pipelines = [first?, second?];
        Ok(shrink::rows(&self.golden.input, |input| {
            let Ok(products) = self.case.reference(input) else { return false };
            let golden = Golden { input: input.clone(), products };
            (0..self.tries as usize).any(|run| {
                let pipeline = &mut pipelines[run % 2];
                let outputs = self.run_on(pipeline, &golden);
                let has_findings = pipeline.take_findings().iter().any(|finding| {
                    !finding.is_note
                        && !self.case.waivers.iter().any(|waiver| waiver.covers(finding))
                });
                has_findings
                    || outputs.is_ok_and(|outputs| self.mismatch_with(&golden, &outputs).is_some())
            })
        }))
    }
}

/// The `case.yaml` of the stand-alone case.
#[derive(Serialize)]
struct StandaloneDefinition<'a> {
    format: u32,
    description: String,
    chain: &'a str,
    parameters: &'a Settings,
    input: Input,
    group_size: Option<u32>,
    needs: &'a [Need],
    golden: &'static str,
    waive: &'a [waiver::Definition],
}

impl Suspect for Stage<'_> {
    fn title(&self) -> String {
        match self.index {
            Some(index) => format!("stage `{}`", self.case.stages[index].name()),
            None => "the whole chain, though each stage is right alone".into(),
        }
    }

    fn options(&self) -> CompileOptions {
        self.case.chain.program().options
    }

    fn run(&self, target: &Target, variant: Variant, poison: u8) -> Result<Outputs, Stop> {
        self.run_on(&mut self.pipeline(target, variant, poison)?, self.golden)
    }

    fn mismatch(&self, outputs: &Outputs) -> Option<LocatedFinding> {
        self.mismatch_with(self.golden, outputs)
    }

    fn write_case(
        &self,
        tested: &DeviceUnderTest<'_>,
        folder: &StagedFolder,
    ) -> Result<String, Stop> {
        let mut definition = self.case.definition.clone();
        for (number, (name, path)) in (1..).zip(definition.file_parameters(&*self.case.chain)) {
            let contents = fs::read(&*path).map_err(|error| Stop::at(&path, error))?;
            let copy = Path::new(&format!("{number}-{name}"))
                .with_extension(Path::new(path).extension().unwrap_or_default());
            folder.write(&copy, &contents)?;
            *path = format!("./{}", copy.display());
        }
        let Definition { chain, parameters, input, needs, waive, group_size, .. } = &definition;
        let (whole, shrunk) = (&self.golden.input, self.shrunk(tested.target)?);
        let table = shrunk.as_ref().unwrap_or(whole);
        // A file cannot hold an event with no rows, and a generator can.
        let generate = input.generate.clone().filter(|_| shrunk.is_none());
        let schema = self.case.chain.input();
        let file = if schema.related.is_empty() { "input.csv" } else { "input" };
        let file = generate.is_none().then(|| file.to_owned());
        let paths = file.iter().flat_map(|file| input::paths(Path::new(file), &schema, "csv"));
        for ((path, _), table) in paths.zip(table.all()) {
            folder.write(path, &to_csv(table).map_err(|error| Stop::Failed(error.to_string()))?)?;
        }
        let written = StandaloneDefinition {
            format: 1,
            description: format!(
                "From {} on {}.",
                self.case.location.name,
                tested.target.info().name
            ),
            chain,
            parameters,
            input: Input { generate, file, ..Input::default() },
            group_size: self.job.group_size.or(*group_size),
            needs,
            golden: "reference",
            waive,
        };
        folder.write("case.yaml", yaml::to_sparse_string(&written)?.as_bytes())?;
        let events = counted(table.events(), "event");
        Ok(format!("{} of the input's {} rows, in {events}", table.rows(), whole.rows()))
    }
}

fn to_csv(table: &Table) -> std::io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let columns = [&[Column::new::<i64>(csv::EVENT)], &table.schema().columns[..]].concat();
    csv::write::write_header(&mut text, &columns)?;
    csv::write::write_rows(&mut text, &sink::events_from(0, table), table)?;
    Ok(text)
}
