//! A conformance suite for GPUs and their drivers: it runs particle-physics reconstruction kernels
//! on any device, and compares every bit of every stage with goldens.
//!
//! The whole suite under `cargo test`, from a test target with `harness = false`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     coincide::run(&coincide::Registry::builtin(), coincide::Entry::Tests)
//! }
//! ```
//!
//! With [`Entry::Cases`] it runs a folder of cases for your own kernels or chains instead.
//!
//! One chain on one device, in this process:
//!
//! ```
//! use coincide::chain::{Pipeline, RunOptions, Settings, Wanted};
//! use coincide::table::Table;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let device = coincide::Registry::builtin().find(&["scalar"])?.targets[0].open()?;
//! let chain = coincide::chains::VertexChain;
//! let mut pipeline = Pipeline::new(&device, &chain, &Settings::new(), &RunOptions::default())?;
//!
//! let one_event = Table::builder("input", "track", &[0, 3])
//!     .column("z", &[1.99_f32, 2.0, 2.01])
//!     .column("ez", &[0.005_f32; 3])
//!     .column("pt", &[1.0_f32; 3])
//!     .build()?;
//! let products = pipeline.run(&one_event, Wanted::Final)?;
//! assert_eq!(products[0].column::<f32>("ptv2"), Some(&[3.0][..]));
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "command")]
mod command;
mod harness;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use coincide_formats::text::printable;
#[cfg(feature = "command")]
use coincide_runner::programs;
use coincide_runner::{case, worker};

pub use coincide_chains as chains;
pub use coincide_core::{
    Error, args, backend, chain, compare, conditions, device, program, table, twin,
};
/// This example records one run of a chain:
///
/// ```
/// use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
/// use coincide::{Recorder, Registry};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let recorder = Recorder::with_metrics("default", std::time::Duration::from_millis(10));
/// let device = Registry::builtin().find(&["scalar"])?.targets[0].recorded(&recorder).open()?;
///
/// let (chain, settings) = (coincide::chains::VertexChain, Settings::new());
/// let events = chain.generator(&settings)?.batch(&chain.input(), 1, 10)?;
/// Pipeline::new(&device, &chain, &settings, &RunOptions::default())?.run(&events, Wanted::Final)?;
///
/// println!("{}", recorder.table());
/// let mut json = Vec::new();
/// recorder.write_trace(&mut json)?;
/// # Ok(())
/// # }
/// ```
pub use coincide_runner::Recorder;
#[doc(hidden)]
pub use coincide_runner::case::workloads::Workload;
pub use coincide_runner::{Found, Registry, Stop, Target};
pub use coincide_scheduler::Share;

/// What [`run`] makes of the process: the command, or a test binary.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Entry {
    /// The `coincide` command.
    #[cfg(feature = "command")]
    Command,
    /// A test binary with one test for each built-in case and backend.
    Tests,
    /// A test binary with one test for each case in a folder of your own and each backend.
    Cases(PathBuf),
}

/// The whole of a `main` function. It reads the process's arguments and environment.
///
/// Cases run in worker processes, which are this program started again with the same arguments. So
/// `main` must come here with the same registry each time, and do nothing else that is slow or that
/// must happen only once.
pub fn run(registry: &Registry, entry: Entry) -> ExitCode {
    let outcome = match entry {
        _ if worker::is_wanted() => worker::serve(registry).map(|()| ExitCode::SUCCESS),
        #[cfg(feature = "command")]
        Entry::Command if programs::is_worker() => {
            programs::serve(registry).map(|()| ExitCode::SUCCESS)
        }
        #[cfg(feature = "command")]
        Entry::Command => command::run(registry),
        Entry::Tests => {
            case::locate(&[]).map_err(Stop::from).and_then(|cases| harness::run(registry, cases))
        }
        Entry::Cases(folder) => case::locate_folder(&folder)
            .map_err(Stop::from)
            .and_then(|cases| harness::run(registry, cases)),
    };
    outcome.unwrap_or_else(|stop| report_stop(&stop))
}

/// Prints why the run has ended, and gives the exit code for that.
fn report_stop(stop: &Stop) -> ExitCode {
    // With standard error closed, the exit code is all that is left to say.
    let _ = writeln!(io::stderr(), "error: {}", printable(&stop.to_string()));
    ExitCode::from(match stop {
        Stop::BadInput(_) => 2,
        Stop::Unavailable(_) => 3,
        _ => 1,
    })
}
