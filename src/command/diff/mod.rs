//! `coincide diff`.

mod report;
mod tables;
mod verdicts;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use super::{clear_stdout_for, say};
use crate::Stop;
use coincide_formats::output::{Output, keep_apart};
use coincide_formats::source::Source;
use coincide_formats::text::printable;
use coincide_report::output_kind::OutputKind;
use report::Report;
use tables::TableOptions;
use verdicts::Comparison;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  coincide diff cpu.root gpu.parquet --ulp 2 --labels cluster\n  coincide diff old.json new.json"
)]
pub struct Diff {
    /// A table in any format, a folder of tables, or a JSON report of `check`
    #[arg(value_name = "A")]
    before: PathBuf,
    /// Another of the same kind
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Write the differences as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    options: TableOptions,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode, Stop> {
        let paths = [&*self.before, &self.after];
        if let Some(json) = &self.json {
            for path in paths {
                let inputs = if path.is_dir() {
                    tables::list(path, &self.options)?
                        .files
                        .iter()
                        .map(|it| path.join(it))
                        .collect()
                } else {
                    vec![path.to_owned()]
                };
                inputs.iter().try_for_each(|input| keep_apart(json, input, "an input"))?;
            }
            OutputKind::Differences.check_path(json)?;
        }
        if paths.iter().all(|path| path.is_dir()) {
            let findings = tables::compare_folders(paths, &self.options)?;
            return self.conclude(&findings, findings.equal);
        }
        let (before, after) = (Source::open_given(&self.before)?, Source::open_given(&self.after)?);
        if !before.is_json() && !after.is_json() {
            let findings = tables::compare_files([&before, &after], &self.options)?;
            return self.conclude(&findings, findings.equal);
        }
        let (before, after) = (Report::read(&before)?, Report::read(&after)?);
        if self.options.are_given() {
            return Err(Stop::BadInput(
                "these are reports, which take no option but --json".into(),
            ));
        }
        let comparison = Comparison::new(&before, &after);
        self.conclude(&comparison, comparison.equal)
    }

    fn conclude(
        &self,
        found: &(impl Serialize + Display),
        is_equal: bool,
    ) -> Result<ExitCode, Stop> {
        if let Some(path) = &self.json {
            let write = |out: &mut dyn Write| -> io::Result<()> {
                serde_json::to_writer_pretty(&mut *out, found)?;
                writeln!(out)
            };
            Output::commit_all(vec![Output::write(path, write)?])?;
        }
        clear_stdout_for(&self.json);
        say(printable(&found.to_string()));
        Ok(if is_equal { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
