//! Temporary files and folders, which are removed even when a signal ends the process.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::{TempDir, TempPath};

const PREFIX: &str = ".coincide-";

/// The temporary paths that may still exist. The lock is held while one is made or renamed, so
/// that none can appear after [`remove_all`].
static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn paths() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every temporary file and folder, and calls `exit` before another can be made.
pub fn remove_all(exit: impl FnOnce()) {
    let paths = paths();
    for path in paths.iter() {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    exit();
}

/// Runs `work` to its end before a signal can remove the temporary files that it uses.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _held = paths();
    work()
}

/// Removes the temporary files that a killed worker has left in `folder`.
pub fn remove_left_in(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Creates a hidden file in `folder`. Unlike `tempfile`'s own files, it has the usual permissions.
pub(crate) fn file_in(folder: &Path) -> io::Result<(File, TempPath)> {
    let mut paths = paths();
    let file =
        tempfile::Builder::new().prefix(PREFIX).make_in(folder, |path| File::create_new(path))?;
    paths.insert(file.path().to_owned());
    Ok(file.into_parts())
}

/// A folder that is removed, with its contents, when it is dropped or a signal ends the process.
pub struct TemporaryFolder(TempDir);

impl TemporaryFolder {
    /// A private folder in the system's place for temporary files.
    pub fn new() -> io::Result<Self> {
        Self::new_in(&tempfile::env::temp_dir())
    }

    /// A private, hidden folder in `parent`.
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let mut paths = paths();
        let private = fs::Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        paths.insert(folder.path().to_owned());
        Ok(Self(folder))
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }
}
