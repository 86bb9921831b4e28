//! One test for each case in `tests/cases` and each backend.

use std::process::ExitCode;

use coincide::{Entry, Registry};

fn main() -> ExitCode {
    coincide::run(&Registry::builtin(), Entry::Cases("tests/cases".into()))
}
