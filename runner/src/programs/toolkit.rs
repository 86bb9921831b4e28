//! Lets a program's build use the nvcc that `pip` has installed with coincide.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use coincide_compilers::wheels;
use coincide_core::backend::ProgramCache;

use crate::Stop;

pub(super) fn cache_folder() -> Result<PathBuf, Stop> {
    let missing = || {
        Stop::Unavailable(
            "there is no cache folder for coincide's libraries; set COINCIDE_CACHE_DIR".into(),
        )
    };
    ProgramCache::folder().ok_or_else(missing)
}

/// The folder with the nvcc that came with this installation of coincide, if one did.
pub fn own_toolkit() -> Result<Option<PathBuf>, Stop> {
    let cache = cache_folder()?;
    wheels::programs(&cache).map_err(|error| {
        let cache = cache.display();
        Stop::Unavailable(format!("cannot link NVIDIA's tools into {cache}: {error}; set COINCIDE_CACHE_DIR to another folder"))
    })
}

/// `PATH` with that folder at its end, so that any other nvcc comes first.
pub(super) fn path_with_toolkit() -> Result<Option<(&'static str, OsString)>, Stop> {
    let add =
        |(path, folder): (OsString, PathBuf)| ("PATH", [path, folder.into()].join(":".as_ref()));
    Ok(env::var_os("PATH").zip(own_toolkit()?).map(add))
}
