//! Copying a source with the user's own headers, as they lie to each other.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::Staged;
use coincide_formats::text;
use coincide_runner::Stop;
use coincide_runner::case::kernel::{KernelSource, MAX_SOURCE_BYTES};

/// Returns the copy's path in the folder, the folders to search for headers, and the flags that
/// name no such folder. `macros` are the values of the case's `defines`.
pub fn copy<'a>(
    unit: &KernelSource,
    macros: impl Iterator<Item = &'a String> + Clone,
    folder: &Staged,
) -> Result<(String, Vec<String>, Vec<String>), Stop> {
    let (mut searched, mut flags, source) =
        (unit.options.include.clone(), Vec::new(), in_full(&unit.file));
    let mut given = unit.options.flags.iter();
    while let Some(flag) = given.next() {
        match flag.strip_prefix("-I").or(flag.strip_prefix("--include-path=")) {
            Some("") => {
                searched.extend(given.next().and_then(|place| fs::canonicalize(place).ok()))
            }
            Some(place) => searched.extend(fs::canonicalize(place)),
            None => flags.push(flag.clone()),
        }
    }
    let (mut found, mut pending) = (BTreeMap::new(), vec![source.clone()]);
    while let Some(file) = pending.pop() {
        let bytes = coincide_formats::read(&file, MAX_SOURCE_BYTES)
            .map_err(|error| Stop::at(file.display(), error))?;
        let own = file.with_file_name("");
        let text = text::decode(&bytes, "").unwrap_or_default();
        let directives = text.lines().filter(|line| line.trim_start().starts_with('#'));
        for name in directives.chain(macros.clone().map(|value| &value[..])).filter_map(named_in) {
            let mut places =
                [&own].into_iter().chain(&searched).map(|place| in_full(&place.join(name)));
            let header = places.find(|header| header.is_file() && Path::new(name).is_relative());
            pending.extend(header.filter(|header| *header != file && !found.contains_key(header)));
        }
        found.insert(file, bytes);
    }

    let used = searched.iter().filter(|place| found.keys().any(|file| file.starts_with(place)));
    let used: Vec<&PathBuf> = used.collect();
    let holds_all =
        |root: &&Path| found.keys().chain(used.iter().copied()).all(|path| path.starts_with(root));
    let root = source.ancestors().skip(1).find(holds_all).unwrap_or(Path::new("/"));
    let copied = |path: &Path| Path::new("source").join(path.strip_prefix(root).unwrap_or(path));
    found.iter().try_for_each(|(file, bytes)| folder.write(copied(file), bytes))?;
    let shown = |path: &Path| copied(path).display().to_string();
    let others = used.into_iter().filter(|place| Some(place.as_path()) != source.parent());
    Ok((shown(&source), others.map(|place| shown(place)).collect(), flags))
}

/// With its folder resolved. A link keeps its own name, by which it is included.
fn in_full(file: &Path) -> PathBuf {
    let folder = Path::new(".").join(file.with_file_name("")).canonicalize();
    folder
        .ok()
        .zip(file.file_name())
        .map_or_else(|| file.to_owned(), |(folder, name)| folder.join(name))
}

/// What may be a header's name: in an `#include`, or in a macro that one could use.
fn named_in(directive: &str) -> Option<&str> {
    directive.split_once(['"', '<'])?.1.split(['"', '>']).next()
}
