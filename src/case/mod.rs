//! Cases: a chain, its parameters, an input, and the golden products that these must give.

mod definition;
mod find;
mod golden;
pub mod hashes;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use coincide_core::Error;
use coincide_core::chain::{Chain, Generator, Pipeline, RunOptions, SettingError, Stage, Wanted};
use coincide_core::device::Device;
use coincide_core::table::{Schema, Table};
use coincide_scalar::Scalar;

pub use definition::{Definition, Need};
pub use find::{Location, locate};
pub use golden::Golden;

use crate::files::{csv, text};
use crate::{Registry, Stop};

/// A generated input is one batch, held in memory with every stage's products.
const MAX_GENERATED_EVENTS: u32 = 100_000;

/// Loads the cases that `names` pick; with no names, every built-in case.
pub fn find(registry: &Registry, names: &[String]) -> Result<Vec<Case>, Stop> {
    let load = |location: Location| Case::parse(registry, &read_text(&location)?, location);
    locate(names)?.into_iter().map(load).collect()
}

/// The text of a case's YAML file.
pub fn read_text(location: &Location) -> Result<String, Stop> {
    let path = location.show(&location.file);
    let bytes = location.read(&location.file).map_err(|error| Stop::at(&path, error))?;
    Ok(text::decode(&bytes, &path)?.into_owned())
}

enum Input {
    Read(Table),
    Generated { generator: Box<dyn Generator>, events: u32, seed: u64 },
}

/// A case whose definition is valid. Whether its golden is whole shows when it is run.
pub struct Case {
    pub name: String,
    pub location: Location,
    pub definition: Definition,
    pub chain: Arc<dyn Chain>,
    stages: Vec<Stage>,
    input: Input,
    golden: OnceLock<Result<Golden, String>>,
}

impl Case {
    pub fn parse(registry: &Registry, yaml: &str, location: Location) -> Result<Self, Stop> {
        let path = location.show(&location.file);
        let definition = Definition::parse(yaml, &path)?;
        let at = |key: &str, problem: String| Stop::at(format!("{path}: {key}"), problem);
        let bad_setting = |key| move |error: SettingError| at(key, error.to_string());

        let chain =
            registry.chain(&definition.chain).map_err(|stop| at("chain", stop.to_string()))?;
        let stages = chain.stages(&definition.parameters).map_err(bad_setting("parameters"))?;
        if let Some(size) = definition.group_size {
            check_group_size(size).map_err(|problem| at("group_size", problem))?;
        }
        let input = match (&definition.input.generate, &definition.input.file) {
            (Some(generate), None) if generate.events > MAX_GENERATED_EVENTS => {
                return Err(at(
                    "input.generate.events",
                    format!("must be at most {MAX_GENERATED_EVENTS}"),
                ));
            }
            (Some(generate), None) => {
                let generator = chain.generator(&generate.parameters);
                let generator = generator.map_err(bad_setting("input.generate.parameters"))?;
                Input::Generated { generator, events: generate.events, seed: generate.seed }
            }
            (None, Some(name)) => {
                let file = location.beside(name);
                let shown = location.show(&file);
                let bytes = location
                    .read(&file)
                    .map_err(|error| at("input.file", format!("{shown}: {error}")))?;
                Input::Read(csv::read(&bytes, &shown, &chain.input())?.table)
            }
            _ => return Err(at("input", "give either `generate` or `file`".into())),
        };
        let (name, golden) = (location.name.clone(), OnceLock::new());
        Ok(Self { name, location, definition, chain, stages, input, golden })
    }

    /// The files on disk that the case consists of.
    pub fn files(&self) -> Vec<PathBuf> {
        let location = &self.location;
        let input = self.definition.input.file.iter().map(|name| location.beside(name));
        let files = [location.file.clone(), location.expected_file()].into_iter().chain(input);
        files.filter(|_| !location.is_builtin).collect()
    }

    /// The generator's seed, if the input has one.
    pub fn seed(&self) -> Option<u64> {
        self.definition.input.generate.as_ref().map(|generate| generate.seed)
    }

    /// The input and expected products, or why they are missing or damaged.
    pub fn golden(&self) -> Result<&Golden, &str> {
        self.golden.get_or_init(|| Golden::load(self)).as_ref().map_err(String::as_str)
    }

    /// Every stage's products, in order, each with the name of its stage.
    pub fn products(&self) -> impl Iterator<Item = (&str, &Schema)> {
        self.stages.iter().flat_map(|stage| stage.products().map(|schema| (stage.name(), schema)))
    }

    pub fn input(&self) -> Result<Table, Error> {
        match &self.input {
            Input::Read(table) => Ok(table.clone()),
            Input::Generated { generator, events, seed } => {
                generator.batch(&self.chain.input(), *seed, *events as usize)
            }
        }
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
