//! From the names on a command line to the files of cases.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::de::IgnoredAny;

use crate::Stop;
use crate::bench::workloads;
use crate::files::source::Source;
use crate::files::yaml::Document;

const CASE_FILE: &str = "case.yaml";
const MAX_FILE_BYTES: usize = 4 << 30;

/// Where a case's files are.
#[derive(Debug, Clone)]
pub struct Location {
    /// A built-in name, or the path as the user gave it.
    pub name: String,
    /// The YAML file; for a built-in case, relative to the embedded folder. The `runtime` suite
    /// has none.
    pub file: PathBuf,
    pub is_builtin: bool,
    /// Whether the user named this very case, and not a folder that holds it.
    pub is_named: bool,
}

impl Location {
    /// The path of a file that lies beside the YAML file.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.file.with_file_name("").join(name)
    }

    /// `expected.npz` for `case.yaml`, and `NAME.expected.npz` for `NAME.yaml`. Any other
    /// extension is kept, so that no two cases share a file.
    pub fn expected_file(&self) -> PathBuf {
        if self.file.ends_with(CASE_FILE) {
            self.beside("expected.npz")
        } else if self.file.extension().is_some_and(|extension| extension == "yaml") {
            self.file.with_extension("expected.npz")
        } else {
            self.file.with_added_extension("expected.npz")
        }
    }

    pub fn read(&self, file: &Path) -> io::Result<Cow<'static, [u8]>> {
        if !self.is_builtin {
            return crate::files::read(file, MAX_FILE_BYTES).map(Cow::Owned);
        }
        embedded(file).map(Cow::Borrowed)
    }

    pub fn open(&self, file: &Path) -> io::Result<Source> {
        if self.is_builtin {
            Ok(Source::embedded(self.show(file), embedded(file)?))
        } else {
            Source::open(file)
        }
    }

    /// What messages call `file`.
    pub fn show(&self, file: &Path) -> String {
        let folder = if self.is_builtin { "golden/" } else { "" };
        format!("{folder}{}", file.display())
    }

    pub fn on_disk(file: PathBuf) -> Self {
        Self { name: file.display().to_string(), file, is_builtin: false, is_named: false }
    }
}

fn embedded(file: &Path) -> io::Result<&'static [u8]> {
    let found = coincide_golden::FILES.iter().find(|(name, _)| Path::new(name) == file);
    found
        .map(|&(_, contents)| contents)
        .or_else(|| workloads::text(file))
        .ok_or(io::ErrorKind::NotFound.into())
}

/// The cases that `names` pick, each once; with no names, every built-in case.
pub fn locate(names: &[String]) -> Result<Vec<Location>, Stop> {
    if names.is_empty() {
        return Ok(builtin().collect());
    }
    let mut cases = indexmap::IndexMap::<_, Location>::new();
    for name in names {
        for case in locate_one(name)? {
            let is_named = Path::new(&case.name) == Path::new(name);
            cases.entry(case.name.clone()).or_insert(case).is_named |= is_named;
        }
    }
    Ok(cases.into_values().collect())
}

fn builtin() -> impl Iterator<Item = Location> {
    let probes = crate::runtime::names().map(|name| (name, PathBuf::new()));
    let goldens = coincide_golden::FILES.iter().filter_map(|(file, _)| {
        Some((file.strip_suffix(CASE_FILE)?.strip_suffix('/')?.to_owned(), file.into()))
    });
    // The probes come first: where they fail, they say best why the chains do.
    let all = probes.chain(goldens);
    all.map(|(name, file)| Location { name, file, is_builtin: true, is_named: false })
}

fn locate_one(name: &str) -> Result<Vec<Location>, Stop> {
    let path = Path::new(name);
    let is_picked = |case: &Location| !name.is_empty() && Path::new(&case.name).starts_with(path);
    let cases: Vec<Location> = builtin().filter(is_picked).collect();
    if !cases.is_empty() {
        return Ok(cases);
    }
    if let Some(workload) = workloads::all().find(|workload| Path::new(&workload.name) == path) {
        return Ok(vec![workload]);
    }
    if path.is_dir() {
        return locate_folder(path);
    }
    if path.exists() {
        return Ok(vec![Location::on_disk(path.into())]);
    }
    let known: Vec<String> = builtin().chain(workloads::all()).map(|case| case.name).collect();
    let folders = known.iter().filter_map(|name| name.split('/').next());
    let help =
        match coincide_core::closest_name(name, known.iter().map(String::as_str).chain(folders)) {
            Some(closest) => format!("did you mean `{closest}`?"),
            None => "`coincide check --list` shows the built-in ones".to_owned(),
        };
    Err(Stop::at(name, format!("no such case, file or folder; {help}")))
}

/// The cases below `folder`, of which there must be some.
pub fn locate_folder(folder: &Path) -> Result<Vec<Location>, Stop> {
    let mut cases = Vec::new();
    add_folder(folder, &mut cases)?;
    if cases.is_empty() {
        return Err(Stop::at(folder.display(), "this folder holds no .yaml file"));
    }
    Ok(cases)
}

/// Adds the YAML files below `folder`. Links to folders are not followed, since they can loop.
fn add_folder(folder: &Path, cases: &mut Vec<Location>) -> Result<(), Stop> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| Stop::at(folder.display(), error))?;
    let visible =
        entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> = visible.map(fs::DirEntry::path).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() && !path.is_symlink() {
            add_folder(&path, cases)?;
        } else if path
            .extension()
            .is_some_and(|extension| extension == "yaml" || extension == "yml")
        {
            if !path.is_file() {
                return Err(Stop::at(path.display(), "it is not a regular file"));
            }
            if !holds_conditions(&path) {
                cases.push(Location::on_disk(path));
            }
        }
    }
    Ok(())
}

/// Whether a file has the key `intervals` and none of a case's, so that it only serves a case.
fn holds_conditions(path: &Path) -> bool {
    let keys = Document::read(&path.to_string_lossy()).and_then(|document| document.parse());
    keys.is_ok_and(|keys: HashMap<String, IgnoredAny>| {
        keys.contains_key("intervals")
            && !keys.contains_key("chain")
            && !keys.contains_key("source")
    })
}
