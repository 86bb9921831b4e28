//! Why a run ends before it has its verdicts.

use std::fmt::Display;

use coincide_core::Error;
use coincide_core::backend::DeviceError;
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
    /// A kernel ended its launch with a failed assertion or a trap: exit code 1.
    #[doc(hidden)]
    #[error("{0}")]
    KernelAborted(String),
}

impl Stop {
    /// The failure of a device with `error`, which `message` describes for the user.
    pub(crate) fn device_failure(error: &Error, message: String) -> Self {
        match error {
            Error::Device(DeviceError::KernelAborted(_)) => Self::KernelAborted(message),
            _ => Self::Failed(message),
        }
    }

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
