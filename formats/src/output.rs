//! Writes files so that each appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::InputError;
use crate::temporary;

/// A file that is written under a temporary name. If it is dropped before [`Self::commit_all`], it leaves
/// no trace.
pub struct Output {
    /// The final path, as the user wrote it.
    path: PathBuf,
    /// `None` for a stream, which is written directly.
    temporary: Option<TempPath>,
}

impl Output {
    /// Writes a whole file by calling `contents`.
    pub fn write(
        path: &Path,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Self, InputError> {
        let (output, mut out) = Self::start(path)?;
        contents(&mut out)
            .and_then(|()| out.flush())
            .map_err(|error| cannot_write(path, &error))?;
        Ok(output)
    }

    /// Opens a file that is written in pieces. Flush the writer before the commit.
    pub fn start(path: &Path) -> Result<(Self, impl Write + Send + use<>), InputError> {
        let (file, temporary) = open(path).map_err(|error| cannot_write(path, &error))?;
        Ok((Self { path: path.to_owned(), temporary }, BufWriter::with_capacity(1 << 16, file)))
    }

    /// Refuses a bad path before a long run rather than after it.
    pub fn probe(path: &Path) -> Result<(), InputError> {
        if is_stream(path) { Ok(()) } else { Self::write(path, |_| Ok(())).map(drop) }
    }

    /// Gives `outputs`, which must be completely written, their final names.
    pub fn commit_all(outputs: Vec<Self>) -> Result<(), InputError> {
        temporary::uninterrupted(|| {
            for Self { path, temporary } in outputs {
                if let Some(temporary) = temporary {
                    temporary
                        .persist(resolve(&path))
                        .map_err(|failure| cannot_write(&path, &failure.error))?;
                }
            }
            Ok(())
        })
    }
}

fn open(path: &Path) -> io::Result<(Box<dyn Write + Send>, Option<TempPath>)> {
    if path == "-" {
        return Ok((Box::new(io::stdout()), None));
    }
    if is_stream(path) {
        return Ok((Box::new(File::options().append(true).open(path)?), None));
    }
    if path.is_dir() || path.as_os_str().as_encoded_bytes().last().is_none_or(|&last| last == b'/')
    {
        return Err(io::Error::other("it must name a file, not a folder"));
    }
    let target = resolve(path);
    let folder = target.parent().unwrap_or(Path::new("."));
    let (file, temporary) = temporary::file_in(folder)?;
    if let Ok(existing) = fs::metadata(path) {
        file.set_permissions(existing.permissions())?;
    }
    Ok((Box::new(file), Some(temporary)))
}

/// Whether `path` is a pipe or a device, or stands for an open file, as `/dev/stdout` does.
pub fn is_stream(path: &Path) -> bool {
    ["-", "/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().any(|name| path == *name)
        || path.starts_with("/dev/fd")
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether writing to `path` would replace a file that has something in it.
pub fn holds_data(path: &Path) -> bool {
    !is_stream(path) && fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0)
}

/// The file that writing to `path` replaces, through any links. It need not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    let in_its_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
    };
    fs::canonicalize(path).ok().or_else(in_its_folder).unwrap_or_else(|| path.to_owned())
}

/// Refuses the value `folder` of `option` if it exists and is not a folder.
pub fn require_folder(folder: &Path, option: &str) -> Result<(), InputError> {
    if folder.exists() && !folder.is_dir() {
        return Err(InputError::at(
            folder.display(),
            format!("{option} must be a folder, and this is a file"),
        ));
    }
    Ok(())
}

/// Creates `folder` and any parents that it lacks.
pub fn create_folder(folder: &Path) -> Result<(), InputError> {
    fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))
}

/// Folders for files that may never be written. When this is dropped, the folders that it created are
/// removed again if they are empty.
pub struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    /// Creates those of `folders` that do not exist yet.
    pub fn create<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Result<Self, InputError> {
        let mut made = Self(Vec::new());
        for folder in folders {
            made.0.splice(
                ..0,
                folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned),
            );
            create_folder(folder)?;
        }
        Ok(made)
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        self.0.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

/// Refuses to write `output` if it is the same file as `other`. The message calls that file `what`.
pub fn keep_apart(output: &Path, other: &Path, what: &str) -> Result<(), InputError> {
    if !is_stream(output) && resolve(output) == resolve(other) {
        return Err(InputError::at(
            output.display(),
            format!("it is {what}, and would be replaced"),
        ));
    }
    Ok(())
}

/// The error for a failure to write `path`.
pub fn cannot_write(path: &Path, error: &io::Error) -> InputError {
    InputError::at(path.display(), format!("cannot write it: {error}"))
}

/// Whether `file` stands for standard output.
pub fn is_stdout(file: &Path) -> bool {
    file == "-" || file == "/dev/stdout"
}
