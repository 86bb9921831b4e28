//! Finds NVIDIA's tools where `pip` has installed them beside this program, with the wheel's extra `cuda`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io};

/// Where NVIDIA's packages put their files, below Python's folder of packages.
const TOOLKIT: &str = "nvidia/cu13";
const RUNTIME: &str = "libcudart.so.13";

/// The folder with NVIDIA's `bin`, `include` and `lib`, if there is one.
pub fn toolkit() -> Option<&'static Path> {
    static FOUND: LazyLock<Option<PathBuf>> = LazyLock::new(|| beside(&env::current_exe().ok()?));
    FOUND.as_deref()
}

/// `pip` puts a program into `PREFIX/bin`. Its packages go into a folder for Python's version, or with
/// `--target` into the prefix itself.
fn beside(program: &Path) -> Option<PathBuf> {
    let prefix = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    let versions = ["lib", "lib64"]
        .into_iter()
        .filter_map(|lib| fs::read_dir(prefix.join(lib)).ok())
        .flatten()
        .flatten();
    let pythons =
        versions.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python"));
    let packages = pythons
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.path().join(name)));
    packages
        .chain([prefix.to_owned()])
        .map(|folder| folder.join(TOOLKIT))
        .filter(|toolkit| toolkit.is_dir())
        .max()
}

/// The folder to put on `PATH` to build programs with those tools, if nvcc is among them. It is made below
/// `cache`.
pub fn programs(cache: &Path) -> io::Result<Option<PathBuf>> {
    let toolkit = toolkit().filter(|toolkit| toolkit.join("bin/nvcc").exists());
    toolkit.map(|toolkit| mirror(toolkit, cache)).transpose()
}

/// nvcc links with `lib64/libcudart.so`, beside the path that it was started by. A wheel can hold neither of
/// the two links that make that path, so this makes a toolkit of links that has them.
fn mirror(toolkit: &Path, cache: &Path) -> io::Result<PathBuf> {
    let name = blake3::hash(toolkit.as_os_str().as_encoded_bytes()).to_hex();
    let mirror = std::path::absolute(cache.join(format!("toolkit-{}", &name[..16])))?;
    // Other runs may be doing the same.
    let link = |to: &Path, from: PathBuf| match symlink(to, from) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    };
    for (own, mirrored) in [("bin", "bin"), ("lib", "lib64")] {
        fs::create_dir_all(mirror.join(mirrored))?;
        for entry in fs::read_dir(toolkit.join(own))? {
            entry.and_then(|entry| {
                link(&entry.path(), mirror.join(mirrored).join(entry.file_name()))
            })?;
        }
    }
    for name in ["include", "lib", "nvvm"] {
        link(&toolkit.join(name), mirror.join(name))?;
    }
    link(Path::new(RUNTIME), mirror.join("lib64/libcudart.so"))?;
    Ok(mirror.join("bin"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tools_are_found_in_each_layout_of_pips_and_mirrored_with_the_runtimes_link() {
        for packages in [
            "lib/python3.12/site-packages",
            "lib64/python3.9/site-packages",
            "lib/python3/dist-packages",
            "",
        ] {
            let prefix = tempfile::tempdir().unwrap();
            let (program, toolkit) =
                (prefix.path().join("bin/coincide"), prefix.path().join(packages).join(TOOLKIT));
            assert_eq!(beside(&program), None);
            for (folder, file) in [("bin", "nvcc"), ("lib", RUNTIME)] {
                fs::create_dir_all(toolkit.join(folder)).unwrap();
                fs::write(toolkit.join(folder).join(file), file).unwrap();
            }
            assert_eq!(beside(&program).as_ref(), Some(&toolkit));
            for _ in 0..2 {
                let programs = mirror(&toolkit, &prefix.path().join("cache")).unwrap();
                assert_eq!(fs::read_to_string(programs.join("nvcc")).unwrap(), "nvcc");
                assert_eq!(
                    fs::read_to_string(programs.join("../lib64/libcudart.so")).unwrap(),
                    RUNTIME
                );
            }
        }
    }
}
