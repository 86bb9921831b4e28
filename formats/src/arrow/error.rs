//! Why an Arrow or Parquet file cannot be read.

use std::cell::Cell;
use std::error::Error;
use std::panic;
use std::sync::Once;

use arrow_schema::{ArrowError, DataType};

use crate::columns::FormatError;

/// Why record batches, or the columns in them, cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum BatchError {
    /// The Arrow or Parquet library returned an error.
    #[error("it is damaged or cut short: {0}")]
    Refused(Box<dyn Error + Send + Sync>),
    /// The Arrow or Parquet library panicked.
    #[error("it is damaged: its parts do not fit together")]
    Panicked,
    #[error("it is damaged or cut short: it does not end in a whole Parquet footer")]
    Footer,
    #[error("it is an encrypted Parquet file; decrypt it first")]
    Encrypted,
    #[error("it is cut short: its Arrow stream ends inside a message")]
    CutShort,
    #[error("it is damaged: its footer states {stated} rows, and its row groups have {in_groups}")]
    FooterRows { stated: i64, in_groups: i128 },
    #[error(
        "it is damaged: row group {group} states {rows} rows, and has {values} values of `{column}`"
    )]
    GroupRows { group: usize, rows: i64, values: i64, column: String },
    #[error("it is damaged: its pages do not hold the {stated} rows that it states")]
    PageRows { stated: f64 },
    #[error("it is damaged: its columns do not hold the same number of rows")]
    UnequalColumns,
    #[error("column `{column}`: {error}")]
    InColumn { column: String, error: ColumnError },
}

impl FormatError for BatchError {}

/// Why the values of one column cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ColumnError {
    #[error("some of its values are null; fill them in")]
    NullValues,
    #[error("some of its lists are null; fill them in")]
    NullLists,
    #[error("values of the type {0} cannot be read")]
    UnknownType(DataType),
    /// The keys of a dictionary-encoded column do not fit its values.
    #[error(transparent)]
    Dictionary(ArrowError),
}

impl ColumnError {
    /// The same error, with the name of its column.
    pub fn in_column(self, column: &str) -> BatchError {
        BatchError::InColumn { column: column.to_owned(), error: self }
    }
}

/// Calls `read`. The Arrow and Parquet libraries panic on some damaged files; such a panic becomes an
/// error, and prints nothing.
pub fn guarded<T, E: Error + Send + Sync + 'static>(
    read: impl FnOnce() -> Result<T, E>,
) -> Result<T, BatchError> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                usual(info);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    match outcome {
        Ok(read) => read.map_err(|error| BatchError::Refused(Box::new(error))),
        Err(_) => Err(BatchError::Panicked),
    }
}
