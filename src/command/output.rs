//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::Stop;

/// A file being written under a temporary name. Dropped before its commit, it leaves no trace.
pub struct Output {
    /// As the user wrote it.
    path: PathBuf,
    file: File,
    /// The temporary name and the final one; `None` for a pipe or a device, which is not replaced.
    rename: Option<(TempPath, PathBuf)>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self, Stop> {
        Self::try_create(path).map_err(|error| cannot_write(path, &error))
    }

    /// Refuses a bad path before a long run, without leaving a file for an interrupt to orphan.
    pub fn probe(path: &Path) -> Result<(), Stop> {
        if is_stream(path) { Ok(()) } else { Self::create(path).map(drop) }
    }

    fn try_create(path: &Path) -> io::Result<Self> {
        if is_stream(path) || path.is_dir() {
            let file = File::options().append(true).open(path)?;
            return Ok(Self { path: path.to_owned(), file, rename: None });
        }
        if path.as_os_str().as_encoded_bytes().last().is_none_or(|&last| last == b'/') {
            return Err(io::Error::other("it must name a file, not a folder"));
        }
        // A link keeps pointing at the file that is replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(Path::new("."));
        // Unlike `tempfile`'s own, a file created this way has the usual permissions.
        let temporary = tempfile::Builder::new()
            .prefix(".coincide-")
            .make_in(folder, |path| File::create_new(path))?;
        let (file, temporary) = temporary.into_parts();
        if let Ok(existing) = fs::metadata(path) {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { path: path.to_owned(), file, rename: Some((temporary, target)) })
    }

    /// Writes the contents.
    pub fn fill(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self, Stop> {
        let mut buffered = BufWriter::with_capacity(1 << 16, &self.file);
        let written = write(&mut buffered).and_then(|()| buffered.flush());
        drop(buffered);
        written.map_err(|error| cannot_write(&self.path, &error))?;
        Ok(self)
    }

    /// Gives files that are all written their final names.
    pub fn commit_all(outputs: Vec<Self>) -> Result<(), Stop> {
        for Self { path, rename, .. } in outputs {
            if let Some((temporary, target)) = rename {
                temporary.persist(target).map_err(|failure| cannot_write(&path, &failure.error))?;
            }
        }
        Ok(())
    }
}

/// Whether `path` is a pipe or a device, or stands for an open file, as `/dev/stdout` does.
fn is_stream(path: &Path) -> bool {
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name));
    is_descriptor || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Stop {
    Stop::at(path.display(), format!("cannot write it: {error}"))
}
