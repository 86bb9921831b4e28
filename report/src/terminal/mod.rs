//! Prints a run's devices, verdicts and times to the terminal.

pub mod devices;
mod matrix;
pub mod programs;
mod recording;
pub mod review;
pub mod summary;
mod times;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use coincide_formats::output::is_stdout;

pub use matrix::Matrix;
pub use times::TimesTable;

/// Prints a line. A reader that has gone away, such as `head`, is no reason to stop.
pub fn say(line: impl AsRef<str>) {
    let _ = match IS_STDOUT_TAKEN.load(Ordering::Relaxed) {
        true => writeln!(io::stderr(), "{}", line.as_ref()),
        false => writeln!(io::stdout(), "{}", line.as_ref()),
    };
}

static IS_STDOUT_TAKEN: AtomicBool = AtomicBool::new(false);

/// If one of `files` is standard output, makes [`say`] print to standard error instead, and returns
/// true.
pub fn clear_stdout_for<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> bool {
    let is_taken = files.into_iter().any(|file| is_stdout(file));
    IS_STDOUT_TAKEN.store(is_taken, Ordering::Relaxed);
    is_taken
}

/// Says what was done, on standard error, so that a file written to standard output stays clean.
pub fn note(line: String) {
    let _ = writeln!(io::stderr(), "{}", coincide_formats::text::printable(&line));
}
