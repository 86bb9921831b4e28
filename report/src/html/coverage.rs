//! What a run has not reached, and each source file with the count of each line.

use coincide_core::coverage::{File, Line};
use maud::{Markup, html};

use crate::{Report, gaps};

pub fn section(report: &Report) -> Markup {
    html! {
        @if let Some(coverage) = &report.coverage {
            div.card {
                p { (gaps::totals(coverage.lines().map(|(.., line)| line))) " were reached." }
                @for gap in gaps::of(coverage) { p { b { (gap.heading) ": " } (gap.items.join(", ")) } }
            }
            @for (path, file) in &coverage.files {
                details.card open[coverage.files.len() == 1] {
                    summary { b { (path) } " " span.faint { (gaps::totals(file.lines.values())) } }
                    (source(file))
                }
            }
        }
    }
}

fn source(File { lines, text }: &File) -> Markup {
    let rows: Vec<(u32, &str)> = match text {
        Some(text) => (1..).zip(text.lines()).collect(),
        None => lines.keys().map(|&number| (number, "")).collect(),
    };
    html! {
        table.source {
            thead { tr { th.number { "line" } th.number { "work-items" } th { "source" } } }
            tbody {
                @for (number, text) in rows {
                    @let (line, remark) = (lines.get(&number), lines.get(&number).and_then(remark));
                    @let class = line.map(|line| if line.count == 0 { "fail" } else if remark.is_some() { "skip" } else { "pass" });
                    tr class=[class] {
                        td.number.faint { (number) }
                        td.number { @if let Some(line) = line { (line.count) } }
                        td { (text) @if let Some(remark) = remark { i { "  \u{2190} " (remark) } } }
                    }
                }
            }
        }
    }
}

/// What is lacking in a line that has run.
fn remark(line: &Line) -> Option<&'static str> {
    let remarks = [
        (line.barrier == Some(false), "its barrier was never reached"),
        (line.atomic == Some(false), "its atomic was never reached"),
        (gaps::is_never_repeated(line), "its loop never ran twice"),
        (line.branches.as_flattened().contains(&0), "a branch never went one of its ways"),
    ];
    remarks.into_iter().find(|(holds, _)| *holds && line.count > 0).map(|(_, remark)| remark)
}
