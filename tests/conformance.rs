//! Every built-in case on every backend.

use std::process::ExitCode;

use coincide::{Entry, Registry};

fn main() -> ExitCode {
    coincide::run(&Registry::builtin(), Entry::Tests)
}
