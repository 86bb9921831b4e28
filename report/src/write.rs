//! Writes a report as JSON, JUnit XML, SARIF, lcov or HTML.

use std::io::{self, Write};

use serde::Serialize;

use crate::output_kind::OutputKind;
use crate::{Report, RunKind, html, junit, lcov, sarif};

/// A report as a JSON file of its own.
#[derive(Serialize)]
struct JsonFile<'a> {
    #[serde(flatten)]
    report: &'a Report,
    /// Set for a benchmark, whose report could otherwise pass for a history once it is on one line.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    standalone: bool,
}

/// Writes `report` in the form of this `kind` of file. A page shows trends over the `earlier` runs.
pub fn write_as(
    kind: OutputKind,
    report: &Report,
    earlier: &[Report],
    out: &mut dyn Write,
) -> io::Result<()> {
    match kind {
        OutputKind::JunitReport => junit::write(report, out),
        OutputKind::SarifReport => sarif::write(report, out),
        OutputKind::Coverage => lcov::write(report.coverage.as_ref(), out),
        OutputKind::HtmlReport => out.write_all(html::page(report, earlier).0.as_bytes()),
        _ => {
            let file = JsonFile { report, standalone: report.kind == RunKind::Bench };
            serde_json::to_writer_pretty(&mut *out, &file)?;
            writeln!(out)
        }
    }
}
