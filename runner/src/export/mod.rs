//! The export of `coincide kernels`: all that a vendor needs to compile the kernels ahead of time.
//!
//! `contract.md`, which is exported too, describes the folder and its manifest.

mod earlier;

use std::collections::BTreeMap;
use std::path::{Component, Path};

use coincide_compilers::clang::{Clang, ShippedSignatures, Signature, SignatureError};
use coincide_core::backend::Unavailable;
use coincide_core::program::{Language, Program, Source};
use coincide_formats::InputError;
use coincide_formats::output::{self, Output};
use serde::Serialize;

use crate::Registry;

const FORMAT: u32 = 1;
const MANIFEST: &str = "kernels.json";
const CONTRACT: &str = include_str!("contract.md");

/// How much an export holds.
pub struct Exported {
    /// The number of programs.
    pub programs: usize,
    /// The number of kernels whose signatures are known.
    pub kernels: usize,
}

/// Why a program is exported without the signatures of its kernels.
#[derive(Debug, thiserror::Error)]
pub enum NoSignatures {
    /// Signatures are read from OpenCL C only.
    #[error("it has no source in OpenCL C")]
    NoOpenCl,
    /// The program is not built in, and there is no clang to ask.
    #[error(transparent)]
    NoClang(#[from] Unavailable),
    /// clang was asked, and has failed.
    #[error(transparent)]
    Clang(#[from] SignatureError),
}

#[derive(Serialize)]
struct Manifest {
    format: u32,
    version: &'static str,
    programs: Vec<ExportedProgram>,
}

#[derive(Serialize)]
struct ExportedProgram {
    name: String,
    sliceable: bool,
    options: Options,
    sources: Vec<ExportedSource>,
    /// `None` if their signatures are not known.
    kernels: Option<Vec<Signature>>,
}

#[derive(Serialize)]
struct Options {
    math: String,
    optimise: bool,
    portable: bool,
    include: Vec<String>,
    flags: Vec<String>,
}

#[derive(Serialize)]
struct ExportedSource {
    language: Language,
    hash: String,
    unit: String,
    files: Vec<ExportedFile>,
}

#[derive(Serialize)]
struct ExportedFile {
    path: String,
    role: &'static str,
}

/// The texts to write, by their paths in the folder.
#[derive(Default)]
struct Files(BTreeMap<String, String>);

/// Exports every program of `registry` to `folder`. `on_no_signatures` is given the name of each
/// program whose signatures are not known, and the reason.
pub fn write(
    registry: &Registry,
    folder: &Path,
    on_no_signatures: impl Fn(&str, NoSignatures),
) -> Result<Exported, InputError> {
    let (mut files, mut programs) = (Files::default(), Vec::new());
    for (name, program) in programs_of(registry) {
        let mut exported = files.add_program(name, &program)?;
        exported.kernels =
            signatures(&program).map_err(|why| on_no_signatures(&exported.name, why)).ok();
        programs.push(exported);
    }
    let kernels = programs.iter().flat_map(|program| &program.kernels).flatten().count();
    let exported = Exported { programs: programs.len(), kernels };
    let manifest = Manifest { format: FORMAT, version: env!("CARGO_PKG_VERSION"), programs };
    let manifest = serde_json::to_string_pretty(&manifest);
    let manifest = manifest.map_err(|error| InputError::at(MANIFEST, error))? + "\n";

    let sources = files.0.iter().map(|(path, text)| (path.as_str(), text.as_str()));
    // The manifest is committed last, so it never describes files that are not there yet.
    let others = [
        ("coincide_plugin.h", coincide_plugin::HEADER),
        ("CONTRACT.md", CONTRACT),
        (MANIFEST, &manifest),
    ];
    let texts = Vec::from_iter(sources.chain(others));
    earlier::check_folder(folder, &texts)?;
    let outputs = texts.into_iter().map(|(path, text)| {
        let path = folder.join(path);
        output::create_folder(path.parent().unwrap_or(folder))?;
        Output::write(&path, |out| out.write_all(text.as_bytes()))
    });
    Output::commit_all(outputs.collect::<Result<_, _>>()?)?;
    Ok(exported)
}

/// The shipped signatures of a built-in program, or else those that clang reports.
fn signatures(program: &Program) -> Result<Vec<Signature>, NoSignatures> {
    let source = source_in(program, Language::OpenCl).ok_or(NoSignatures::NoOpenCl)?;
    let hash = source.hash();
    let shipped = (coincide_kernels_cu::SIGNATURES.iter())
        .filter_map(|json| serde_json::from_str::<ShippedSignatures>(json).ok())
        .find(|shipped| shipped.source_hash == hash);
    match shipped {
        // A flag could define a macro that changes a type.
        Some(shipped) if program.options.flags.is_empty() => Ok(shipped.kernels),
        _ => Ok(Clang::find()?.signatures(source.text(), &program.options)?),
    }
}

fn source_in(program: &Program, language: Language) -> Option<&Source> {
    program.sources.iter().find(|source| source.language() == language)
}

/// The programs of the registry's chains, and the built-in programs that belong to no chain.
fn programs_of(registry: &Registry) -> Vec<(String, Program)> {
    let chains = registry.chains().iter().map(|chain| (chain.name().to_owned(), chain.program()));
    let mut others = coincide_chains::programs();
    others.retain(|(name, _)| registry.chain(name).is_err());
    chains.chain(others).collect()
}

impl Files {
    fn add_program(
        &mut self,
        name: String,
        program: &Program,
    ) -> Result<ExportedProgram, InputError> {
        let mut sources = Vec::new();
        for (language, extension) in [(Language::OpenCl, "cl"), (Language::Cuda, "cu")] {
            if let Some(source) = source_in(program, language) {
                sources.push(self.add_source(&name, source, extension)?);
            }
        }
        let options = &program.options;
        let options = Options {
            math: format!("{:?}", options.math).to_lowercase(),
            optimise: options.optimise,
            portable: options.portable,
            include: options.include.iter().map(|folder| folder.display().to_string()).collect(),
            flags: options.flags.clone(),
        };
        Ok(ExportedProgram { name, sliceable: program.sliceable, options, sources, kernels: None })
    }

    fn add_source(
        &mut self,
        program: &str,
        source: &Source,
        extension: &str,
    ) -> Result<ExportedSource, InputError> {
        let unit = self.add(&format!("units/{program}.{extension}"), source.text())?;
        let mut files = Vec::new();
        for (path, text) in source.files() {
            let role = match path {
                "kernels-cl/prelude.cl" | "kernels-cu/prelude.cuh" => "prelude",
                "kernels-cl/collectives.cl" | "kernels-cu/collectives.cuh" => "collectives",
                _ => "body",
            };
            let is_ours = ["kernels-cl/", "kernels-cu/"].iter().any(|ours| path.starts_with(ours));
            let path = if is_ours { path.into() } else { format!("programs/{program}/{path}") };
            files.push(ExportedFile { path: self.add(&path, text)?, role });
        }
        Ok(ExportedSource { language: source.language(), hash: source.hash(), unit, files })
    }

    /// Returns the path that the file gets, which stays inside the folder whatever a chain calls it.
    fn add(&mut self, path: &str, text: &str) -> Result<String, InputError> {
        let names = Path::new(path).components().filter_map(|part| match part {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
        let path = names.collect::<Vec<_>>().join("/");
        if self.0.entry(path.clone()).or_insert_with(|| text.to_owned()) != text {
            return Err(InputError::at(
                path,
                "two different files have this name; rename one of them",
            ));
        }
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn export(files: &[(&str, &str)]) -> Result<Vec<String>, InputError> {
        let program = Program::new(vec![Source::from_files(Language::OpenCl, files.to_vec())]);
        let mut files = Files::default();
        files.add_program("mine".into(), &program)?;
        Ok(files.0.into_keys().collect())
    }

    #[test]
    fn the_files_of_a_users_chain_stay_inside_the_folder() {
        assert_eq!(
            export(&[("../../a.cl", ""), ("/src/b.cl", "")]).unwrap(),
            ["programs/mine/a.cl", "programs/mine/src/b.cl", "units/mine.cl"]
        );
    }

    #[test]
    fn two_files_of_one_name_are_refused() {
        assert_eq!(
            export(&[("a.cl", "// one"), ("./a.cl", "// two")]).unwrap_err().to_string(),
            "programs/mine/a.cl: two different files have this name; rename one of them"
        );
    }
}
