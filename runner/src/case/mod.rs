//! Cases: a chain with its golden products, a user's own kernels with what they must give, or a
//! probe of the backend itself.

pub mod chain;
mod find;
mod folder;
pub mod kernel;
mod variant;
pub mod waiver;

use std::path::PathBuf;

use coincide_core::chain::Stage;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use chain::ChainCase;
pub use find::{CaseLocation, locate, locate_folder, locate_for_timing};
pub use kernel::KernelCase;
pub use variant::{Rebuilt, Variant};
pub use waiver::Waiver;

use crate::runtime::RuntimeCase;
use crate::{Registry, Stop};
use coincide_formats::text;
use coincide_formats::yaml::Document;

const FORMAT: u32 = 1;

/// A case whose definition is valid. Whether its stored answers are whole shows when it is run.
pub enum Case {
    Chain(Box<ChainCase>),
    Kernel(Box<KernelCase>),
    Runtime(RuntimeCase),
}

/// Loads the cases that `names` pick; with no names, every built-in case.
pub fn find(registry: &Registry, names: &[String]) -> Result<Vec<Case>, Stop> {
    locate(names)?.into_iter().map(|location| Case::load(registry, location)).collect()
}

/// A case's YAML file, once it is known to be in a format that this release reads, and whether it
/// is for a user's own kernels.
pub fn read(location: &CaseLocation) -> Result<(Document, bool), Stop> {
    // The version comes first, because it explains any key that this release does not know.
    #[derive(Deserialize)]
    #[serde(expecting = "a case, with the keys `format` and either `source` or `chain`")]
    struct Heading {
        format: u32,
        chain: Option<IgnoredAny>,
        input: Option<IgnoredAny>,
    }
    let path = location.show(&location.file);
    let bytes = location.read(&location.file).map_err(|error| Stop::at(&path, error))?;
    let document = Document { text: text::decode(&bytes, &path)?.into_owned(), path };
    let Heading { format, chain, input } = document.parse()?;
    document.require_format(format, FORMAT)?;
    Ok((document, chain.is_none() && input.is_none()))
}

impl Case {
    pub fn load(registry: &Registry, location: CaseLocation) -> Result<Self, Stop> {
        if let Some(case) = RuntimeCase::at(&location) {
            return Ok(Self::Runtime(case));
        }
        Ok(match read(&location)? {
            (document, true) => Self::Kernel(KernelCase::parse(document, location)?.into()),
            (document, false) => {
                Self::Chain(ChainCase::parse(registry, &document, location)?.into())
            }
        })
    }

    pub fn location(&self) -> &CaseLocation {
        match self {
            Self::Chain(case) => &case.location,
            Self::Kernel(case) => &case.location,
            Self::Runtime(case) => &case.location,
        }
    }

    pub fn name(&self) -> &str {
        &self.location().name
    }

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

    /// Those of its chain, if it has one.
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
                case.inputs.iter().chain(case.expected_files()).cloned().collect()
            }
        }
    }
}
