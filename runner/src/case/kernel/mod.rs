//! A case for a user's own kernels: sources, buffers, launches and expectations.

mod arguments;
mod arrays;
pub mod definition;
mod expectations;
mod layouts;
#[cfg(feature = "sim")]
mod named_fields;
mod names;
mod numbers;
mod order;
mod recorded;
mod recorded_definition;
mod sources;

use std::path::PathBuf;

use coincide_core::backend::DeviceInfo;
use coincide_core::program::Language;
use coincide_formats::InputError;
use coincide_formats::yaml::Document;

pub use arguments::{Argument, Launch, Struct};
pub use arrays::{Array, Contents, Home};
pub use expectations::{Answer, Expectation, TooLongToCompare, one_column};
pub use numbers::fill_randomly;
pub use recorded::{RecordedOutput, RecordedPart};
pub use sources::{KernelSource, MAX_SOURCE_BYTES};

use super::{CaseLocation, Waiver, waiver};
use crate::Stop;
use arrays::Reader;
use definition::{Definition, Recorded};
use layouts::Layouts;
use names::Names;

/// Why a device cannot run a case.
#[derive(Debug, thiserror::Error)]
pub enum Unrunnable {
    /// The device can run none of the sources. There is one reason for each.
    #[error("{}", .0.join("; "))]
    NoSource(Vec<String>),
    /// The recording lacks the launch, for this reason.
    #[error("the launch could not be recorded, because {0}")]
    Omitted(String),
    /// A struct holds a pointer, whose value the device keeps to itself.
    #[error("the case has pointers in a struct, and the device does not reveal addresses")]
    PointerInStruct,
    /// A view starts at an offset at which the device cannot make a sub-buffer.
    #[error("the device can pass the view `{name}` only from a multiple of {alignment} bytes")]
    UnalignedView {
        /// The view's name.
        name: String,
        /// The device's alignment, in bytes.
        alignment: usize,
    },
}

impl From<Unrunnable> for Stop {
    fn from(reason: Unrunnable) -> Self {
        Self::Unavailable(reason.to_string())
    }
}

/// A validated case for a user's own kernels.
pub struct KernelCase {
    /// Where its files are.
    pub location: CaseLocation,
    /// Its YAML file, for errors that name a line of it.
    pub document: Document,
    /// Where its launch comes from, if it is part of a recording.
    pub recorded: Option<Recorded>,
    /// Whether the simulator runs it only on request.
    pub is_large: bool,
    /// Its source files, at most one for each language.
    pub sources: Vec<KernelSource>,
    /// The buffers, and then the views.
    pub arrays: Vec<Array>,
    /// The launches, in the order in which they run.
    pub launches: Vec<Launch>,
    /// What the outputs must be afterwards.
    pub expectations: Vec<Expectation>,
    /// The findings that it is meant to have.
    pub waivers: Vec<Waiver>,
    /// The files that it reads, apart from expected ones.
    pub inputs: Vec<PathBuf>,
    /// Why this machine cannot lay out the structs whose fields go by name, if it cannot.
    lacks_layouts: Option<String>,
}

impl KernelCase {
    /// Validates the case in `document`, and reads its sources and input files.
    pub fn parse(document: Document, location: CaseLocation) -> Result<Self, InputError> {
        let definition: Definition = document.parse()?;
        let (names, mut inputs) = (Names::new(&definition), vec![location.file.clone()]);
        let sources = sources::read_all(&definition, &document, &location)?;
        let mut layouts = Layouts::find((&definition, &document), &names, &sources)?;
        let mut reader = Reader {
            names: &names,
            location: &location,
            layouts: &mut layouts,
            inputs: &mut inputs,
        };
        let (arrays, list) = (reader.read_all(&definition, &document)?, document.at("launches"));
        if definition.launches.is_empty() {
            return Err(list.error("give at least one"));
        }
        let orders = order::of_all(&definition.launches, &list)?;
        let launches: Vec<_> = (definition.launches.iter().zip(orders).enumerate())
            .map(|(index, (given, order))| {
                Launch::new((index, given, order), (&names, &mut layouts), &list.index(index))
            })
            .collect::<Result<_, _>>()?;
        let expectation = |(name, given): (&String, &definition::ExpectationOrAgree)| {
            let place = document.at("expect").key(name);
            let index = names.index(name, &place)?;
            Expectation::read_all(&given.0, (index, &arrays[index]), &location, &place)
        };
        let expectations: Vec<_> =
            definition.expect.iter().map(expectation).collect::<Result<_, _>>()?;
        let expectations = Vec::from_iter(expectations.into_iter().flatten());
        expectations::require_elements(&expectations, &arrays, &document)?;
        if let Some(recorded) =
            definition.recorded.as_ref().filter(|it| it.outputs != definition.expect.len())
        {
            let problem = format!(
                "it is {}, and `expect` has {} buffers, so the case is damaged",
                recorded.outputs,
                definition.expect.len()
            );
            return Err(document.at("recorded").key("outputs").error(problem));
        }
        let waivers = waiver::read_all(&definition.waive, &document)?;
        inputs.extend(sources.iter().flat_map(KernelSource::files));

        let symbol = arrays.iter().find(|array| matches!(array.home, Home::Symbol(_)));
        if let Some(array) =
            symbol.filter(|_| sources.iter().all(|source| source.language == Language::OpenCl))
        {
            return Err(array
                .place(&document)
                .key("symbol")
                .error("it needs a .cu or .ptx source"));
        }
        let has_offset = launches.iter().any(|launch: &Launch| launch.global_offset != [0; 3]);
        if has_offset && sources.iter().any(|source| source.language != Language::OpenCl) {
            return Err(list.error("only OpenCL C has a `global_offset`"));
        }
        let is_large = definition.large;
        Ok(Self {
            location,
            document,
            recorded: definition.recorded,
            is_large,
            sources,
            arrays,
            launches,
            expectations,
            waivers,
            inputs,
            lacks_layouts: if let Layouts::Unknown(why) = layouts { Some(why) } else { None },
        })
    }

