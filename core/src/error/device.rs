//! The failures that a backend reports.

/// A failure that a backend reports, and that its caller could not have foreseen.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// An allocation of this many bytes failed.
    #[error("out of memory for {0} more bytes")]
    OutOfMemory(usize),
    /// The compiler refused the program, with this log.
    #[error("the program does not compile:\n{0}")]
    Compile(String),
    /// The program has no such kernel.
    #[error("the program has no kernel `{name}`; it has {}", listed(candidates))]
    NoSuchKernel {
        /// The name that was asked for.
        name: String,
        /// The kernels that the program does have.
        candidates: Vec<String>,
    },
    /// The program has no such variable.
    #[error("the program has no variable `{name}`; it has {}", listed(candidates))]
    NoSuchVariable {
        /// The name that was asked for.
        name: String,
        /// The variables that the program does have.
        candidates: Vec<String>,
    },
    /// The kernel needs something that the device lacks.
    #[error("{0}")]
    Unsupported(String),
    /// A kernel ended its own launch with a failed assertion or a trap. The text says where.
    /// A backend that cannot tell this from other failures reports [`DeviceError::Driver`].
    #[error("{0}")]
    KernelAborted(String),
    /// Any other failure of the driver or the device.
    #[error("{0}")]
    Driver(String),
}

impl DeviceError {
    /// The error for a failed lookup of `name` among a program's kernels.
    pub fn no_such_kernel(name: &str, kernels: impl IntoIterator<Item = impl ToString>) -> Self {
        let candidates = kernels.into_iter().map(|name| name.to_string()).collect();
        Self::NoSuchKernel { name: name.to_owned(), candidates }
    }

    /// The error for a failed lookup of `name` among a program's variables.
    pub fn no_such_variable(name: &str, known: impl IntoIterator<Item = impl ToString>) -> Self {
        let candidates = known.into_iter().map(|name| name.to_string()).collect();
        Self::NoSuchVariable { name: name.to_owned(), candidates }
    }
}

fn listed(names: &[String]) -> String {
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
