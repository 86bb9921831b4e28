//! What differs between tables, as text and as JSON. Later releases only add keys.

use std::fmt;

use serde::Serialize;

use coincide_formats::columns::{Digest, UNNAMED_INDEX};
use coincide_formats::names::counted;
use coincide_formats::names::listed;
use coincide_runner::results::histogram::Bin;

#[derive(Default, Serialize)]
pub struct Findings {
    pub format: u32,
    pub equal: bool,
    pub tables: Vec<TableFindings>,
    /// The files and objects that are no tables.
    pub by_bytes: Vec<BytesFindings>,
    /// What `--exclude` and `--tree` have left out.
    pub passed_over: Vec<String>,
}

/// Each pair is for A and for B.
#[derive(Serialize)]
pub struct BytesFindings {
    name: String,
    files: [Option<String>; 2],
    pub equal: bool,
    /// Uncompressed. What only one side has is not read.
    bytes: [Option<u64>; 2],
}

/// Each pair is for A and for B.
#[derive(Default, Serialize)]
pub struct TableFindings {
    pub name: String,
    pub files: [Option<String>; 2],
    pub equal: bool,
    pub unpaired_columns: [Vec<String>; 2],
    pub entries: Option<[usize; 2]>,
    /// The first title or comment that differs, where both files have some.
    pub comments: Option<[Option<String>; 2]>,
    /// The first that differs among the comments and blank lines that might be rows.
    pub doubtful_lines: Option<[Option<String>; 2]>,
    /// The titles and comments that only one file has, or that `--ignore-comments` leaves out.
    pub lines_not_compared: [usize; 2],
    pub parts: Vec<PartFindings>,
}

#[derive(Serialize)]
pub struct PartFindings {
    pub rows: [usize; 2],
    pub unmatched: [Unmatched; 2],
    pub columns: Vec<ColumnFindings>,
}

#[derive(Serialize)]
pub struct Unmatched {
    pub count: usize,
    pub first: Vec<ShownRow>,
}

#[derive(Serialize)]
pub struct ShownRow {
    #[serde(flatten)]
    pub place: Place,
    pub values: Vec<String>,
}

#[derive(Serialize)]
pub struct Place {
    pub event: Option<i128>,
    /// From 0, within its event.
    pub row: usize,
}

#[derive(Serialize)]
pub struct ColumnFindings {
    pub name: String,
    #[serde(rename = "type")]
    pub element: String,
    pub differing: usize,
    pub first: Option<Mismatch>,
    pub worst: Option<Mismatch>,
    pub ulp_histogram: Vec<Bin>,
    /// Pairs of a NaN and a number, which have no distance.
    pub one_is_nan: usize,
}

#[derive(Serialize)]
pub struct Mismatch {
    #[serde(flatten)]
    pub place: Place,
    pub row_in_b: usize,
    pub values: [String; 2],
    pub ulp: Option<u64>,
}

const SIDES: [&str; 2] = ["A", "B"];
const MAX_SHOWN_ROWS: usize = 5;

impl Findings {
    pub fn values_compared(&self) -> usize {
        let parts = self.tables.iter().flat_map(|table| &table.parts);
        parts.map(|part| (part.rows[0] - part.unmatched[0].count) * part.columns.len()).sum()
    }

    pub fn bytes_compared(&self) -> u64 {
        self.by_bytes.iter().filter_map(|object| object.bytes[0]).sum()
    }
}

impl BytesFindings {
    pub fn new(name: String, files: [Option<String>; 2], digests: [Option<Digest>; 2]) -> Self {
        let equal = digests[0].is_some() && digests[0] == digests[1];
        Self { name, files, equal, bytes: digests.map(|digest| Some(digest?.len)) }
    }
}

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

impl TableFindings {
    pub fn has_no_difference(&self) -> bool {
        let is_same = |part: &PartFindings| {
            part.unmatched.iter().all(|rows| rows.count == 0)
                && part.columns.iter().all(|column| column.differing == 0)
        };
        self.files.iter().all(Option::is_some)
            && self.unpaired_columns.iter().all(Vec::is_empty)
            && self.entries.is_none_or(|[a, b]| a == b)
            && self.comments.is_none()
            && self.doubtful_lines.is_none()
            && self.parts.iter().all(is_same)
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
        self.parts.iter().try_for_each(|part| write!(out, "{part}"))
    }
}

impl fmt::Display for PartFindings {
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

impl fmt::Display for Place {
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
