//! `coincide merge`, which joins the reports of a run's shards.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use coincide_analysis::shards;
use coincide_formats::output::Output;
use coincide_report::output_kind::{OutputKind, check_apart};
use coincide_report::terminal::{Matrix, summary};

use super::report_options::ReportOptions;
use super::{clear_stdout_for, exit_code};
use crate::Stop;

#[derive(Args)]
#[command(after_help = "Example:\n  coincide merge shard-*.json --json all.json --html all.html")]
pub struct Merge {
    /// The JSON report of each `check --shard I/N`
    #[arg(value_name = "REPORT", required = true)]
    shards: Vec<PathBuf>,
    /// Write the coverage of all shards in the format of lcov. Each must have run with `--coverage`
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,
    #[command(flatten)]
    reports: ReportOptions,
}

impl Merge {
    pub fn run(mut self) -> Result<ExitCode, Stop> {
        self.reports.coverage = self.coverage;
        check_outputs(&self.shards, &self.reports)?;
        merge(&self.shards, &self.reports)
    }
}

/// Refuses output paths that clash with each other, or with one of the `kept` files.
pub fn check_outputs(kept: &[PathBuf], reports: &ReportOptions) -> Result<(), Stop> {
    clear_stdout_for(reports.files().map(|(path, _)| path));
    check_apart(
        reports.files().map(|(path, kind)| match kind {
            OutputKind::JsonReport => (path, OutputKind::MergedJsonReport),
            other => (path, other),
        }),
        &Vec::from_iter(kept.iter().map(|path| (&**path, "a file of the shards"))),
    )?;
    Ok(())
}

/// Prints and writes the joined report, and returns the exit code that an unsplit run would have
/// had.
pub fn merge(paths: &[PathBuf], reports: &ReportOptions) -> Result<ExitCode, Stop> {
    let (plan, whole) = shards::join(paths)?;
    if reports.coverage.is_some() && whole.coverage.is_none() {
        return Err(Stop::at(
            "--coverage",
            "the shards have counted none; run each with --coverage",
        ));
    }
    Matrix::show(&whole);
    summary::show(&whole);
    Output::commit_all(reports.write(&whole, &[])?)?;
    whole.status(plan.no_skips).map(exit_code)
}
