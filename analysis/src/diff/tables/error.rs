//! Why two tables cannot be compared.

use coincide_formats::InputError;
use coincide_formats::csv::EVENT;
use coincide_runner::Stop;
use coincide_runner::check::quoted;

use super::findings::RowPosition;

/// Why a comparison of tables has no result.
#[derive(Debug, thiserror::Error)]
pub enum DiffError {
    /// A file cannot be read, or an option does not suit it.
    #[error(transparent)]
    Input(#[from] InputError),
    /// One file, tree or object is refused, and the rest could be compared without it.
    #[error("{cause}\nhelp: `--exclude {}` leaves it out", quoted(.pattern))]
    Excludable {
        /// Why it is refused.
        cause: InputError,
        /// The value of `--exclude` that leaves it out.
        pattern: String,
    },
    /// Both sides are empty, so calling them equal would say nothing.
    #[error("{} and {}: neither side has a value to compare", .0[0], .0[1])]
    NoValues([String; 2]),
}

impl From<DiffError> for Stop {
    fn from(error: DiffError) -> Self {
        Self::BadInput(error.to_string())
    }
}

/// Adds to an error how to leave out the file, tree or object that it is about.
pub fn or_exclude(cause: InputError, pattern: &str) -> DiffError {
    DiffError::Excludable { cause, pattern: pattern.to_owned() }
}

/// Why a table that could be read does not suit the options, or the other table.
#[derive(Debug, thiserror::Error)]
pub enum TableProblem {
    #[error("column `{column}` holds no floats, and takes no factor")]
    FactorWithoutFloats { column: String },
    #[error("the labels in `{column}` must be whole numbers in both files")]
    LabelsNotWhole { column: String },
    #[error("column `{column}` has words in one of the files, and takes no tolerance")]
    ToleranceOnText { column: String },
    #[error("{0}: an earlier row has the same key; add to --key, or use --unordered")]
    RepeatedKey(RowPosition),
    #[error(
        "its lists are empty, so a flat table has no row to compare it with; --ignore-empty leaves such entries out"
    )]
    EmptyLists,
    #[error(
        "`{EVENT}` must have one number for each entry, and has lists; --ignore {EVENT} leaves it out"
    )]
    ListsOfEvents,
}
