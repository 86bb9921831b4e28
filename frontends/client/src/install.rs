//! Writes the carried libraries to a folder, and makes a program load them.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::doors::{CORE_FILE, Door};
use crate::protocol::SOCKET_VARIABLE;

macro_rules! built {
    ($file:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $file))
    };
}

const FILES: [(&str, &[u8]); 5] = [
    (CORE_FILE, built!("libcoincide-client.so")),
    (Door::CudaRuntime12.file(), built!("libcudart.so.12")),
    (Door::CudaRuntime13.file(), built!("libcudart.so.13")),
    (Door::CudaDriver.file(), built!("libcuda.so.1")),
    (Door::OpenCl.file(), built!("libcoincide-opencl.so")),
];
/// Programs that open a library themselves often try these names first.
const ALIASES: [(&str, Door); 2] =
    [("libcuda.so", Door::CudaDriver), ("libcudart.so", Door::CudaRuntime13)];

/// Why the libraries cannot be given to a program.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    /// They were not built for this system.
    #[error("`coincide run` works only on Linux for x86-64, with the GNU C library")]
    Platform,
    /// The dynamic loader would split the folder's path.
    #[error("the dynamic loader cannot use {}, because of a space, a colon or a `$` in it; set COINCIDE_CACHE_DIR to another folder", .0.display())]
    Path(PathBuf),
    /// The folder cannot be written.
    #[error("cannot write coincide's libraries to {}: {}; set COINCIDE_CACHE_DIR to another folder", .0.display(), .1)]
    Write(PathBuf, io::Error),
}

/// Installs the libraries below `cache`. Returns the variables with which a program loads them, and
/// finds the `socket` of its run.
pub fn environment(
    cache: &Path,
    socket: &str,
) -> Result<Vec<(&'static str, OsString)>, InstallError> {
    if FILES[0].1.is_empty() {
        return Err(InstallError::Platform);
    }
    let mut hasher = blake3::Hasher::new();
    FILES.iter().for_each(|(_, bytes)| _ = hasher.update(bytes));
    let folder = cache.join(format!("libraries-{}", &hasher.finalize().to_hex()[..16]));
    let folder =
        std::path::absolute(&folder).map_err(|error| InstallError::Write(folder, error))?;
    if folder.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte)) {
        return Err(InstallError::Path(folder));
    }
    install(&folder).map_err(|error| InstallError::Write(folder.clone(), error))?;

    // Only a preloaded library wins against the search path that is built into a program. The
    // user's own come first, since a sanitizer's must.
    let doors = Door::CUDA.map(|door| folder.join(door.file()).into_os_string());
    let join = |parts: Vec<OsString>| parts.join(":".as_ref());
    let earlier = |name| env::var_os(name).filter(|value| !value.is_empty());
    let link_order = OsString::from("verify_asan_link_order=0");
    Ok(vec![
        (SOCKET_VARIABLE, socket.into()),
        // The loaders differ in which of these they read.
        ("OCL_ICD_VENDORS", folder.join("").into()),
        ("OPENCL_VENDOR_PATH", folder.join("").into()),
        ("LD_PRELOAD", join(earlier("LD_PRELOAD").into_iter().chain(doors).collect())),
        (
            "LD_LIBRARY_PATH",
            join([folder.into()].into_iter().chain(earlier("LD_LIBRARY_PATH")).collect()),
        ),
        ("ASAN_OPTIONS", join([link_order].into_iter().chain(earlier("ASAN_OPTIONS")).collect())),
    ])
}

/// Other runs may be doing the same, so each file appears whole.
fn install(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let driver = [folder.join(Door::OpenCl.file()).as_os_str().as_bytes(), b"\n"].concat();
    for (name, bytes) in FILES.into_iter().chain([("coincide.icd", &driver[..])]) {
        if !fs::read(folder.join(name)).is_ok_and(|found| found == bytes) {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            file.persist(folder.join(name))?;
        }
    }
    ALIASES.into_iter().try_for_each(|(alias, door)| {
        match symlink(door.file(), folder.join(alias)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            other => other,
        }
    })
}
