//! Why a run ends before it has its verdicts.

use std::fmt::Display;

use coincide_formats::InputError;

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

impl From<InputError> for Stop {
    fn from(error: InputError) -> Self {
        Self::BadInput(error.to_string())
    }
}
