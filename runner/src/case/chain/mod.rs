//! A case for a chain: its parameters, an input, and the golden products that these must give.

mod definition;
mod golden;
pub mod hashes;
mod size;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use coincide_core::Error;
use coincide_core::chain::{Chain, Generator, Pipeline, RunOptions, Settings, Stage, Wanted};
use coincide_core::device::Device;
use coincide_core::table::{Schema, Table};
use coincide_formats::InputError;
use coincide_formats::input::{self, MAX_CASE_ROWS, Sources};
use coincide_formats::mapping::{Mapping, Picks};
use coincide_formats::yaml::{Document, KeyPath};
use coincide_scalar::Scalar;

pub use definition::{Definition, Input, Need, Origin};
pub use golden::Golden;

use super::{CaseLocation, Waiver, waiver};
use crate::{Registry, Stop};
use hashes::{Hashes, StoredHashes};

/// A generated input is one batch, held in memory with every stage's products.
const MAX_GENERATED_EVENTS: u32 = 100_000;

enum Events {
    Read(input::Input, Vec<PathBuf>),
    Generated { generator: Box<dyn Generator>, events: u32, seed: u64 },
}

/// A validated case for a chain.
pub struct ChainCase {
    /// Where its files are.
    pub location: CaseLocation,
    /// Its YAML file, with the paths in parameters resolved against the case's folder.
    pub definition: Definition,
    /// The chain that it runs.
    pub chain: Arc<dyn Chain>,
    /// The findings that it is meant to have.
    pub waivers: Vec<Waiver>,
    /// The chain's stages under the case's parameters.
    pub stages: Vec<Stage>,
    input: Events,
    hashes: StoredHashes,
    golden: OnceLock<Result<Golden, Stop>>,
}

impl ChainCase {
    /// Validates the case in `document`, and reads its stored hashes and its file of events.
    pub(crate) fn parse(
        registry: &Registry,
        document: &Document,
        location: CaseLocation,
    ) -> Result<Self, InputError> {
        let definition: Definition = document.parse()?;
        let hashes = match definition.golden {
            Origin::Stored => {
                StoredHashes::load(document, definition.inline_hashes.as_ref(), &location)?
            }
            Origin::Reference => StoredHashes::default(),
        };
        Self::new(registry, document, location, definition, hashes)
    }

    /// Like [`Self::parse`], but as if the case had never been blessed.
    pub(crate) fn parse_unblessed(
        registry: &Registry,
        document: &Document,
        location: CaseLocation,
    ) -> Result<Self, InputError> {
        Self::new(registry, document, location, document.parse()?, StoredHashes::default())
    }

