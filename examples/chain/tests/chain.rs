//! The chain's kernel against its Rust reference, on each backend.

use std::process::ExitCode;

use coincide::{Entry, Registry};

fn main() -> ExitCode {
    let registry = Registry::builtin().with_chain(example_chain::Calibration);
    coincide::run(&registry, Entry::Cases("tests/cases".into()))
}
