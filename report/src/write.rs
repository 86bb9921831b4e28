//! Writes a report as JSON, JUnit XML or HTML.

use std::io::{self, Write};

use crate::output_kind::OutputKind;
use crate::{Report, html, junit};

/// Writes `report` in the form of this `kind` of file. A page shows trends over the `earlier` runs.
pub fn write_as(
    kind: OutputKind,
    report: &Report,
    earlier: &[Report],
    out: &mut dyn Write,
) -> io::Result<()> {
    match kind {
        OutputKind::JunitReport => junit::write(report, out),
        OutputKind::HtmlReport => out.write_all(html::page(report, earlier).0.as_bytes()),
        _ => {
            serde_json::to_writer_pretty(&mut *out, report)?;
            writeln!(out)
        }
    }
}
