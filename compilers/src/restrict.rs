//! Keeps `__restrict__` in an unoptimised build of CUDA C++.
//!
//! NVIDIA's debug information leaves `__restrict__` out, but has `volatile`, which the language allows in the same
//! places. A volatile pointer means the same as a plain one, so we spell the one as the other.

use std::fs;

use coincide_core::backend::DeviceError;
use coincide_core::program::{CompileOptions, Headers};

use crate::Build;

/// The last line of PTX in whose debug information `volatile` on a pointer parameter stands for `restrict`.
pub const MARK: &str = "// coincide: a volatile pointer parameter is `restrict`.\n";

const RESPELLING: &str = "#define __restrict__ volatile\n#define __restrict volatile\n#line 1\n";

/// Compiles `text` with `build`. If it is not to be optimised, the PTX shows its `__restrict__` parameters.
pub fn kept_in(
    text: &str,
    options: &CompileOptions,
    build: impl Fn(&str) -> Result<Build, DeviceError>,
) -> Result<Build, DeviceError> {
    let has_it = |text: &str| text.contains("__restrict");
    let is_in_header = || {
        Headers::of(text, options)
            .files()
            .iter()
            .any(|file| fs::read(file).is_ok_and(|bytes| has_it(&String::from_utf8_lossy(&bytes))))
    };
    // A template that is specialised for both qualifiers does not compile so.
    match (!options.optimise && (has_it(text) || is_in_header()))
        .then(|| build(&[RESPELLING, text].concat()))
    {
        Some(Ok(built)) => Ok(Build { ptx: built.ptx + MARK, ..built }),
        _ => build(text),
    }
}
