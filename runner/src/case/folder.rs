//! Searches a folder for cases, and reports those that it leaves out.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use coincide_formats::InputError;
use coincide_formats::yaml::Document;
use serde::de::IgnoredAny;

const EXTENSIONS: [&str; 2] = ["yaml", "yml"];

/// What a folder holds, at any depth.
#[derive(Default)]
pub struct Contents {
    /// The files of the cases, in order.
    pub cases: Vec<PathBuf>,
    /// The files and folders that are or hold cases, and whose names exclude them: hidden ones,
    /// and copies such as `scan.yaml.orig`.
    pub excluded: Vec<PathBuf>,
}

/// Searches `root` and the folders that it links to, each of them once.
pub fn search(root: &Path) -> Result<Contents, InputError> {
    let (mut contents, mut visited) = (Contents::default(), HashSet::new());
    let mut pending = VecDeque::from([root.to_owned()]);
    while let Some(folder) = pending.pop_front() {
        let unreadable = |error| InputError::at(folder.display(), error);
        if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
            continue;
        }
        for path in entries(&folder).map_err(unreadable)? {
            if is_hidden(&path) {
                contents.excluded.extend(holds_a_case(&path).then_some(path));
            } else if !path.is_dir() {
                contents.add_file(path)?;
            } else if path.is_symlink() {
                // Links are searched last, so that a folder is found by its real name first.
                pending.push_back(path);
            } else {
                pending.push_front(path);
            }
        }
    }
    contents.cases.sort();
    contents.excluded.sort();
    Ok(contents)
}

impl Contents {
    fn add_file(&mut self, path: PathBuf) -> Result<(), InputError> {
        let is_yaml = path.extension().is_some_and(|extension| {
            EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        });
        match fs::metadata(&path) {
            // Without an extension it may be a folder of cases, as on a disk that is not mounted.
            Err(error) if is_yaml || path.extension().is_none() => {
                let what = if path.is_symlink() { "follow this link" } else { "read it" };
                let problem = format!("cannot {what} to look for cases: {error}");
                return Err(InputError::at(path.display(), problem));
            }
            Ok(metadata) if is_yaml && !metadata.is_file() => {
                return Err(InputError::at(path.display(), "it is not a regular file"));
            }
            _ if is_yaml => self.cases.extend((!holds_conditions(&path)).then_some(path)),
            _ => self.excluded.extend(holds_a_case(&path).then_some(path)),
        }
        Ok(())
    }
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.sort();
    Ok(paths)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Whether a file or a folder that is not to be run clearly is or holds a case. Most such folders
/// belong to other tools, so links inside one are not followed, and what cannot be read is no error.
fn holds_a_case(path: &Path) -> bool {
    if path.is_dir() {
        let is_linked_folder = |inner: &Path| inner.is_symlink() && inner.is_dir();
        let inside = entries(path).unwrap_or_default();
        return inside.iter().any(|inner| !is_linked_folder(inner) && holds_a_case(inner));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    EXTENSIONS.iter().any(|extension| name.contains(&format!(".{extension}"))) && is_a_case(path)
}

/// Whether a file has the keys that make it a case, whatever it is called.
pub fn is_a_case(path: &Path) -> bool {
    let keys = top_level_keys(path);
    keys.contains("format") && names_kernels(&keys)
}

/// Whether a file has the key `intervals` and none of a case's, so that it only serves a case.
fn holds_conditions(path: &Path) -> bool {
    let keys = top_level_keys(path);
    keys.contains("intervals") && !names_kernels(&keys)
}

fn names_kernels(keys: &HashSet<String>) -> bool {
    keys.contains("chain") || keys.contains("source")
}

/// The keys of a file. There are none unless `path` is a regular file that holds a YAML map.
fn top_level_keys(path: &Path) -> HashSet<String> {
    let document = path.is_file().then(|| Document::read(&path.to_string_lossy()).ok()).flatten();
    let map = document.and_then(|document| document.parse::<HashMap<String, IgnoredAny>>().ok());
    map.unwrap_or_default().into_keys().collect()
}
