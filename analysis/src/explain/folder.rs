//! Writes the folder of a stand-alone case, so that it appears whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use coincide_formats::output::cannot_write;
use coincide_formats::temporary::{TemporaryFolder, uninterrupted};
use coincide_runner::case::{Case, CaseLocation};
use coincide_runner::{Registry, Stop};

/// The path that the folder will have.
pub struct CaseFolder(PathBuf);

/// The folder while it is being written, under a temporary name.
pub struct StagedFolder {
    path: PathBuf,
    /// The case is written to a subfolder of this one, so that it gets the usual permissions.
    temporary: TemporaryFolder,
}

impl CaseFolder {
    /// Uses `given`, which must be new or empty. Without it, picks a free name that suits the case.
    pub fn new(given: Option<PathBuf>, case: &CaseLocation) -> Result<Self, Stop> {
        let path = given.unwrap_or_else(|| {
            let own = case.file.with_extension("");
            let named = [&own, own.parent().unwrap_or(&own)]
                .into_iter()
                .filter_map(Path::file_name)
                .find(|name| *name != "case");
            let stem = format!("{}-explained", named.unwrap_or("case".as_ref()).display());
            let mut names =
                [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
            names.find(|name| fs::symlink_metadata(name).is_err()).unwrap_or_default().into()
        });
        let path: PathBuf = path.components().collect();
        let is_empty = fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
        let is_taken = fs::symlink_metadata(&path).is_ok() && !is_empty;
        if is_taken || path.file_name().is_none() {
            return Err(Stop::at(
                path.display(),
                "it must be a new folder, or an empty one by its name",
            ));
        }
        let path = if is_empty && path.is_symlink() {
            fs::canonicalize(&path).unwrap_or(path)
        } else {
            path
        };
        // A bad path is refused before the work, and a driver that crashes leaves nothing behind.
        Self(path.clone()).stage().map(|_| Self(path))
    }

    pub fn stage(self) -> Result<StagedFolder, Stop> {
        let Self(path) = self;
        let mut above = path.ancestors().skip(1).map(|folder| Path::new(".").join(folder));
        let nearest = above.find(|folder| folder.exists()).unwrap_or_default();
        let temporary = TemporaryFolder::new_in(&nearest);
        Ok(StagedFolder {
            temporary: temporary.map_err(|error| cannot_write(&path, &error))?,
            path,
        })
    }
}

impl StagedFolder {
    fn staged(&self) -> PathBuf {
        self.temporary.path().join("case")
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: &[u8]) -> Result<(), Stop> {
        let file = self.staged().join(&name);
        let written = uninterrupted(|| {
            fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(&file, contents))
        });
        Ok(written.map_err(|error| cannot_write(&self.path.join(name), &error))?)
    }

    /// The case that has been written.
    pub fn load(&self, registry: &Registry) -> Result<Case, Stop> {
        Ok(Case::load(registry, CaseLocation::on_disk(self.staged().join("case.yaml")))?)
    }

    pub fn commit(self) -> Result<PathBuf, Stop> {
        let above = Path::new(".").join(self.path.parent().unwrap_or(Path::new("")));
        let moved = uninterrupted(|| {
            fs::create_dir_all(above).and_then(|()| fs::rename(self.staged(), &self.path))
        });
        moved.map_err(|error| cannot_write(&self.path, &error))?;
        Ok(self.path)
    }
}
