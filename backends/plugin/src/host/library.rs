//! Loads a shared library as a [`Plugin`], or explains why the file is not one.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use coincide_core::backend::Unavailable;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::plugin::{Plugin, one_at_a_time};
use super::refusal;
use crate::abi::CoincidePlugin;

const ENTRY: &str = "coincide_plugin_entry";

/// Why a file cannot be loaded as a plug-in. A `cause` is the system loader's own message.
#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error("there is no such file")]
    NotFound,
    #[error("cannot read it: {0}")]
    Unreadable(io::Error),
    #[error("it is not a file; name the shared library itself")]
    NotAFile,
    #[error("it is cut short: it has {len} of its {expected} bytes")]
    Truncated { len: u64, expected: u64 },
    #[error("it cannot be loaded: {cause}")]
    LoaderFailed { cause: String },
    #[error("it is not a shared library ({cause})")]
    NotALibrary { cause: String },
    #[error("it is no plug-in: it does not export `{ENTRY}`, as coincide_plugin.h declares it")]
    NoEntry,
}

/// The plug-in at `path`, which is loaded and asked for its devices only once.
pub fn load(path: &Path) -> Result<Plugin, Unavailable> {
    static LOADED: Mutex<BTreeMap<PathBuf, Plugin>> = Mutex::new(BTreeMap::new());
    if path.as_os_str().is_empty() {
        return Err(refusal("plugin", "the path is missing; write `plugin:PATH[:DEVICE]`"));
    }
    let refuse = |problem| refusal(path.display(), problem);
    // `dlopen` would search the system's folders for a name without a slash.
    let file = fs::canonicalize(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => refuse(LoadError::NotFound),
        _ => refuse(LoadError::Unreadable(error)),
    })?;
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(plugin) = loaded.get(&file) {
        return Ok(plugin.clone());
    }
    let table = call_entry(&file).map_err(refuse)?;
    // SAFETY: a plug-in is trusted to keep the interface's rules, and is never unloaded.
    let plugin = unsafe { Plugin::new(&path.display().to_string(), table) }?;
    loaded.insert(file, plugin.clone());
    Ok(plugin)
}

/// Loads the library, and returns what its entry function returns.
fn call_entry(file: &Path) -> Result<*const CoincidePlugin, LoadError> {
    if !file.is_file() {
        return Err(LoadError::NotAFile);
    }
    let (start, len) = start_of(file).map_err(LoadError::Unreadable)?;
    // The loader maps what is missing too, and the process would die of touching it.
    if let Some(expected) = elf_length(&start).filter(|expected| *expected > len) {
        return Err(LoadError::Truncated { len, expected });
    }
    let _alone = one_at_a_time();
    // SAFETY: loading runs the library's initialisers, and a plug-in is trusted native code.
    // With `RTLD_NOW`, a missing symbol is an error here, and no crash at its first use.
    let library = unsafe { Library::open(Some(file), RTLD_NOW | RTLD_LOCAL) };
    let library = library.map_err(|error| {
        let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        let cause = cause.strip_prefix(&format!("{}: ", file.display())).unwrap_or(&cause);
        match start.starts_with(b"\x7fELF") {
            true => LoadError::LoaderFailed { cause: cause.into() },
            false => LoadError::NotALibrary { cause: cause.into() },
        }
    })?;
    // Its threads and exit handlers may outlive any use that we know of.
    let library = ManuallyDrop::new(library);
    // SAFETY: the header gives the symbol this type.
    let entry = unsafe { library.get::<Option<unsafe extern "C" fn() -> _>>(ENTRY) };
    let entry = entry.ok().and_then(|symbol| *symbol).ok_or(LoadError::NoEntry)?;
    // SAFETY: the function takes nothing, and is trusted.
    Ok(unsafe { entry() })
}

/// As much of a file as an ELF header takes, and its length.
fn start_of(file: &Path) -> io::Result<(Vec<u8>, u64)> {
    let (file, mut start) = (File::open(file)?, Vec::new());
    let len = file.metadata()?.len();
    file.take(64).read_to_end(&mut start)?;
    Ok((start, len))
}

/// Where the section headers end, if `header` is that of a little-endian ELF file of 64 bits.
fn elf_length(header: &[u8]) -> Option<u64> {
    header.starts_with(b"\x7fELF\x02\x01").then_some(())?;
    let field = |at: usize, len: usize| {
        let bytes = header.get(at..at + len)?.iter();
        Some(bytes.rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    };
    let (e_shoff, e_shentsize, e_shnum) = (field(40, 8)?, field(58, 2)?, field(60, 2)?);
    Some(e_shoff.saturating_add(e_shentsize * e_shnum))
}
