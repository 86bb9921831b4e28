//! Why a ROOT file cannot be read.

use std::io;
use std::sync::Arc;

use crate::columns::FormatError;

/// It is `Clone` because a tree keeps the error of its attachments until they are compared.
#[derive(Debug, Clone, thiserror::Error)]
pub enum RootError {
    #[error(transparent)]
    Io(Arc<io::Error>),
    /// The file breaks the rule of the format that the text names.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    #[error("it is damaged: a block does not decompress: {0}")]
    Decompression(Arc<io::Error>),
    #[error("it is cut short: it has {actual} of its {stated} bytes")]
    CutShort { actual: u64, stated: u64 },
    #[error("the program that wrote it did not close it")]
    NotClosed,
    #[error("it has the compression of ROOT 3; rewrite it with `hadd`")]
    ObsoleteCompression,
    #[error("its {class} has version {version}, and only {known:?} are read")]
    UnknownVersion { class: &'static str, version: u16, known: &'static [u16] },
    #[error("a directory's path must be under {limit} bytes")]
    PathTooLong { limit: usize },
    #[error("a file may have at most {limit} directories")]
    TooManyDirectories { limit: usize },
    #[error("it has no TTree and no RNTuple")]
    NoTable,
    #[error("its RNTuple has features of a later release of ROOT (flags {flags:#x})")]
    UnknownFeatures { flags: u64 },
    #[error("it has a column type of a later release of ROOT ({code:#x})")]
    UnknownColumnType { code: u16 },
    #[error("at most {limit} values can be read at once, and it has a page or an entry with more")]
    TooManyValues { limit: usize },
    #[error("the attributes of an RNTuple cannot be compared")]
    Attributes,
    #[error("this `{class}` has a tree inside, whose values cannot be found")]
    NestedTree { class: String },
    #[error("it has more entries than its tree states")]
    TooManyEntries,
    #[error("it has fewer entries than its tree states")]
    TooFewEntries,
    #[error("field `{name}`: {error}")]
    InField { name: String, error: Box<Self> },
    #[error("branch `{name}`: {error}")]
    InBranch { name: String, error: Box<Self> },
}

impl RootError {
    /// The same error, with the name of the RNTuple's field in which it was found.
    pub fn in_field(self, name: &str) -> Self {
        Self::InField { name: name.to_owned(), error: Box::new(self) }
    }
    /// The same error, with the name of the branch in which it was found.
    pub fn in_branch(self, name: &str) -> Self {
        Self::InBranch { name: name.to_owned(), error: Box::new(self) }
    }
}

impl From<io::Error> for RootError {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl FormatError for RootError {}
