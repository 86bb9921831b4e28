//! A case for a chain: its parameters, an input, and the golden products that these must give.

mod definition;
mod golden;
pub mod hashes;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use coincide_core::Error;
use coincide_core::chain::{Chain, Generator, Pipeline, RunOptions, Stage, Wanted};
use coincide_core::device::Device;
use coincide_core::table::{Schema, Table};
use coincide_scalar::Scalar;

pub use definition::{Definition, Input, Need, Origin};
pub use golden::Golden;

use super::{Location, Waiver, waiver};
use crate::files::yaml::Document;
use crate::files::{csv, input};
use crate::{Registry, Stop};

/// A generated input is one batch, held in memory with every stage's products.
const MAX_GENERATED_EVENTS: u32 = 100_000;

enum Events {
    Read(input::Input),
    Generated { generator: Box<dyn Generator>, events: u32, seed: u64 },
}

pub struct ChainCase {
    pub location: Location,
    pub definition: Definition,
    pub chain: Arc<dyn Chain>,
    pub waivers: Vec<Waiver>,
    pub stages: Vec<Stage>,
    input: Events,
    golden: OnceLock<Result<Golden, Stop>>,
}

impl ChainCase {
    pub fn parse(
        registry: &Registry,
        document: &Document,
        location: Location,
    ) -> Result<Self, Stop> {
        let mut definition: Definition = document.parse()?;
        let (input, generated) = (document.at("input"), document.at("input").key("generate"));
        let chain =
            registry.chain(&definition.chain).map_err(|stop| document.at("chain").error(stop))?;
        for (_, path) in definition.file_parameters(&*chain) {
            *path = location.beside(path.trim()).display().to_string();
        }
        let stages = chain.stages(&definition.parameters);
        let stages =
            stages.map_err(|error| document.at("parameters").key(&error.name).error(error))?;
        if let Some(size) = definition.group_size {
            check_group_size(size).map_err(|problem| document.at("group_size").error(problem))?;
        }
        let input = match (&definition.input.generate, &definition.input.file) {
            (Some(generate), None) if generate.events > MAX_GENERATED_EVENTS => {
                return Err(generated
                    .key("events")
                    .error(format!("must be at most {MAX_GENERATED_EVENTS}")));
            }
            (Some(generate), None) => {
                let generator = chain.generator(&generate.parameters);
                let generator = generator
                    .map_err(|error| generated.key("parameters").key(&error.name).error(error))?;
                Events::Generated { generator, events: generate.events, seed: generate.seed }
            }
            (None, Some(name)) => {
                let read = |file: &Path, schema: &Schema| {
                    let shown = location.show(file);
                    let bytes = location
                        .read(file)
                        .map_err(|error| input.key("file").error(format!("{shown}: {error}")))?;
                    csv::read(&bytes, &shown, schema)
                };
                Events::Read(input::Input::read(&location.beside(name), &chain.input(), read)?)
            }
            _ => return Err(input.error("give either `generate` or `file`")),
        };
        let waivers = waiver::read_all(&definition.waive, document)?;
        Ok(Self { location, definition, chain, waivers, stages, input, golden: OnceLock::new() })
    }

    /// The files on disk that the case consists of.
    pub fn files(&self) -> Vec<PathBuf> {
        let location = &self.location;
        let (schema, names) = (self.chain.input(), self.definition.input.file.iter());
        let input = names
            .flat_map(|name| input::paths(&location.beside(name), &schema))
            .map(|(path, _)| path);
        let files = [location.file.clone(), location.expected_file()].into_iter().chain(input);
        let mut definition = self.definition.clone();
        let named = definition.file_parameters(&*self.chain).map(|(_, path)| PathBuf::from(&*path));
        files.chain(named).filter(|_| !location.is_builtin).collect()
    }

    /// The generator's seed, if the input has one.
    pub fn seed(&self) -> Option<u64> {
        self.definition.input.generate.as_ref().map(|generate| generate.seed)
    }

    /// The input and expected products, or why they are missing or damaged.
    pub fn golden(&self) -> Result<&Golden, Stop> {
        self.golden.get_or_init(|| Golden::load(self)).as_ref().map_err(Stop::clone)
    }

    /// Every stage's products, in order, each with the name of its stage.
    pub fn products(&self) -> impl Iterator<Item = (&str, &Schema)> {
        self.stages.iter().flat_map(|stage| stage.products().map(|schema| (stage.name(), schema)))
    }

    pub fn input(&self) -> Result<Table, Error> {
        match &self.input {
            Events::Read(events) => Ok(events.table.clone()),
            Events::Generated { generator, events, seed } => {
                generator.batch(&self.chain.input(), *seed, *events as usize)
            }
        }
    }

    /// An error of a run over the case's own input as bad input at its line, if it has one.
    pub fn blame(&self, error: &Error) -> Option<Stop> {
        let Events::Read(events) = &self.input else { return None };
        events.blame(error)
    }

    /// Every stage's products for `input`, as the scalar engine computes them.
    pub fn reference(&self, input: &Table) -> Result<Vec<Table>, Error> {
        let scalar = Device::new(Box::new(Scalar::default()));
        let (parameters, options) = (&self.definition.parameters, RunOptions::default());
        Pipeline::new(&scalar, &*self.chain, parameters, &options)?.run(input, Wanted::All)
    }
}

pub fn check_group_size(size: u32) -> Result<u32, String> {
    let is_allowed = RunOptions::GROUP_SIZES.contains(&size);
    is_allowed
        .then_some(size)
        .ok_or_else(|| format!("must be one of {:?}", RunOptions::GROUP_SIZES))
}
