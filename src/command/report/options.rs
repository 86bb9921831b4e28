//! `--json`, `--junit` and `--html`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Report, html, junit};
use crate::Stop;
use crate::command::is_stdout;
use crate::files::output::{Output, keep_apart};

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
}

impl ReportOptions {
    /// The files to write, and what each is.
    pub fn files(&self) -> impl Iterator<Item = (&PathBuf, &'static str)> {
        let named = [
            (&self.json, "the JSON report"),
            (&self.junit, "the JUnit report"),
            (&self.html, "the HTML report"),
        ];
        named.into_iter().filter_map(|(path, what)| Some((path.as_ref()?, what)))
    }

    /// The files, ready to be committed. The page shows trends over the `earlier` runs.
    pub fn write(&self, report: &Report, earlier: &[Report]) -> Result<Vec<Output>, Stop> {
        let json = |out: &mut dyn Write| -> io::Result<()> {
            serde_json::to_writer_pretty(&mut *out, report)?;
            writeln!(out)
        };
        let page = |out: &mut dyn Write| out.write_all(html::page(report, earlier).0.as_bytes());
        (self.json.iter().map(|path| Output::write(path, json)))
            .chain(
                self.junit.iter().map(|path| Output::write(path, |out| junit::write(report, out))),
            )
            .chain(self.html.iter().map(|path| Output::write(path, page)))
            .collect()
    }
}

/// Refuses `outputs` that cannot be written, or would replace each other or one of the `inputs`.
/// Each comes with what it is.
pub fn check_apart<'a>(
    outputs: impl Iterator<Item = (&'a PathBuf, &'a str)>,
    inputs: &[(&Path, &str)],
) -> Result<(), Stop> {
    let outputs = Vec::from_iter(outputs);
    for (position, (output, _)) in outputs.iter().enumerate() {
        for (earlier, what) in &outputs[..position] {
            keep_apart(output, earlier, what)?;
            if is_stdout(output) && is_stdout(earlier) {
                return Err(Stop::at(
                    output.display(),
                    format!("standard output is taken by {what}; name a file"),
                ));
            }
        }
        inputs.iter().try_for_each(|(input, what)| keep_apart(output, input, what))?;
        Output::probe(output)?;
    }
    Ok(())
}
