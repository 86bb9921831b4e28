//! `coincide explain`, which finds the cause of a mismatch.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use coincide_analysis::explain::{Conclusion, ExplainOptions, explain};

use super::say;
use crate::{Registry, Stop};

#[derive(Args)]
#[command(after_help = "Example:\n  coincide explain vertex/pileup-50 -b opencl:0")]
pub struct Explain {
    /// One built-in case, or a .yaml file
    case: String,
    /// The backend on which the case goes wrong
    #[arg(short, long, value_name = "BACKEND")]
    backend: String,
    /// A new folder for the stand-alone case [default: the case's name and `-explained`]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How often to run each experiment on the backend
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Work-items in a group of a chain, as for `check`
    #[arg(long, value_name = "N", value_parser = super::check::group_size)]
    group_size: Option<u32>,
}

impl Explain {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        let Self { case, backend, out, repeat, group_size } = self;
        let options = ExplainOptions { case, backend, out, repeat, group_size };
        Ok(match explain(options, registry, &mut |line| say(line))? {
            Conclusion::NothingWrong => ExitCode::SUCCESS,
            Conclusion::CaseWritten => ExitCode::FAILURE,
        })
    }
}
