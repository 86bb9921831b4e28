//! Where the files of a case are: on disk, or embedded in the program.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use coincide_formats::source::Source;
use coincide_formats::yaml::Document;
use coincide_formats::{InputError, text};

use super::embedded;

/// The name of the YAML file of a case that has a folder to itself.
pub const CASE_FILE: &str = "case.yaml";
const MAX_FILE_BYTES: usize = 4 << 30;

/// Where a case's files are.
#[derive(Debug, Clone)]
pub struct CaseLocation {
    /// A built-in name, or the path as the user gave it.
    pub name: String,
    /// The YAML file. For a built-in case, the path is relative to the embedded folder. It is empty
    /// for the `runtime` suite, which has no files.
    pub file: PathBuf,
    /// Whether the files are embedded in the program.
    pub is_builtin: bool,
    /// Whether the user named this very case, and not a folder that holds it.
    pub is_named: bool,
}

impl CaseLocation {
    /// The location of the case whose YAML file is `file`.
    pub fn on_disk(file: PathBuf) -> Self {
        Self { name: file.display().to_string(), file, is_builtin: false, is_named: false }
    }

    /// The path of a file that lies beside the YAML file.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.file.with_file_name("").join(name)
    }

    /// The file of a chain's expected products: `expected.npz` for `case.yaml`, and
    /// `NAME.expected.npz` for `NAME.yaml`. Any other extension is kept, so that `a.yaml` and `a.yml`
    /// do not share a file.
    pub(crate) fn expected_file(&self) -> PathBuf {
        if self.file.ends_with(CASE_FILE) {
            self.beside("expected.npz")
        } else if self.file.extension().is_some_and(|extension| extension == "yaml") {
            self.file.with_extension("expected.npz")
        } else {
            self.file.with_added_extension("expected.npz")
        }
    }

    /// The file of a chain's hashes, which is named like [`Self::expected_file`]. It holds YAML, but
    /// ends in `.hashes` so that neither a folder search nor `*.yaml` takes it for a case.
    pub(crate) fn hashes_file(&self) -> PathBuf {
        self.expected_file().with_extension("hashes")
    }

    /// The contents of one of the case's files.
    pub(crate) fn read(&self, file: &Path) -> io::Result<Cow<'static, [u8]>> {
        if self.is_builtin {
            embedded::read(file).map(Cow::Borrowed)
        } else {
            coincide_formats::read(file, MAX_FILE_BYTES).map(Cow::Owned)
        }
    }

    /// Reads one of the case's YAML files.
    pub(crate) fn document(&self, file: &Path) -> Result<Document, InputError> {
        let path = self.show(file);
        let bytes = self.read(file).map_err(|error| InputError::at(&path, error))?;
        Ok(Document { text: text::decode(&bytes, &path)?.into_owned(), path })
    }

    /// Whether `file` is there, even if it cannot be read.
    pub(crate) fn has(&self, file: &Path) -> bool {
        if self.is_builtin { embedded::read(file).is_ok() } else { file.exists() }
    }

    /// Opens one of the case's files of events.
    pub(crate) fn open(&self, file: &Path) -> io::Result<Source> {
        if self.is_builtin {
            Ok(Source::embedded(self.show(file), embedded::read(file)?))
        } else {
            Source::open(file)
        }
    }

    /// The name by which messages refer to `file`.
    pub fn show(&self, file: &Path) -> String {
        let folder = if self.is_builtin { "golden/" } else { "" };
        format!("{folder}{}", file.display())
    }
}
