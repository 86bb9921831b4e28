//! Finds the cases to time, under names that stay the same from one run to the next.

use std::path::{Component, Path, PathBuf};

use coincide_runner::case::{self, Case, CaseLocation, workloads};
use coincide_runner::{Registry, Stop};
use indexmap::IndexMap;

/// Loads the cases that `names` stand for, or every built-in workload if there are no names.
pub fn find_cases(registry: &Registry, names: &[String]) -> Result<Vec<Case>, Stop> {
    let mut locations = IndexMap::<String, CaseLocation>::new();
    locations
        .extend(workloads::all().filter(|_| names.is_empty()).map(|one| (one.name.clone(), one)));
    for name in names {
        for one in case::locate_for_timing(name)? {
            let (is_named, one) =
                (one.is_named, CaseLocation { name: plain_name(&one.name), ..one });
            locations.entry(one.name.clone()).or_insert(one).is_named |= is_named;
        }
    }
    let load = |location| match Case::load(registry, location)? {
        Case::Runtime(case) => {
            Err(Stop::at(case.location.name, "the runtime suite has nothing to time"))
        }
        case => Ok(case),
    };
    locations.into_values().map(load).collect()
}

/// A baseline is found by the case's name, which must not depend on how its path was spelt.
fn plain_name(name: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = Path::new(name).strip_prefix(here).unwrap_or(Path::new(name));
    let parts = path.components().filter(|part| *part != Component::CurDir);
    PathBuf::from_iter(parts).display().to_string()
}

/// The path of a user's case file, which is the same from every working folder. A link keeps its
/// own name, because the case's other files lie beside the link.
pub fn absolute_file(location: &CaseLocation) -> Option<String> {
    let name = location.file.file_name().filter(|_| !location.is_builtin)?;
    let folder = location.beside(".").canonicalize().ok()?;
    Some(folder.join(name).display().to_string())
}
