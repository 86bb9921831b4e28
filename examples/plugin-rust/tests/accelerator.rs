//! Every built-in case on the accelerator, with no shared library in between.
//!
//! `COINCIDE_BACKENDS=accelerator` leaves out the other backends.

use std::env;
use std::process::ExitCode;

use coincide::{Entry, Registry};
use example_plugin::{AcceleratorDriver, KERNELS_VARIABLE};
use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    if env::var_os(KERNELS_VARIABLE).is_none() {
        let unset = || Err(format!("{KERNELS_VARIABLE} is not set; see docs/plugins.md").into());
        let trial = Trial::test("every_case_once_the_kernels_are_compiled", unset);
        let trials = vec![trial.with_ignored_flag(true)];
        return libtest_mimic::run(&Arguments::from_args(), trials).exit_code();
    }
    coincide::run(&Registry::builtin().with_driver(AcceleratorDriver), Entry::Tests)
}
