//! From the names on a command line to the files of cases.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::folder;
use crate::Stop;
use crate::bench::workloads;
use coincide_formats::source::Source;
use coincide_formats::text::printable;

const CASE_FILE: &str = "case.yaml";
/// Marks a name as a built-in one, where a local folder has that name too.
const BUILTIN_PREFIX: &str = "builtin:";
const MAX_FILE_BYTES: usize = 4 << 30;

/// Where a case's files are.
#[derive(Debug, Clone)]
pub struct CaseLocation {
    /// A built-in name, or the path as the user gave it.
    pub name: String,
    /// The YAML file; for a built-in case, relative to the embedded folder. The `runtime` suite
    /// has none.
    pub file: PathBuf,
    pub is_builtin: bool,
    /// Whether the user named this very case, and not a folder that holds it.
    pub is_named: bool,
}

impl CaseLocation {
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
            return coincide_formats::read(file, MAX_FILE_BYTES).map(Cow::Owned);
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
pub fn locate(names: &[String]) -> Result<Vec<CaseLocation>, Stop> {
    if names.is_empty() {
        return Ok(builtin().collect());
    }
    let mut cases = indexmap::IndexMap::<_, CaseLocation>::new();
    for name in names {
        let path = Path::new(name.strip_prefix(BUILTIN_PREFIX).unwrap_or(name));
        for case in locate_one(name)? {
            let is_named = Path::new(&case.name) == path;
            cases.entry(case.name.clone()).or_insert(case).is_named |= is_named;
        }
    }
    Ok(cases.into_values().collect())
}

fn builtin() -> impl Iterator<Item = CaseLocation> {
    let probes = crate::runtime::names().map(|name| (name, PathBuf::new()));
    let goldens = coincide_golden::FILES.iter().filter_map(|(file, _)| {
        Some((file.strip_suffix(CASE_FILE)?.strip_suffix('/')?.to_owned(), file.into()))
    });
    // The probes come first: where they fail, they say best why the chains do.
    let all = probes.chain(goldens);
    all.map(|(name, file)| CaseLocation { name, file, is_builtin: true, is_named: false })
}

/// The built-in cases that `name` or its leading folders pick, or else the workload of that name.
fn builtin_named(name: &str) -> Vec<CaseLocation> {
    let path = Path::new(name);
    let is_picked =
        |case: &CaseLocation| !name.is_empty() && Path::new(&case.name).starts_with(path);
    let cases: Vec<CaseLocation> = builtin().filter(is_picked).collect();
    if cases.is_empty() {
        return workloads::all().filter(|workload| Path::new(&workload.name) == path).collect();
    }
    cases
}

/// Refuses a built-in name that is also the path of the user's own cases.
fn require_unambiguous(name: &str) -> Result<(), Stop> {
    let path = Path::new(name);
    let is_local_too = match path.is_dir() {
        true => !folder::search(path).is_ok_and(|contents| contents.cases.is_empty()),
        false => folder::is_a_case(path),
    };
    if !is_local_too {
        return Ok(());
    }
    let problem = format!(
        "this is both a built-in name and a path with cases; write `./{name}` or `{BUILTIN_PREFIX}{name}`"
    );
    Err(Stop::at(name, problem))
}

/// The cases that `name` picks for a benchmark. A chain's name stands for its workloads.
pub fn locate_for_timing(name: &str) -> Result<Vec<CaseLocation>, Stop> {
    let marked = name.strip_prefix(BUILTIN_PREFIX);
    let chain = Some(Path::new(marked.unwrap_or(name)));
    let picked =
        Vec::from_iter(workloads::all().filter(|one| Path::new(&one.name).parent() == chain));
    match marked {
        _ if picked.is_empty() => locate(&[name.to_owned()]),
        Some(_) => Ok(picked),
        None => require_unambiguous(name).map(|()| picked),
    }
}

fn locate_one(name: &str) -> Result<Vec<CaseLocation>, Stop> {
    let (path, marked) = (Path::new(name), name.strip_prefix(BUILTIN_PREFIX));
    let cases = builtin_named(marked.unwrap_or(name));
    if !cases.is_empty() {
        return marked.map_or_else(|| require_unambiguous(name), |_| Ok(())).map(|()| cases);
    }
    if path.is_dir() {
        return locate_folder(path);
    }
    if path.exists() {
        return Ok(vec![CaseLocation::on_disk(path.into())]);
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

/// The cases below `path`, of which there must be some. Those that their names exclude are listed on
/// standard error.
pub fn locate_folder(path: &Path) -> Result<Vec<CaseLocation>, Stop> {
    let folder::Contents { cases, excluded } = folder::search(path)?;
    for path in excluded {
        let _ = writeln!(
            io::stderr(),
            "note: {} is left out, since it is hidden or does not end in .yaml; name it to include it",
            printable(&path.to_string_lossy())
        );
    }
    if cases.is_empty() {
        return Err(Stop::at(path.display(), "this folder holds no .yaml file"));
    }
    Ok(cases.into_iter().map(CaseLocation::on_disk).collect())
}
