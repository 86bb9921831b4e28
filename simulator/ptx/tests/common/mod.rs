//! Loading small programs, for all the tests.

// Each test uses only a part.
#![allow(dead_code)]

use coincide_ptx::program::{Modes, Program};
use coincide_ptx::{ModuleText, Outline, decode};

/// Links modules called `a.ptx`, `b.ptx` and so on. Each gets a header on its first line.
pub fn link(texts: &[&str]) -> Result<Outline, String> {
    let module = |(letter, text)| ModuleText {
        path: Some(format!("{letter}.ptx")),
        text: format!(".version 7.0 .target sm_70 .address_size 64 {text}").into(),
    };
    let modules = Vec::from_iter(('a'..).zip(texts).map(module));
    Outline::link(&modules, Modes::default()).map_err(|error| error.to_string())
}

/// Decodes the kernel with `name`.
pub fn kernel(outline: &Outline, name: &str) -> Result<Program, String> {
    let (index, _) = outline.kernels().find(|&(_, known)| known == name).expect("no such kernel");
    decode(outline, index).map_err(|error| error.to_string())
}

/// The program of the kernel `k`.
pub fn program(texts: &[&str]) -> Program {
    kernel(&link(texts).unwrap(), "k").unwrap()
}

/// Why the modules or their kernel `k` are refused.
pub fn refusal(texts: &[&str]) -> String {
    link(texts).and_then(|outline| kernel(&outline, "k")).err().expect("it was not refused")
}
