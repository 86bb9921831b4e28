//! Why `bless` has written nothing.

use coincide_formats::InputError;

use crate::Stop;
use crate::results::Outcome;

/// Why no case was blessed.
#[derive(thiserror::Error, Debug)]
pub enum BlessError {
    /// A case, or a file that it names, is wrong or cannot be written.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A run of a user's kernels has failed, so its outputs are not fit to be expected.
    #[error("nothing was blessed")]
    Failed(Box<Outcome>),
    /// A run has ended before it had a result.
    #[error(transparent)]
    Stopped(#[from] Stop),
}
