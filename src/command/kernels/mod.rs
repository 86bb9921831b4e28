//! `coincide kernels`: all that a vendor needs to compile the kernels ahead of time.

mod export;
mod signatures;
mod tokens;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use clap::Args;
use coincide_core::program::{Language, Program, Source};
use serde::Serialize;

use super::{counted, note};
use crate::{Registry, Stop};
use coincide_formats::output::{self, Output};

const FORMAT: u32 = 1;
const MANIFEST: &str = "kernels.json";
const CONTRACT: &str = include_str!("contract.md");

#[derive(Args)]
#[command(after_help = "Example:\n  coincide kernels --out export")]
pub struct Kernels {
    /// The folder to write to; CONTRACT.md there describes the rest
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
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
    /// `None` if they cannot be read without a compiler.
    kernels: Option<Vec<signatures::Kernel>>,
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

impl Kernels {
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        if self.out.as_os_str().is_empty() {
            return Err(Stop::at("--out", "it must name a folder"));
        }
        output::require_folder(&self.out, "--out")?;
        let (mut files, mut programs) = (Files::default(), Vec::new());
        for (name, program) in programs_of(registry) {
            programs.push(files.add_program(name, &program)?);
        }
        let kernels = programs.iter().flat_map(|program| &program.kernels).flatten().count();
        let summary =
            format!("{} with {}", counted(programs.len(), "program"), counted(kernels, "kernel"));
        let manifest = Manifest { format: FORMAT, version: env!("CARGO_PKG_VERSION"), programs };
        let manifest = serde_json::to_string_pretty(&manifest);
        let manifest = manifest.map_err(|error| Stop::at(MANIFEST, error))? + "\n";

        let sources = files.0.iter().map(|(path, text)| (path.as_str(), text.as_str()));
        // The manifest gets its name last, so it never describes files that are not there yet.
        let others = [
            ("coincide_plugin.h", coincide_plugin::HEADER),
            ("CONTRACT.md", CONTRACT),
            (MANIFEST, &manifest),
        ];
        let texts = Vec::from_iter(sources.chain(others));
        export::check_folder(&self.out, &texts)?;
        let outputs = texts.into_iter().map(|(path, text)| {
            let path = self.out.join(path);
            output::create_folder(path.parent().unwrap_or(&self.out))?;
            Output::write(&path, |out| out.write_all(text.as_bytes()))
        });
        Output::commit_all(outputs.collect::<Result<_, _>>()?)?;
        note(format!("wrote {summary} to {}", self.out.display()));
        Ok(())
    }
}

/// Those of the registry's chains, and the built-in ones that belong to no chain.
fn programs_of(registry: &Registry) -> Vec<(String, Program)> {
    let chains = registry.chains().iter().map(|chain| (chain.name().to_owned(), chain.program()));
    let mut others = coincide_chains::programs();
    others.retain(|(name, _)| registry.chain(name).is_err());
    chains.chain(others).collect()
}

impl Files {
    fn add_program(&mut self, name: String, program: &Program) -> Result<ExportedProgram, Stop> {
        let in_language =
            |language| program.sources.iter().find(|source| source.language() == language);
        let mut sources = Vec::new();
        for (language, extension) in [(Language::OpenCl, "cl"), (Language::Cuda, "cu")] {
            if let Some(source) = in_language(language) {
                sources.push(self.add_source(&name, source, extension)?);
            }
        }
        let options = &program.options;
        let kernels = in_language(Language::OpenCl)
            .ok_or_else(|| "it has no source in OpenCL C".to_owned())
            .and_then(|source| signatures::read(source.text(), &options.flags))
            .inspect_err(|why| {
                note(format!("note: `{name}` is exported without signatures: {why}"))
            });
        let options = Options {
            math: format!("{:?}", options.math).to_lowercase(),
            optimise: options.optimise,
            portable: options.portable,
            include: options.include.iter().map(|folder| folder.display().to_string()).collect(),
            flags: options.flags.clone(),
        };
        let (sliceable, kernels) = (program.sliceable, kernels.ok());
        Ok(ExportedProgram { name, sliceable, options, sources, kernels })
    }

    fn add_source(
        &mut self,
        program: &str,
        source: &Source,
        extension: &str,
    ) -> Result<ExportedSource, Stop> {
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
    fn add(&mut self, path: &str, text: &str) -> Result<String, Stop> {
        let names = Path::new(path).components().filter_map(|part| match part {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
        let path = names.collect::<Vec<_>>().join("/");
        if self.0.entry(path.clone()).or_insert_with(|| text.to_owned()) != text {
            return Err(Stop::at(path, "two different files have this name; rename one of them"));
        }
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn export(files: &[(&str, &str)]) -> Result<Vec<String>, Stop> {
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
