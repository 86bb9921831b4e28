//! The differences between tables, as they are written to JSON. Later releases only add keys. In
//! each array of two, the first element is for A and the second for B.

use coincide_formats::columns::Digest;
use coincide_runner::results::histogram::Bin;
use serde::Serialize;

/// All differences between two files or folders. It serialises to JSON, and displays as text.
#[derive(Default, Serialize)]
pub struct Findings {
    pub(super) format: u32,
    /// Whether nothing differs beyond the tolerances.
    pub equal: bool,
    pub(super) tables: Vec<TableFindings>,
    /// The files and objects that are not tables.
    pub(super) by_bytes: Vec<BytesFindings>,
    /// What `--exclude` and `--tree` have left out.
    pub(super) passed_over: Vec<String>,
}

/// The comparison of two files or objects that are not tables.
#[derive(Serialize)]
pub struct BytesFindings {
    name: String,
    pub files: [Option<String>; 2],
    pub equal: bool,
    /// The uncompressed sizes. An item that only one side has is not read.
    pub bytes: [Option<u64>; 2],
}

/// The comparison of two tables.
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
    pub metadata: MetadataFindings,
    pub parts: Vec<RowGroupFindings>,
}

/// The comparison of the names, titles and key-value metadata of two tables in binary files.
#[derive(Default, Serialize)]
pub struct MetadataFindings {
    pub differences: Vec<MetadataDifference>,
    /// The items that the other file's format cannot hold, or that an option leaves out.
    pub not_compared: [usize; 2],
}

#[derive(Serialize)]
pub struct MetadataDifference {
    /// The key, which for a column is `COLUMN/KEY`.
    pub name: String,
    pub values: [Option<String>; 2],
}

/// The comparison of a group of columns that have the same rows.
#[derive(Serialize)]
pub struct RowGroupFindings {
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
    pub place: RowPosition,
    pub values: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct RowPosition {
    pub event: Option<i128>,
    /// The row's number within its event, counted from 0.
    pub row: usize,
}

#[derive(Default, Serialize)]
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
    pub place: RowPosition,
    pub row_in_b: usize,
    pub values: [String; 2],
    pub ulp: Option<u64>,
}

impl Findings {
    pub(super) fn values_compared(&self) -> usize {
        let parts = self.tables.iter().flat_map(|table| &table.parts);
        parts.map(|part| (part.rows[0] - part.unmatched[0].count) * part.columns.len()).sum()
    }

    pub(super) fn bytes_compared(&self) -> u64 {
        self.by_bytes.iter().filter_map(|object| object.bytes[0]).sum()
    }
}

impl BytesFindings {
    pub fn new(name: String, files: [Option<String>; 2], digests: [Option<Digest>; 2]) -> Self {
        let equal = digests[0].is_some() && digests[0] == digests[1];
        Self { name, files, equal, bytes: digests.map(|digest| Some(digest?.len)) }
    }
}

impl TableFindings {
    pub fn has_no_difference(&self) -> bool {
        let is_same = |part: &RowGroupFindings| {
            part.unmatched.iter().all(|rows| rows.count == 0)
                && part.columns.iter().all(|column| column.differing == 0)
        };
        self.files.iter().all(Option::is_some)
            && self.unpaired_columns.iter().all(Vec::is_empty)
            && self.entries.is_none_or(|[a, b]| a == b)
            && self.comments.is_none()
            && self.doubtful_lines.is_none()
            && self.metadata.differences.is_empty()
            && self.parts.iter().all(is_same)
    }
}
