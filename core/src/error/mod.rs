//! The crate's errors. Every other module uses them, so this one uses no other.

mod device;

pub use device::DeviceError;

/// Why a call to a device or a run of a chain failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The backend reported something that its caller could not foresee.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// A parameter is unknown or has a bad value.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The caller broke a rule of the API, and the call did not reach the backend.
    #[error("{0}")]
    Invalid(String),
    /// A launch asks for more than the device or the kernel allows.
    #[error("{0}")]
    BeyondLimit(String),
    /// The device lacks something that the work needs.
    #[error("{0}")]
    Unsupported(String),
    /// A chain cannot take one row of its input.
    #[error("table `{table}`, event {event}, row {row}: {problem}")]
    BadRow {
        /// The name of the input's table.
        table: String,
        /// The event's position in the batch.
        event: usize,
        /// The row's position in its event.
        row: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// A device produced a table whose event offsets do not fit its rows.
    #[error("table `{table}`, event {event}: {problem}")]
    BrokenTable {
        /// The product's name.
        table: String,
        /// The first event whose rows are impossible.
        event: usize,
        /// What is impossible about them.
        problem: String,
    },
}

/// A parameter that is unknown or has a bad value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` {problem}")]
#[non_exhaustive]
pub struct SettingError {
    /// The parameter's name.
    pub name: String,
    /// What is wrong, as the rest of a sentence that starts with the name.
    pub problem: String,
}

impl SettingError {
    /// Reports a problem with the parameter `name`.
    pub fn new(name: &str, problem: impl Into<String>) -> Self {
        Self { name: name.to_owned(), problem: problem.into() }
    }
}

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn closest_name<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = name.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&name, candidate), candidate))
        .filter(|(edits, candidate)| *edits <= candidate.len().div_ceil(3).min(3))
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, candidate)| candidate)
}
