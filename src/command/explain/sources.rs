//! Copying a source with the user's own headers, as they lie to each other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Folder;
use crate::Stop;
use crate::case::kernel::{MAX_SOURCE_BYTES, Unit};
use crate::files::{self, text};

/// Returns the copy's path in the folder, and the folders to search for headers.
pub fn copy(unit: &Unit, folder: &Folder) -> Result<(String, Vec<String>), Stop> {
    let (searched, source) = (&unit.options.include, in_full(&unit.file));
    let (mut found, mut pending) = (BTreeMap::new(), vec![source.clone()]);
    while let Some(file) = pending.pop() {
        let bytes = files::read(&file, MAX_SOURCE_BYTES)
            .map_err(|error| Stop::at(file.display(), error))?;
        let own = file.with_file_name("");
        for name in
            text::decode(&bytes, "").iter().flat_map(|text| text.lines()).filter_map(included)
        {
            let mut places =
                [&own].into_iter().chain(searched).map(|place| in_full(&place.join(name)));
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
    Ok((shown(&source), others.map(|place| shown(place)).collect()))
}

/// With its folder resolved. A link keeps its own name, by which it is included.
fn in_full(file: &Path) -> PathBuf {
    let folder = Path::new(".").join(file.with_file_name("")).canonicalize();
    folder
        .ok()
        .zip(file.file_name())
        .map_or_else(|| file.to_owned(), |(folder, name)| folder.join(name))
}

fn included(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
    rest.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']).next()
}
