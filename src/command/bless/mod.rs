//! `coincide bless`: the only writer of goldens.

mod chain;
mod kernel;

use std::env;

use clap::Args;

use super::say;
use crate::{Registry, Stop};
use coincide_formats::output::Output;
use coincide_formats::text::printable;
use coincide_runner::case::{self, CaseLocation, KernelCase};
use coincide_runner::runtime::RuntimeCase;

#[derive(Args)]
#[command(after_help = "Example:\n  coincide bless my/case.yaml")]
pub struct Bless {
    /// A .yaml file, a folder of them, or, in a checkout, a built-in name or its leading folders
    #[arg(value_name = "CASE", required = true)]
    cases: Vec<String>,
    /// Where your own kernels run to give their expected files; a chain's golden always comes from
    /// the scalar engine
    #[arg(short, long, value_name = "BACKEND")]
    backend: Option<String>,
}

impl Bless {
    /// Writes nothing unless every case can be blessed.
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let found = self.backend.as_ref().map(|name| registry.find(&[name])).transpose()?;
        let target = found.as_ref().map(|found| &found.targets[0]);
        let (mut files, mut lines, mut kernels) = (Vec::new(), Vec::new(), Vec::new());
        let mut report = |name: &str, changes: Option<Vec<String>>| {
            let state = changes.as_ref().map_or("it expects no file", |changes| {
                if changes.is_empty() { "unchanged" } else { "blessed" }
            });
            lines.push(format!("{name}: {state}"));
            lines.extend(changes.iter().flatten().map(|change| format!("  {change}")));
        };
        for location in case::locate(&self.cases)? {
            let (name, location) = (location.name.clone(), in_checkout(location)?);
            match case::read(&location)? {
                (document, true) => kernels.push(KernelCase::parse(document, location)?),
                (document, false) => {
                    report(&name, Some(chain::bless(registry, &document, location, &mut files)?))
                }
            }
        }
        let mut recorder = kernel::Recorder::new(
            target,
            kernels.iter().flat_map(|case| case.inputs.clone()).collect(),
        );
        for case in &kernels {
            let changes = case.expected_files().next().map(|_| recorder.bless(case, &mut files));
            report(&case.location.name, changes.transpose()?);
        }
        Output::commit_all(files)?;
        lines.iter().for_each(|line| say(printable(line)));
        Ok(())
    }
}

/// A built-in case's own files, in the checkout that holds the working directory.
fn in_checkout(location: CaseLocation) -> Result<CaseLocation, Stop> {
    if !location.is_builtin {
        return Ok(location);
    }
    if RuntimeCase::at(&location).is_some() {
        let problem = "it works out what it expects as it runs, so it has no golden to bless";
        return Err(Stop::at(&location.name, problem));
    }
    let here = env::current_dir().unwrap_or_default();
    let mut candidates = here.ancestors().map(|folder| folder.join("golden").join(&location.file));
    let problem = "a built-in case can be blessed only inside a checkout of coincide";
    candidates
        .find(|file| file.is_file())
        .map(CaseLocation::on_disk)
        .ok_or_else(|| Stop::at(&location.name, problem))
}
