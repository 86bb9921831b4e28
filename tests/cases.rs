//! The cases in `tests/cases/`, for users' own kernels, on every backend.

use std::process::ExitCode;

use coincide::{Entry, Registry};

fn main() -> ExitCode {
    coincide::run(&Registry::builtin(), Entry::Cases("tests/cases".into()))
}
