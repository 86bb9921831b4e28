//! Users' text and YAML files, as the cases and the chains of coincide read them. It is a part of
//! coincide's workings, and has no stable interface of its own.

pub mod blocks;
pub mod text;
pub mod yaml;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Why a run ends before it has verdicts. Each kind has its own exit code.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Stop {
    /// A device failed while it worked: exit code 1.
    #[error("{0}")]
    Failed(String),
    /// Bad usage or bad input: exit code 2.
    #[error("{0}")]
    BadInput(String),
    /// A backend that was asked for is missing, or nothing could run: exit code 3.
    #[error("{0}")]
    Unavailable(String),
}

impl Stop {
    /// Bad input, found at `place`.
    #[doc(hidden)]
    pub fn at(place: impl Display, problem: impl Display) -> Self {
        Self::BadInput(format!("{place}: {problem}"))
    }
}

/// The contents of a file or a pipe, unless there are more than `limit` bytes.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    if file.metadata()?.len() > limit as u64
        || file.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit
    {
        return Err(io::Error::other(format!("the limit for such a file is {limit} bytes")));
    }
    Ok(bytes)
}
