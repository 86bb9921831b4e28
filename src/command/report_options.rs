//! The options `--json`, `--junit`, `--html` and `--sarif`, which several commands share.

use std::path::PathBuf;

use clap::Args;
use coincide_formats::output::Output;
use coincide_report::output_kind::OutputKind;
use coincide_report::{Report, write_as};

use crate::Stop;

#[derive(Args, Default)]
pub struct ReportOptions {
    /// Write a JSON report
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write a report as one page, which needs no network
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the findings as SARIF, which code hosts show on a pull request
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// The commands that count coverage have an option of their own for this.
    #[arg(skip)]
    pub coverage: Option<PathBuf>,
}

impl ReportOptions {
    /// The files to write, and what each is.
    pub fn files(&self) -> impl Iterator<Item = (&PathBuf, OutputKind)> {
        let named = [
            (&self.json, OutputKind::JsonReport),
            (&self.junit, OutputKind::JunitReport),
            (&self.html, OutputKind::HtmlReport),
            (&self.sarif, OutputKind::SarifReport),
            (&self.coverage, OutputKind::Coverage),
        ];
        named.into_iter().filter_map(|(path, what)| Some((path.as_ref()?, what)))
    }

    /// The files, ready to be committed. The page shows trends over the `earlier` runs.
    pub fn write(&self, report: &Report, earlier: &[Report]) -> Result<Vec<Output>, Stop> {
        let write = |(path, kind): (&PathBuf, _)| {
            Output::write(path, |out| write_as(kind, report, earlier, out))
        };
        Ok(self.files().map(write).collect::<Result<_, _>>()?)
    }
}
