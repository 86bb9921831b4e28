//! `coincide diff`.

mod report;
mod verdicts;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::{clear_stdout_for, say};
use crate::Stop;
use crate::files::output::{Output, keep_apart};
use crate::stop::printable;
use report::Report;
use verdicts::Comparison;

#[derive(Args)]
pub struct Diff {
    /// The earlier JSON report
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The later one
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Write the differences as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode, Stop> {
        let (before, after) = (Report::read(&self.before)?, Report::read(&self.after)?);
        let comparison = Comparison::new(&before, &after);
        if let Some(path) = &self.json {
            [&self.before, &self.after]
                .iter()
                .try_for_each(|input| keep_apart(path, input, "an input"))?;
            let write = |out: &mut dyn Write| -> io::Result<()> {
                serde_json::to_writer_pretty(&mut *out, &comparison)?;
                writeln!(out)
            };
            Output::commit_all(vec![Output::write(path, write)?])?;
        }
        clear_stdout_for(&self.json);
        say(printable(&comparison.to_string()));
        Ok(if comparison.equal { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
