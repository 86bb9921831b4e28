//! Turns the names and paths on a command line into the locations of cases.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use coincide_formats::InputError;
use coincide_formats::text::printable;

use super::location::{CASE_FILE, CaseLocation};
use super::{folder, runtime, workloads};

/// Marks a name as a built-in one, where a local folder has that name too.
const BUILTIN_PREFIX: &str = "builtin:";

/// The cases that `names` pick, each once; with no names, every built-in case.
pub fn locate(names: &[String]) -> Result<Vec<CaseLocation>, InputError> {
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
    let probes = runtime::names().map(|name| (name, PathBuf::new()));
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
fn require_unambiguous(name: &str) -> Result<(), InputError> {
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
    Err(InputError::at(name, problem))
}

/// The cases that `name` picks for a benchmark. A chain's name stands for its workloads.
pub fn locate_for_timing(name: &str) -> Result<Vec<CaseLocation>, InputError> {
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

fn locate_one(name: &str) -> Result<Vec<CaseLocation>, InputError> {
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
    Err(InputError::at(name, format!("no such case, file or folder; {help}")))
}

/// The cases below `path`, of which there must be some. Those that their names exclude are listed on
/// standard error.
pub fn locate_folder(path: &Path) -> Result<Vec<CaseLocation>, InputError> {
    let folder::Contents { cases, excluded } = folder::search(path)?;
    for path in excluded {
        let _ = writeln!(
            io::stderr(),
            "note: {} is left out, since it is hidden or does not end in .yaml; name it to include it",
            printable(&path.to_string_lossy())
        );
    }
    if cases.is_empty() {
        return Err(InputError::at(path.display(), "this folder holds no .yaml file"));
    }
    Ok(cases.into_iter().map(CaseLocation::on_disk).collect())
}
