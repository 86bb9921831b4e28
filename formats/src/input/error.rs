//! Why the rows of a file do not make one of a chain's tables. Whoever reads the file adds the place.

use super::identity::IdentityError;
use crate::columns::ReadError;
use crate::csv::CsvError;
use crate::mapping::ENTRY;
use crate::names::{self, AmbiguousName};

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Csv(#[from] CsvError),
    #[error(transparent)]
    Identity(#[from] IdentityError),
    #[error(transparent)]
    AmbiguousColumn(#[from] AmbiguousName),
    #[error("{}; --map picks columns", names::missing("column", column, found))]
    MissingColumn { column: String, found: Vec<String> },
    #[error(
        "`{column}` must have one number for each entry, and has lists; --map event={ENTRY} counts the entries"
    )]
    EventsAreLists { column: String },
    #[error(
        "every field of this row is empty; delete the line, or write `nan` for each missing value"
    )]
    EmptyRow,
    #[error("this may be a comment or a row; delete it, or put its first field in quotes")]
    CommentOrRow,
    #[error("every row starts with `#`, which makes it a comment; remove the `#`")]
    AllRowsCommented,
}
