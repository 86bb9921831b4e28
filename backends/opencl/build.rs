//! `ocl` asks the linker for `libOpenCL`. An empty archive satisfies it, and `src/loader.rs`
//! defines the entry points, so the binary starts on a machine without OpenCL.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(folder.join("libOpenCL.a"), "!<arch>\n")?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
