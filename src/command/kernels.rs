//! `coincide kernels`, which exports the kernels for a vendor's own compiler.

use std::path::PathBuf;

use clap::Args;
use coincide_formats::output::require_folder;
use coincide_runner::export;

use super::{counted, note};
use crate::{Registry, Stop};

#[derive(Args)]
#[command(after_help = "Example:\n  coincide kernels --out export")]
pub struct Kernels {
    /// The folder to write to. The CONTRACT.md that it gets describes the other files
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Kernels {
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        if self.out.as_os_str().is_empty() {
            return Err(Stop::at("--out", "it must name a folder"));
        }
        require_folder(&self.out, "--out")?;
        let exported = export::write(registry, &self.out, |name, why| {
            note(format!("note: `{name}` is exported without signatures: {why}"));
        })?;
        let programs = counted(exported.programs, "program");
        let kernels = counted(exported.kernels, "kernel");
        note(format!("wrote {programs} with {kernels} to {}", self.out.display()));
        Ok(())
    }
}
