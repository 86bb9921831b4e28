//! Shows the differences between tables as text for the terminal.

use std::fmt;

use coincide_formats::columns::UNNAMED_INDEX;
use coincide_formats::names::{counted, listed};
use coincide_formats::text::excerpt;

use super::findings::{
    BytesFindings, ColumnFindings, Findings, MetadataDifference, MetadataFindings, Mismatch,
    RowGroupFindings, RowPosition, ShownRow, TableFindings,
};

const SIDES: [&str; 2] = ["A", "B"];
const MAX_SHOWN_ROWS: usize = 5;
const MAX_SHOWN_METADATA: usize = 10;

/// The first line about a pair, or about what only one side has.
fn heading(files: &[Option<String>; 2], is_equal: bool) -> String {
    match files {
        [Some(a), Some(b)] => {
            format!("{a} and {b}: {}", if is_equal { "equal" } else { "different" })
        }
        [Some(a), None] => format!("{a}: only in A"),
        [None, b] => format!("{}: only in B", b.as_deref().unwrap_or_default()),
    }
}

impl fmt::Display for BytesFindings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", heading(&self.files, self.equal))?;
        match self.bytes {
            [Some(a), Some(b)] if a != b => write!(out, " bytes, {a} in A and {b} in B"),
            [Some(_), Some(_)] => write!(out, " bytes"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tables.iter().try_for_each(|table| writeln!(out, "{table}"))?;
        let mut differing = self.by_bytes.iter().filter(|object| !object.equal);
        differing.try_for_each(|object| writeln!(out, "{object}"))?;
        if !self.passed_over.is_empty() {
            let paths = Vec::from_iter(self.passed_over.iter().map(String::as_str));
            writeln!(out, "not compared: {}", listed("", &paths))?;
        }
        let (verdict, tables) =
            (if self.equal { "equal" } else { "different" }, counted(self.tables.len(), "table"));
        write!(
            out,
            "{verdict}: {} compared, in {tables}",
            counted(self.values_compared(), "value")
        )?;
        match self.by_bytes.iter().filter(|object| object.bytes[0].is_some()).count() {
            0 => Ok(()),
            objects => write!(out, ", and the bytes of {}", counted(objects, "other item")),
        }?;
        match self.tables.iter().flat_map(|table| table.lines_not_compared).sum() {
            0 => Ok(()),
            lines => write!(out, "; {} of titles or comments not compared", counted(lines, "line")),
        }?;
        match self.tables.iter().flat_map(|table| table.metadata.not_compared).sum() {
            0 => Ok(()),
            items => write!(out, "; {} of metadata not compared", counted(items, "item")),
        }
    }
}

impl fmt::Display for TableFindings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", heading(&self.files, self.equal))?;
        for (side, names) in
            SIDES.iter().zip(&self.unpaired_columns).filter(|(_, names)| !names.is_empty())
        {
            write!(
                out,
                "\n  columns only in {side}: {}",
                listed("", &Vec::from_iter(names.iter().map(String::as_str)))
            )?;
            if names.iter().any(|name| name == UNNAMED_INDEX) {
                write!(out, "; `--ignore {UNNAMED_INDEX}` leaves out the frame's index")?;
            }
        }
        if let Some(lines) = &self.doubtful_lines {
            let [a, b] = lines.each_ref().map(|line| line.as_deref().unwrap_or("nothing"));
            write!(
                out,
                "\n  a line that may be a row: {a} in A, {b} in B; --ignore-comments leaves it out"
            )?;
        }
        if let Some([a, b]) = self.entries.filter(|[a, b]| a != b) {
            write!(out, "\n  entries: {a} in A, {b} in B")?;
        }
        if let Some(comments) = &self.comments {
            let [a, b] = comments
                .each_ref()
                .map(|line| line.as_ref().map_or("nothing".into(), |line| format!("`{line}`")));
            write!(out, "\n  titles or comments: {a} in A, {b} in B; see --ignore-comments")?;
        }
        write!(out, "{}", self.metadata)?;
        self.parts.iter().try_for_each(|part| write!(out, "{part}"))
    }
}

impl fmt::Display for MetadataFindings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.differences.is_empty() {
            return Ok(());
        }
        let items = counted(self.differences.len(), "item");
        write!(out, "\n  metadata differs in {items}; see --ignore-comments and --exclude")?;
        for MetadataDifference { name, values } in self.differences.iter().take(MAX_SHOWN_METADATA)
        {
            let [a, b] = values.each_ref().map(|value| {
                value.as_ref().map_or("nothing".into(), |value| format!("`{}`", excerpt(value)))
            });
            write!(out, "\n    `{}`: {a} in A, {b} in B", excerpt(name))?;
        }
        Ok(())
    }
}

impl fmt::Display for RowGroupFindings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((side, unmatched), rows) in SIDES.iter().zip(&self.unmatched).zip(self.rows) {
            if unmatched.count > 0 {
                write!(out, "\n  {} of {rows} rows of {side} have no match", unmatched.count)?;
            }
            for ShownRow { place, values } in unmatched.first.iter().take(MAX_SHOWN_ROWS) {
                let cells = self
                    .columns
                    .iter()
                    .zip(values)
                    .take(12)
                    .map(|(column, value)| format!("{} {value}", column.name));
                write!(out, "\n    {place}: {}", Vec::from_iter(cells).join(", "))?;
            }
        }
        for column in &self.columns {
            let ColumnFindings {
                name,
                element,
                differing,
                first,
                worst,
                ulp_histogram,
                one_is_nan,
            } = column;
            let pairs = self.rows[0] - self.unmatched[0].count;
            let is_float = element.starts_with('f');
            let shown = |mismatch: &Mismatch| match mismatch.ulp {
                Some(ulp) if is_float => format!("{mismatch}, {ulp} ULP"),
                _ => mismatch.to_string(),
            };
            match first {
                Some(first) => write!(
                    out,
                    "\n  column `{name}` ({element}): {differing} of {pairs} rows differ\n    first: {}",
                    shown(first)
                )?,
                None if ulp_histogram.iter().all(|bin| bin.to == 0) => continue,
                None => write!(out, "\n  column `{name}` ({element}): within its tolerance")?,
            }
            worst.iter().try_for_each(|worst| write!(out, "\n    worst: {}", shown(worst)))?;
            let bins = ulp_histogram
                .iter()
                .map(|bin| format!("{}: {}", bin.range(), bin.count))
                .chain((*one_is_nan > 0).then(|| format!("NaN: {one_is_nan}")));
            if !ulp_histogram.is_empty() {
                let unit = if is_float { "ULP" } else { "difference" };
                write!(out, "\n    rows by {unit}: {}", Vec::from_iter(bins).join(", "))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for RowPosition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.event.iter().try_for_each(|event| write!(out, "event {event}, "))?;
        write!(out, "row {}", self.row)
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, row_in_b, values: [a, b], .. } = self;
        let in_b =
            if *row_in_b == place.row { String::new() } else { format!(" ({row_in_b} in B)") };
        write!(out, "{place}{in_b}: {a} and {b}")
    }
}
