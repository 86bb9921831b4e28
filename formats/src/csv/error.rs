//! Why delimited text cannot be read. Whoever reads the file adds its name and the line.

use coincide_core::table::ElementType;

use crate::names;
use crate::text::blocks::MAX_ROW_BYTES;
use crate::text::excerpt;

/// Why the lines of a file do not form a table. Quoted text is already cut to an excerpt.
#[derive(Debug, thiserror::Error)]
pub enum CsvError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is empty; {0}")]
    NoHeader(NeededHeader),
    #[error("{}; {needed}; --map picks columns", names::missing("column", column, found))]
    MissingColumn { column: String, found: Vec<String>, needed: NeededHeader },
    /// The two fields are numbered from 1.
    #[error("fields {first} and {second} are both called `{name}`")]
    DuplicateName { name: String, first: usize, second: usize },
    #[error("this row of numbers comes before the header")]
    RowBeforeHeader,
    #[error(
        "`{0}` may be a title or a part of the table; start it with `#` if it is a title, or else \
         give it as many fields as the rows, and put numbers with decimal commas in quotes"
    )]
    TitleOrRow(String),
    #[error(
        "this line may be blank or a row of missing values; delete it, or write `nan` for each"
    )]
    BlankOrRow,
    #[error(
        "the {} has {expected} fields and this row has {found}: `{row}`",
        if *has_header { "header" } else { "first row" }
    )]
    WrongWidth { has_header: bool, expected: usize, found: usize, row: String },
    #[error("a quote is opened here and not closed")]
    UnclosedQuote,
    #[error("a quote is opened here and not closed within {MAX_ROW_BYTES} bytes")]
    QuoteTooLong,
    #[error("a quote is opened in this comment and not closed")]
    UnclosedQuoteInComment,
    #[error("a field quoted here goes on after its closing quote: `{0}`")]
    TextAfterQuote(String),
    #[error("column `{column}`: {error}")]
    InColumn { column: String, error: NumberError },
}

/// What the header of a chain's input must name, for telling a user whose header does not.
#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "the header must name {}{}",
    columns.join(", "),
    if *is_optional { ", or else be left out of a file that has just those, in that order" } else { "" }
)]
pub struct NeededHeader {
    pub columns: Vec<String>,
    /// Whether a file with exactly these columns may have no header at all.
    pub is_optional: bool,
}

/// Why a field of text is not a value of its column.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    /// The field is not a floating-point number.
    #[error("{}", not_a("number", .0))]
    NotANumber(String),
    /// The field is not an integer.
    #[error("{}", not_a("whole number", .0))]
    NotWhole(String),
    /// The field is neither one of the column's labels nor the position of one.
    #[error("{}", not_a(&format!("number from 0 to {} or one of {}", labels.len() - 1, labels.join(", ")), field))]
    NotALabel {
        /// The field's text.
        field: String,
        /// The column's labels.
        labels: &'static [&'static str],
    },
    /// The number does not fit the column's type.
    #[error("`{}` is outside the range of {element}", excerpt(field))]
    OutOfRange {
        /// The field's text.
        field: String,
        /// The column's type.
        element: ElementType,
    },
    /// A spreadsheet has rounded an integer, as in `1.23E+11`.
    #[error("`{}` has lost digits; write it out in full", excerpt(.0))]
    LostDigits(String),
    /// The file has both decimal points and decimal commas.
    #[error(
        "`{}` and the earlier `{}` have different decimal marks; use one, and do not group thousands",
        excerpt(field),
        excerpt(earlier)
    )]
    MixedMarks {
        /// The field's text.
        field: String,
        /// The first number in the file that has a decimal mark.
        earlier: String,
    },
    /// Every comma in the file's numbers could be separating thousands, as in `1,234`.
    #[error("the comma in `{0}` may mark decimals or thousands; use a decimal point")]
    AmbiguousComma(String),
}

impl NumberError {
    /// The same error, with the name of its column.
    pub(crate) fn in_column(self, column: &str) -> CsvError {
        CsvError::InColumn { column: column.to_owned(), error: self }
    }
}

fn not_a(kind: &str, field: &str) -> String {
    match field {
        "" => format!("the field is empty, and must be a {kind}"),
        _ => format!("`{}` is not a {kind}", excerpt(field)),
    }
}