    /// The `.npy` files that hold expected outputs.
    pub fn expected_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.expectations.iter().filter_map(|expectation| match &expectation.answer {
            Answer::File(file) => Some(file),
            _ => None,
        })
    }

    /// What the recording has stored of each output.
    pub fn recorded_outputs(&self) -> impl Iterator<Item = (usize, &RecordedOutput)> {
        let each =
            self.expectations.chunk_by(|one, next| one.array == next.array).map(|all| &all[0]);
        each.filter_map(|first| Some((first.array, &*first.part()?.output)))
    }

    /// Whether some output has no stored answer, and must be the same on every backend.
    pub fn needs_peers(&self) -> bool {
        self.expectations.iter().any(|expectation| matches!(expectation.answer, Answer::Agreed))
    }

    /// Whether one of its sources is written in `language`.
    pub fn has_source_in(&self, language: Language) -> bool {
        self.sources.iter().any(|source| source.language == language)
    }

    /// The sources that `device` can run, or if there is none, why not.
    pub fn sources_for(&self, device: &DeviceInfo) -> Result<Vec<&KernelSource>, Unrunnable> {
        if let Some(why) = self.recorded.as_ref().and_then(|recorded| recorded.omitted.clone()) {
            return Err(Unrunnable::Omitted(why));
        }
        let obstacle = |source: &KernelSource| self.obstacle(source, device);
        let sources: Vec<&KernelSource> =
            self.sources.iter().filter(|source| obstacle(source).is_none()).collect();
        if sources.is_empty() {
            return Err(Unrunnable::NoSource(self.sources.iter().filter_map(obstacle).collect()));
        }
        self.needs_addresses(device.alignment)
            .filter(|_| !device.addresses)
            .map_or(Ok(sources), Err)
    }

    /// Why `device` cannot run one of the case's sources, if it cannot.
    pub fn obstacle(&self, source: &KernelSource, device: &DeviceInfo) -> Option<String> {
        let has_symbols = self.arrays.iter().any(|array| matches!(array.home, Home::Symbol(_)));
        let lacks_symbols = has_symbols && source.language == Language::OpenCl;
        let lacks_layouts = self
            .lacks_layouts
            .as_ref()
            .map(|why| format!("fields by name need debug information, and {why}"));
        source
            .obstacle(device)
            .or(lacks_symbols.then(|| "OpenCL C has no `symbol`".into()))
            .or(lacks_layouts)
    }

    /// Why a device must reveal addresses, if it must.
    fn needs_addresses(&self, alignment: usize) -> Option<Unrunnable> {
        let has_pointers =
            |fields: &Struct| (!fields.pointers.is_empty()).then_some(Unrunnable::PointerInStruct);
        let in_arrays = self.arrays.iter().find_map(|array| match &array.contents {
            Some(Contents::Struct(fields)) => has_pointers(fields),
            Some(Contents::Stored { relocates: true, .. }) => Some(Unrunnable::PointerInStruct),
            _ => None,
        });
        let mut arguments = self.launches.iter().flat_map(|launch| &launch.arguments);
        in_arrays.or(arguments.find_map(|argument| match argument {
            Argument::Struct(fields) => has_pointers(fields),
            &Argument::Array(index) => match &self.arrays[index] {
                Array { name, home: Home::Within { offset, .. }, .. }
                    if !offset.is_multiple_of(alignment) =>
                {
                    Some(Unrunnable::UnalignedView { name: name.clone(), alignment })
                }
                _ => None,
            },
            _ => None,
        }))
    }
}
