//! What `bless` reports about a case.

use std::fmt;
use std::path::PathBuf;

use coincide_formats::InputError;

/// One thing that blessing has changed or noticed. It displays as a line for the user.
pub enum Change {
    /// These columns, each as `table.column`, have new hashes.
    Columns(Vec<String>),
    /// The description of the first difference between an old result and the new one.
    Difference(String),
    /// The old expected file could not be read.
    Unreadable(InputError),
    /// A file of a chain's golden was written.
    Wrote(PathBuf),
    /// An expected file of a user's kernels was written.
    Recorded {
        /// The expected file.
        file: PathBuf,
        /// The name of the backend that ran the kernels.
        backend: String,
    },
    /// The key `hashes` was removed from this case file, since the hashes now lie beside it.
    MovedHashes(PathBuf),
    /// A large case has this file of products, which it does not use.
    Unused(PathBuf),
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Columns(columns) => write!(out, "changed: {}", columns.join(", ")),
            Self::Difference(description) => out.write_str(description),
            Self::Unreadable(error) => write!(out, "the old {error}"),
            Self::Wrote(file) => write!(out, "wrote {}", file.display()),
            Self::Recorded { file, backend } => {
                write!(out, "wrote {} from {backend}", file.display())
            }
            Self::MovedHashes(case) => write!(out, "moved the hashes out of {}", case.display()),
            Self::Unused(file) => {
                write!(out, "a large case does not use {}; delete it", file.display())
            }
        }
    }
}