    fn new(
        registry: &Registry,
        document: &Document,
        location: CaseLocation,
        mut definition: Definition,
        hashes: StoredHashes,
    ) -> Result<Self, InputError> {
        let (input, generated) = (document.at("input"), document.at("input").key("generate"));
        let chain =
            registry.chain(&definition.chain).map_err(|error| document.at("chain").error(error))?;
        for (_, path) in definition.file_parameters(&*chain) {
            *path = location.beside(path.trim()).display().to_string();
        }
        let stages = chain.stages(&definition.parameters);
        let stages =
            stages.map_err(|error| document.at("parameters").key(&error.name).error(error))?;
        if let Some(size) = definition.group_size {
            check_group_size(size).map_err(|problem| document.at("group_size").error(problem))?;
        }
        if definition.input.file.is_none()
            && (definition.input.tree.is_some() || !definition.input.map.is_empty())
        {
            return Err(input.error("`map` and `tree` go with `file`"));
        }
        if definition.plots && definition.input.generate.is_none() {
            return Err(document.at("plots").error("it needs the truth of `input.generate`"));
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
                if let Some(rows) = size::surely_too_many_rows(&*generator, generate) {
                    return Err(generated.key("events").error(format!(
                        "these events would have about {rows} rows, and a case may have at most {MAX_CASE_ROWS}"
                    )));
                }
                Events::Generated { generator, events: generate.events, seed: generate.seed }
            }
            (None, Some(name)) => {
                let mut sources =
                    open_input(&definition.input, &chain.input(), &location, name, &input)?;
                sources.is_pinned = !hashes.values.is_empty();
                let excess = format!(
                    "a case may have at most {MAX_CASE_ROWS} rows; `coincide adopt --events` takes fewer"
                );
                let events = sources.stream()?.first_events(usize::MAX, MAX_CASE_ROWS, &excess)?;
                Events::Read(events, sources.paths)
            }
            _ => return Err(input.error("give either `generate` or `file`")),
        };
        let waivers = waiver::read_all(&definition.waive, document)?;
        Ok(Self {
            location,
            definition,
            chain,
            waivers,
            stages,
            input,
            hashes,
            golden: OnceLock::new(),
        })
    }

    /// The files on disk that the case consists of.
    pub fn files(&self) -> Vec<PathBuf> {
        let location = &self.location;
        let input =
            if let Events::Read(_, paths) = &self.input { paths.clone() } else { Vec::new() };
        let hashes = self.definition.inline_hashes.is_none().then(|| location.hashes_file());
        let files = [location.file.clone(), location.expected_file()]
            .into_iter()
            .chain(hashes)
            .chain(input);
        let mut definition = self.definition.clone();
        let named = definition.file_parameters(&*self.chain).map(|(_, path)| PathBuf::from(&*path));
        files.chain(named).filter(|_| !location.is_builtin).collect()
    }

    /// The hashes that the case was blessed with. There are none if it has no stored golden.
    pub fn stored_hashes(&self) -> &Hashes {
        &self.hashes.values
    }

    /// The generator's seed, if the input has one.
    pub fn seed(&self) -> Option<u64> {
        self.definition.input.generate.as_ref().map(|generate| generate.seed)
    }

    /// The input and expected products, or why they are missing or damaged.
    pub fn golden(&self) -> Result<&Golden, Stop> {
        self.golden.get_or_init(|| Ok(Golden::load(self)?)).as_ref().map_err(Stop::clone)
    }

    /// Every stage's products, in order, each with the name of its stage.
    pub fn products(&self) -> impl Iterator<Item = (&str, &Schema)> {
        self.stages.iter().flat_map(|stage| stage.products().map(|schema| (stage.name(), schema)))
    }

    /// Its events. Generated events are made anew on each call.
    pub fn input(&self) -> Result<Table, Error> {
        match &self.input {
            Events::Read(events, _) => Ok(events.table.clone()),
            Events::Generated { generator, events, seed } => {
                generator.batch(&self.chain.input(), *seed, *events as usize)
            }
        }
    }

    /// [`Chain::distributions`] of the expected products, if the case asks for plots.
    pub fn distributions(&self) -> Result<Vec<(String, Vec<f64>)>, Stop> {
        let (Events::Generated { generator, events, seed }, true) =
            (&self.input, self.definition.plots)
        else {
            return Ok(Vec::new());
        };
        let products = &self.golden()?.products;
        let generated = generator.batch(&generator.schema(), *seed, *events as usize);
        generated
            .and_then(|generated| {
                self.chain.distributions(&self.definition.parameters, &generated, products)
            })
            .map_err(|error| Stop::Failed(error.to_string()))
    }

    /// If a run over the case's input failed because of one row, the error at that row's place in
    /// the file.
    pub fn blame(&self, error: &Error) -> Option<InputError> {
        let Events::Read(events, _) = &self.input else { return None };
        events.blame(error)
    }

    /// Every stage's products for `input`, as the scalar engine computes them.
    pub fn reference(&self, input: &Table) -> Result<Vec<Table>, Error> {
        reference(&*self.chain, &self.definition.parameters, input)
    }
}

/// Every stage's products for `input`, as the scalar engine computes them.
pub(crate) fn reference(
    chain: &dyn Chain,
    parameters: &Settings,
    input: &Table,
) -> Result<Vec<Table>, Error> {
    let scalar = Device::new(Box::new(Scalar::default()));
    Pipeline::new(&scalar, chain, parameters, &RunOptions::default())?.run(input, Wanted::All)
}

/// The file or folder `name`, which the case gives at `place`.
fn open_input(
    given: &Input,
    schema: &Schema,
    location: &CaseLocation,
    name: &str,
    place: &KeyPath<'_>,
) -> Result<Sources, InputError> {
    let mapping = |(column, source): (&String, &String)| {
        Mapping::new(column, source).map_err(|problem| place.key("map").key(column).error(problem))
    };
    let picks = Picks {
        tree: given.tree.clone(),
        map: given.map.iter().map(mapping).collect::<Result<_, _>>()?,
    };
    picks.check(schema).map_err(|problem| place.key("map").error(problem))?;
    Sources::open(&location.beside(name), schema, &picks, |file| {
        let refuse = |error| place.key("file").error(format!("{}: {error}", location.show(file)));
        location.open(file).map_err(refuse)
    })
}

/// A group size that chains cannot run with.
#[derive(Debug, thiserror::Error)]
#[error("must be one of {:?}", RunOptions::GROUP_SIZES)]
pub struct BadGroupSize;

/// Returns `size` if chains can run with groups of that size.
pub fn check_group_size(size: u32) -> Result<u32, BadGroupSize> {
    RunOptions::GROUP_SIZES.contains(&size).then_some(size).ok_or(BadGroupSize)
}
