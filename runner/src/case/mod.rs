//! Cases: a chain with its golden products, a user's own kernels with what they must give, or a
//! probe of the backend itself.

pub mod chain;
mod embedded;
mod find;
mod folder;
pub mod kernel;
mod location;
mod runtime;
pub(crate) mod schemas;
mod variant;
pub mod waiver;
pub mod workloads;

use std::path::PathBuf;

use coincide_core::chain::Stage;
use coincide_formats::InputError;
use coincide_formats::yaml::Document;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use chain::ChainCase;
pub use find::{locate, locate_folder, locate_for_timing};
pub use kernel::KernelCase;
pub(crate) use location::CASE_FILE;
pub use location::CaseLocation;
pub use runtime::RuntimeCase;
pub use variant::{Rebuilt, Variant};
pub use waiver::Waiver;

use crate::{Registry, store};

/// The version of the cases that this release reads and writes.
pub(crate) const FORMAT: u32 = 1;

/// What a case's YAML file describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CaseKind {
    /// A run of a registered chain.
    Chain,
    /// Launches of a user's own kernels.
    Kernel,
}

/// A case whose definition is valid. Its expected results are checked only when it runs.
pub enum Case {
    /// A chain, its input and its golden products.
    Chain(Box<ChainCase>),
    /// A user's own kernels, and what they must give.
    Kernel(Box<KernelCase>),
    /// A probe of the backend itself.
    Runtime(RuntimeCase),
}

/// Loads the cases that `names` pick; with no names, every built-in case.
pub fn find(registry: &Registry, names: &[String]) -> Result<Vec<Case>, InputError> {
    locate(names)?.into_iter().map(|location| Case::load(registry, location)).collect()
}

/// Reads a case's YAML file, refuses a format that this release does not know, and tells which kind
/// of case it holds.
pub fn read(location: &CaseLocation) -> Result<(Document, CaseKind), InputError> {
    // The version comes first, because it explains any key that this release does not know.
    #[derive(Deserialize)]
    #[serde(expecting = "a case, with the keys `format` and either `source` or `chain`")]
    struct Heading {
        format: u32,
        chain: Option<IgnoredAny>,
        input: Option<IgnoredAny>,
        recorded: Option<RecordingHeading>,
    }
    #[derive(Deserialize)]
    #[serde(expecting = "keys such as `format` and `launch`")]
    struct RecordingHeading {
        format: u32,
    }
    let document = location.document(&location.file)?;
    let Heading { format, chain, input, recorded } = document.parse()?;
    document.require_format(format, FORMAT)?;
    if let Some(RecordingHeading { format }) = recorded.filter(|it| it.format != store::FORMAT) {
        let problem = format!(
            "it is {format}, and this coincide reads recordings of format {}",
            store::FORMAT
        );
        return Err(document.at("recorded").key("format").error(problem));
    }
    let is_chain = chain.is_some() || input.is_some();
    Ok((document, if is_chain { CaseKind::Chain } else { CaseKind::Kernel }))
}

impl Case {
    /// Reads and validates the case at `location`.
    pub fn load(registry: &Registry, location: CaseLocation) -> Result<Self, InputError> {
        if let Some(case) = RuntimeCase::at(&location) {
            return Ok(Self::Runtime(case));
        }
        Ok(match read(&location)? {
            (document, CaseKind::Kernel) => {
                Self::Kernel(KernelCase::parse(document, location)?.into())
            }
            (document, CaseKind::Chain) => {
                Self::Chain(ChainCase::parse(registry, &document, location)?.into())
            }
        })
    }

    /// Where its files are.
    pub fn location(&self) -> &CaseLocation {
        match self {
            Self::Chain(case) => &case.location,
            Self::Kernel(case) => &case.location,
            Self::Runtime(case) => &case.location,
        }
    }

    /// Its built-in name, or its path as the user gave it.
    pub fn name(&self) -> &str {
        &self.location().name
    }

    /// The findings that it is meant to have.
    pub fn waivers(&self) -> &[Waiver] {
        match self {
            Self::Chain(case) => &case.waivers,
            Self::Kernel(case) => &case.waivers,
            Self::Runtime(_) => &[],
        }
    }

    /// Where its launch comes from, if it is part of a recording.
    pub fn recorded(&self) -> Option<&kernel::definition::Recorded> {
        if let Self::Kernel(case) = self { case.recorded.as_ref() } else { None }
    }

    /// Whether it is marked `large`, so that the simulator runs it only on request.
    pub fn is_large(&self) -> bool {
        match self {
            Self::Chain(case) => case.definition.large,
            Self::Kernel(case) => case.is_large,
            Self::Runtime(_) => false,
        }
    }

    /// Whether its kernels learn their place in the grid from an argument.
    pub fn is_sliceable(&self) -> bool {
        match self {
            Self::Chain(case) => case.chain.program().sliceable,
            Self::Kernel(_) => false,
            Self::Runtime(_) => true,
        }
    }

    /// The stages of its chain. Other kinds of case have none.
    pub fn stages(&self) -> &[Stage] {
        match self {
            Self::Chain(case) => &case.stages,
            Self::Kernel(_) | Self::Runtime(_) => &[],
        }
    }

    /// The files on disk that the case consists of, with the headers of its sources.
    pub fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Chain(case) => {
                let program = case.chain.program();
                let headers = program.sources.iter().map(|source| source.headers(&program.options));
                let headers = headers.flat_map(|headers| headers.files().to_vec());
                case.files().into_iter().chain(headers).collect()
            }
            Self::Runtime(_) => Vec::new(),
            Self::Kernel(case) => {
                let recorded = case.recorded_outputs().flat_map(|(_, output)| {
                    output.parts.iter().flat_map(|part| &part.file).chain([&output.stored.file])
                });
                case.inputs.iter().chain(case.expected_files()).chain(recorded).cloned().collect()
            }
        }
    }
}
