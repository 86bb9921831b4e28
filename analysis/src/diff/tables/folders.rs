//! Lists two folders, and pairs their files.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use coincide_formats::InputError;
use coincide_formats::source::EXTENSIONS;
use walkdir::WalkDir;

use super::error::{DiffError, or_exclude};
use super::options::Criteria;

/// All that is in or below a folder, as paths relative to it. Links are followed.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    /// An empty folder has no file to stand for it.
    pub empty_folders: Vec<PathBuf>,
    pub excluded: Vec<PathBuf>,
}

pub fn list(folder: &Path, criteria: &Criteria<'_>) -> Result<Listing, DiffError> {
    let mut found = Listing::default();
    let mut walk =
        WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let path = match &entry {
            Ok(entry) => entry.path(),
            Err(error) => error.path().unwrap_or(folder),
        };
        let inside = path.strip_prefix(folder).unwrap_or(path).to_owned();
        let name = inside.display().to_string();
        let refuse = |problem: &str| or_exclude(InputError::at(path.display(), problem), &name);
        match &entry {
            _ if criteria.excludes(&name) => {
                if entry.is_ok_and(|entry| entry.file_type().is_dir()) {
                    walk.skip_current_dir();
                }
                found.excluded.push(inside);
            }
            Ok(entry) if entry.file_type().is_file() => found.files.push(inside),
            Ok(entry) if entry.file_type().is_dir() => {
                if path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
                    found.empty_folders.push(inside);
                }
            }
            Ok(_) => return Err(refuse("it is neither a file nor a folder")),
            Err(error) => {
                let problem = error.io_error().map(ToString::to_string);
                return Err(refuse(problem.as_deref().unwrap_or("it links to a folder above it")));
            }
        }
    }
    Ok(found)
}

/// The path without its extension, if that is the usual one of a format of tables.
pub fn table_name(path: &Path) -> Option<&OsStr> {
    let bytes = path.as_os_str().as_bytes();
    let lower = bytes.to_ascii_lowercase();
    let stem = |extension: &&str| lower.strip_suffix(extension.as_bytes())?.strip_suffix(b".");
    EXTENSIONS.iter().find_map(stem).map(|stem| OsStr::from_bytes(&bytes[..stem.len()]))
}

/// Pairs the files, and names each pair. A table is paired with the table of the same name in any
/// format, unless a folder has it in several formats. Other files are paired by their whole path.
pub fn pair(paths: [&[PathBuf]; 2]) -> Vec<(&OsStr, [Option<&Path>; 2])> {
    let mut groups = BTreeMap::<_, [Vec<&Path>; 2]>::new();
    for (side, paths) in paths.into_iter().enumerate() {
        for path in paths {
            let table = table_name(path);
            let key = (table.unwrap_or(path.as_os_str()), table.is_some());
            groups.entry(key).or_default()[side].push(path);
        }
    }
    let mut pairs = BTreeMap::<_, [Option<&Path>; 2]>::new();
    for ((name, is_table), group) in groups {
        let is_ambiguous = group.iter().any(|paths| paths.len() > 1);
        for (side, paths) in group.into_iter().enumerate() {
            for path in paths {
                let whole = is_ambiguous.then_some(path.as_os_str());
                pairs.entry((name, is_table, whole)).or_default()[side] = Some(path);
            }
        }
    }
    pairs.into_iter().map(|((name, _, whole), pair)| (whole.unwrap_or(name), pair)).collect()
}
