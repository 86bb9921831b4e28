//! Finds and runs the compilers that are separate programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use coincide_core::backend::DeviceError;

use crate::wheels;

/// The program that the environment's `variable` names, or else the first of `names` on the path.
pub fn find(variable: &str, names: &[&str]) -> Option<PathBuf> {
    match env::var_os(variable).filter(|name| !name.is_empty()) {
        Some(name) => which::which(name).ok(),
        None => names.iter().find_map(|name| which::which(name).ok()),
    }
}

/// Likewise for nvcc, which may also lie in the toolkit's usual place, or have come with coincide's wheel.
pub fn find_nvcc() -> Option<PathBuf> {
    // nvcc looks for its parts beside the path that it was started by.
    fs::canonicalize(find(
        "COINCIDE_NVCC",
        &["nvcc", "/usr/local/cuda/bin/nvcc", &from_wheel("nvcc")],
    )?)
    .ok()
}

/// Likewise for another program of the toolkit, which may also lie beside nvcc.
pub fn find_in_toolkit(variable: &str, name: &str) -> Option<PathBuf> {
    let beside = find_nvcc().map(|nvcc| nvcc.with_file_name(name)).unwrap_or_default();
    find(
        variable,
        &[
            name,
            &beside.to_string_lossy(),
            &format!("/usr/local/cuda/bin/{name}"),
            &from_wheel(name),
        ],
    )
}

fn from_wheel(name: &str) -> String {
    wheels::toolkit().map(|toolkit| format!("{}/bin/{name}", toolkit.display())).unwrap_or_default()
}

/// Tells one installation of a file from another, faster than asking it for its version.
pub fn stamp(file: &Path) -> String {
    let found = fs::metadata(file).ok().map(|found| (found.len(), found.modified().ok()));
    format!("{} {found:?}", file.display())
}

/// What the preprocessor makes of `text`, as a file called `name`. That covers every header that
/// the compiler reads, its own and the system's too. `None` if it fails, as compiling then will.
pub fn preprocessed(program: &Path, flags: &[String], name: &str, text: &str) -> Option<String> {
    let is_phase = |flag: &str| matches!(flag, "-S" | "--ptx" | "-ptx");
    let flags = flags.iter().map(String::as_str).filter(|flag| !is_phase(flag)).chain(["-E"]);
    let folder = tempfile::tempdir().ok()?;
    let (output, _) = run_in(folder.path(), program, &Vec::from_iter(flags), name, text).ok()?;
    // The folder is in the line markers, and is another one each time.
    Some(output.replace(&*folder.path().to_string_lossy(), ""))
}

/// Compiles `text`, as a file called `name`, to PTX.
pub fn run(
    program: &Path,
    flags: &[impl AsRef<OsStr>],
    name: &str,
    text: &str,
) -> Result<String, DeviceError> {
    Ok(run_with_log(program, flags, name, text)?.0)
}

/// Likewise, and gives the compiler's warnings too.
pub fn run_with_log(
    program: &Path,
    flags: &[impl AsRef<OsStr>],
    name: &str,
    text: &str,
) -> Result<(String, String), DeviceError> {
    let folder = tempfile::tempdir().map_err(|error| cannot_run(program, &error))?;
    run_in(folder.path(), program, flags, name, text)
}

fn cannot_run(program: &Path, error: &io::Error) -> DeviceError {
    DeviceError::Driver(format!("cannot run {}: {error}", program.display()))
}

fn run_in(
    folder: &Path,
    program: &Path,
    flags: &[impl AsRef<OsStr>],
    name: &str,
    text: &str,
) -> Result<(String, String), DeviceError> {
    let failed = |error| cannot_run(program, &error);
    let (unit, ptx) = (folder.join(name), folder.join("unit.ptx"));
    fs::write(&unit, text).map_err(failed)?;
    let mut command = Command::new(program);
    command.args(flags).arg("-o").arg(&ptx).arg(&unit).stdin(Stdio::null());
    // nvcc's own temporary files then go with the folder, even if it is killed.
    command.env("TMPDIR", folder);
    let output = command.output().map_err(failed)?;
    match fs::read(&ptx) {
        Ok(ptx) if output.status.success() => {
            Ok([ptx, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into()).into())
        }
        _ => {
            let log = [output.stdout, output.stderr].concat();
            Err(DeviceError::Compile(match String::from_utf8_lossy(&log).trim() {
                "" => format!("{} wrote no PTX ({})", program.display(), output.status),
                log => log.to_owned(),
            }))
        }
    }
}
