//! Lists every file of every case, so that adding a case takes nothing but its folder.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let variable = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    let mut list = String::from("&[\n");
    for chain in entries(&variable("CARGO_MANIFEST_DIR"))?.iter().filter(|path| path.is_dir()) {
        for case in entries(chain)?.iter().filter(|path| path.join("case.yaml").is_file()) {
            for file in entries(case)?.iter().filter(|path| path.is_file()) {
                let parts = [chain, case, file].map(|path| path.file_name().unwrap_or_default());
                let name = parts.map(|part| part.to_string_lossy()).join("/");
                let _ = writeln!(list, "({name:?}, include_bytes!({file:?})),");
            }
        }
    }
    println!("cargo::rerun-if-changed=.");
    fs::write(variable("OUT_DIR").join("files.rs"), list + "]")
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
