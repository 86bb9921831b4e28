//! The error that a user's file or option gives.

use std::fmt::Display;

/// Something that the user has given cannot be read or written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct InputError {
    /// Where it is: a file, with its line if that is known, or an option.
    pub place: String,
    /// What is wrong there.
    pub problem: String,
}

impl InputError {
    /// The error for a `problem` that was found at `place`.
    pub fn at(place: impl Display, problem: impl Display) -> Self {
        Self { place: place.to_string(), problem: problem.to_string() }
    }
}
