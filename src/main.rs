//! The `coincide` command.

use std::process::ExitCode;

use coincide::{Entry, Registry};

fn main() -> ExitCode {
    coincide::run(&Registry::builtin(), Entry::Command)
}
