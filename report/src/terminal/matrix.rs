//! The terminal's matrix of cases and backends, printed a row at a time.

use coincide_formats::text::printable;
use coincide_runner::results::{Outcome, Verdict};
use coincide_runner::worker::SHUTDOWN;
use console::{Alignment, measure_text_width, pad_str, style};

use super::say;
use crate::Report;

/// A table of verdicts, with a row for each case and a column for each backend.
pub struct Matrix {
    widths: Vec<usize>,
}

impl Matrix {
    /// Prints the whole matrix of a finished run.
    pub fn show(report: &Report) {
        let cases = report.results.iter().map(|outcome| &*outcome.case);
        Self::start(cases.filter(|case| *case != SHUTDOWN), report.backends())
            .rows(&report.results);
    }

    /// Prints the heading.
    pub fn start<'a>(
        cases: impl Iterator<Item = &'a str>,
        backends: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let names = backends.into_iter().map(printable);
        let heading: Vec<String> = ["case".to_owned()].into_iter().chain(names).collect();
        let mut widths: Vec<usize> =
            heading.iter().map(|cell| measure_text_width(cell).max("TIMEOUT".len())).collect();
        let case_widths = cases.map(|case| measure_text_width(&printable(case)));
        widths[0] = case_widths.fold(widths[0], usize::max);
        let matrix = Self { widths };
        say("");
        matrix.line(heading.into_iter().map(|cell| style(cell).bold().to_string()));
        matrix
    }

    /// Prints a row for each case among `outcomes`.
    pub fn rows(&self, outcomes: &[Outcome]) {
        let rows = outcomes.chunk_by(|one, next| one.case == next.case);
        rows.filter(|row| row[0].case != SHUTDOWN).for_each(|row| self.row(&row[0].case, row));
    }

    fn row(&self, case: &str, outcomes: &[Outcome]) {
        let cells = outcomes.iter().map(|outcome| match outcome.verdict {
            Verdict::Pass => style("pass").green().to_string(),
            Verdict::Skip | Verdict::Known => style(outcome.verdict).yellow().to_string(),
            failure => style(failure.to_string().to_uppercase()).red().bold().to_string(),
        });
        self.line([printable(case)].into_iter().chain(cells));
    }

    fn line(&self, cells: impl Iterator<Item = String>) {
        let pad = |(cell, &width): (String, &usize)| {
            pad_str(&cell, width, Alignment::Left, None).into_owned()
        };
        say(cells.zip(&self.widths).map(pad).collect::<Vec<_>>().join("  ").trim_end());
    }
}
