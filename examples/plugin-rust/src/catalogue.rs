//! The kernels that were compiled beforehand, by source hash and name.

use std::error::Error;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use coincide_core::backend::{Compiled, DeviceError, Handle, KernelInfo, Parameter};
use coincide_core::program::{CompileOptions, Math, Source};
use libloading::Library;
use serde::Deserialize;

use crate::grid::{Entry, MAX_GROUP_SIZE};

const FORMAT: u32 = 1;
/// What `compile_kernels.py` gives the compiler.
const FLAGS: &str = "-O2 -ffp-contract=off -fno-math-errno -fno-strict-aliasing";

/// The part of `kernels.json` that matters here.
#[derive(Deserialize)]
pub struct Catalogue {
    #[serde(skip)]
    folder: PathBuf,
    format: u32,
    programs: Vec<ListedProgram>,
}

#[derive(Deserialize)]
struct ListedProgram {
    sources: Vec<ListedSource>,
    kernels: Option<Vec<Signature>>,
}

#[derive(Deserialize)]
struct ListedSource {
    hash: String,
}

#[derive(Clone, Deserialize)]
struct Signature {
    name: String,
    parameters: Vec<ListedParameter>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum ListedParameter {
    Buffer,
    Local,
    Integer { size: usize },
    Float { size: usize },
    Value { size: usize },
}

pub struct Module {
    library: Arc<Library>,
    signatures: Vec<Signature>,
}

pub struct Kernel {
    pub entry: Entry,
    _library: Arc<Library>,
}

impl Catalogue {
    pub fn read(folder: &Path) -> Result<Self, String> {
        let file = folder.join("kernels.json");
        let parse = || -> Result<Self, Box<dyn Error>> {
            let catalogue: Self = serde_json::from_slice(&fs::read(&file)?)?;
            match catalogue.format {
                FORMAT => Ok(Self { folder: path::absolute(folder)?, ..catalogue }),
                other => Err(format!("it has format {other}, and not {FORMAT}").into()),
            }
        };
        parse().map_err(|error| format!("cannot read {}: {error}", file.display()))
    }

    pub fn load(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        let hash = source.hash();
        let has_hash =
            |program: &&ListedProgram| program.sources.iter().any(|one| one.hash == hash);
        let Some(signatures) =
            self.programs.iter().find(has_hash).and_then(|one| one.kernels.clone())
        else {
            return Err(DeviceError::Unsupported(format!(
                "the device has no compiler, and no build of the source with the hash {hash}; \
                 export it with `coincide kernels`, and compile again"
            )));
        };
        if options.math != Math::Strict || !options.optimise || !options.flags.is_empty() {
            let reason = "the kernels were compiled optimised, with strict maths and no more flags";
            return Err(DeviceError::Unsupported(reason.into()));
        }
        let file = self.folder.join(hash).with_extension("so");
        // SAFETY: the library is the vendor's own build of the kernels, and has no initialiser.
        let library = unsafe { Library::new(&file) }.map_err(|error| loading_error(&error))?;
        let module = Module { library: Arc::new(library), signatures };
        Ok(Compiled::new(Handle::new(module), FLAGS, true))
    }
}

impl Module {
    pub fn kernel(&self, name: &str) -> Result<(Kernel, KernelInfo), DeviceError> {
        let names = || self.signatures.iter().map(|signature| &signature.name);
        let signature = self.signatures.iter().find(|signature| signature.name == name);
        let signature = signature.ok_or_else(|| DeviceError::no_such_kernel(name, names()))?;
        // SAFETY: `compile_kernels.py` gives each such symbol this type.
        let entry = unsafe { self.library.get::<Entry>(format!("run_{name}")) };
        let entry = *entry.map_err(|error| loading_error(&error))?;
        let parameters = signature.parameters.iter().map(|parameter| match *parameter {
            ListedParameter::Buffer => Parameter::Buffer,
            ListedParameter::Local => Parameter::Local,
            ListedParameter::Integer { size } => Parameter::Integer(size),
            ListedParameter::Float { size } => Parameter::Float(size),
            ListedParameter::Value { size } => Parameter::Value(Some(size)),
        });
        // Its own `__local` variables are in the library, and take nothing from a launch's share.
        let info = KernelInfo::new(parameters.collect(), MAX_GROUP_SIZE, 0);
        Ok((Kernel { entry, _library: self.library.clone() }, info))
    }
}

fn loading_error(error: &libloading::Error) -> DeviceError {
    let cause = error.source().unwrap_or(error);
    DeviceError::Driver(format!("cannot load the compiled kernels: {cause}"))
}

#[cfg(test)]
mod tests {
    use coincide_core::program::Language;

    use super::*;

    #[test]
    fn only_what_was_compiled_beforehand_is_supported() {
        let source = |text| Source::from_files(Language::OpenCl, [("k.cl", text)]);
        let sources = vec![ListedSource { hash: source("// old").hash() }];
        let programs = vec![ListedProgram { sources, kernels: Some(Vec::new()) }];
        let catalogue = Catalogue { folder: PathBuf::new(), format: FORMAT, programs };
        let reason = |text, math| {
            let mut options = CompileOptions::default();
            options.math = math;
            match catalogue.load(&source(text), &options) {
                Err(DeviceError::Unsupported(reason)) => reason,
                other => panic!("{other:?}"),
            }
        };
        assert!(reason("// new", Math::Strict).ends_with("`coincide kernels`, and compile again"));
        assert!(reason("// old", Math::Fast).contains("strict maths"));
    }
}
