//! The terminal's table of times, printed a row at a time.

use coincide_formats::text::printable;
use coincide_runner::case::Case;
use coincide_runner::results::Outcome;

use super::say;
use crate::{Report, duration, figures};

/// A benchmark's table, with a row for each case and backend.
pub struct TimesTable {
    widths: [usize; 2],
}

impl TimesTable {
    /// Prints the heading.
    pub fn start(cases: &[Case], report: &Report) -> Self {
        let width = |name: &str| console::measure_text_width(&printable(name));
        let widths = [
            cases.iter().map(Case::name).map(width).fold(4, usize::max),
            report.backends().into_iter().map(width).fold(7, usize::max),
        ];
        let table = Self { widths };
        say("");
        table.line(["case", "backend"], &figures::HEADINGS);
        table
    }

    /// Prints the times of `outcome`, or its verdict if it was not timed.
    pub fn row(&self, outcome: &Outcome) {
        let names = [&*outcome.case, &outcome.backend];
        let Some(timing) = &outcome.timing else {
            return self.line(names, &[outcome.verdict.to_string()]);
        };
        self.line(names, &figures::of(outcome, timing));
        let parts = if timing.stages.is_empty() { &timing.kernels } else { &timing.stages };
        let parts = Vec::from_iter(
            parts.iter().map(|(name, series)| format!("{name} {}", duration(series.median))),
        );
        for some in parts.chunks(6) {
            say(console::style(printable(&format!("    {}", some.join(", ")))).dim().to_string());
        }
    }

    fn line(&self, names: [&str; 2], cells: &[impl AsRef<str>]) {
        let ([case, backend], [first, second]) = (names.map(printable), self.widths);
        let cells = String::from_iter(cells.iter().map(|cell| format!(" {:>10}", cell.as_ref())));
        say(format!("{case:first$}  {backend:second$}{cells}").trim_end());
    }
}
