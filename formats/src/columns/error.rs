//! Why the columns of a file cannot be read.

use std::error::Error;
use std::io;

use crate::InputError;

/// Why a table or an object in a file cannot be read. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The operating system could not read the file.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A column was asked for that holds neither plain values nor lists of them.
    #[error("column `{column}` holds {contents}, which cannot be read")]
    Unreadable {
        /// The column's name in the file.
        column: String,
        /// What the column holds.
        contents: Unreadable,
    },
    /// The error already names the file and the line.
    #[error(transparent)]
    Located(#[from] InputError),
    /// The format's reader refused the file. Each format has its own error type, so that adding a
    /// format changes nothing here.
    #[error(transparent)]
    Format(Box<dyn Error + Send + Sync>),
}

impl ReadError {
    /// Names the place of the error, which is in the table that messages call `shown`.
    pub fn in_table(self, shown: &str) -> InputError {
        match self {
            Self::Located(error) => error,
            error => InputError::at(shown, error),
        }
    }
}

/// Marks the error type of a format's reader, which `?` then turns into a [`ReadError`].
pub trait FormatError: Error + Send + Sync + 'static {}

impl<E: FormatError> From<E> for ReadError {
    fn from(error: E) -> Self {
        Self::Format(Box::new(error))
    }
}

/// What a column holds when it has neither plain values nor lists of them. Its text completes the
/// sentence "the column holds ...".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// Lists that are nested two or more deep.
    #[error("lists of lists")]
    NestedLists,
    /// Values of a type such as a date, under the format's own name for that type.
    #[error("values of the type {0}")]
    Type(String),
    /// Python objects in a NumPy array.
    #[error("pickled objects")]
    Pickled,
    /// A NumPy array with this number of axes, where one or two can be read.
    #[error("an array of {0} dimensions")]
    Dimensions(usize),
    /// Objects in a ROOT branch that is neither a `TBranch` nor a simple `TBranchElement`.
    #[error("objects")]
    Objects,
    /// A ROOT leaf that shares its branch with a leaf of varying size.
    #[error("a part of a record whose size varies")]
    VariableRecord,
    /// Whole objects of this C++ class.
    #[error("`{0}`")]
    Class(String),
    /// A member of this C++ class that is not a number.
    #[error("a member of `{0}` that is no plain number")]
    ClassMember(String),
}
