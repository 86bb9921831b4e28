//! Copies a source and the user's own headers, and keeps their relative positions.
//!
//! `KernelSource::files` is not used here. It lists every file that a compiler might read,
//! including shadowed headers, headers in the working folder and headers named by an absolute path.
//! A case that is sent to someone else should hold only the files that it needs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use coincide_formats::text;
use coincide_runner::Stop;
use coincide_runner::case::kernel::{KernelSource, MAX_SOURCE_BYTES};

use super::folder::StagedFolder;

/// A copied source, and the options that compile it in its new place.
pub struct CopiedSource {
    /// The copy's path in the folder.
    pub path: String,
    /// The folders to search for headers.
    pub include: Vec<String>,
    /// The compiler's flags, without those that name such a folder.
    pub flags: Vec<String>,
}

/// Copies the source into `folder`. `macros` are the values of the case's `defines`.
pub fn copy<'a>(
    source_file: &KernelSource,
    macros: impl Iterator<Item = &'a String> + Clone,
    folder: &StagedFolder,
) -> Result<CopiedSource, Stop> {
    let (mut searched, mut flags, source) =
        (source_file.options.include.clone(), Vec::new(), in_full(&source_file.file));
    let mut given = source_file.options.flags.iter();
    while let Some(flag) = given.next() {
        match flag.strip_prefix("-I").or(flag.strip_prefix("--include-path=")) {
            Some("") => {
                searched.extend(given.next().and_then(|directory| fs::canonicalize(directory).ok()))
            }
            Some(directory) => searched.extend(fs::canonicalize(directory)),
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
            let mut candidates =
                [&own].into_iter().chain(&searched).map(|directory| in_full(&directory.join(name)));
            let header =
                candidates.find(|header| header.is_file() && Path::new(name).is_relative());
            pending.extend(header.filter(|header| *header != file && !found.contains_key(header)));
        }
        found.insert(file, bytes);
    }

    let used =
        searched.iter().filter(|directory| found.keys().any(|file| file.starts_with(directory)));
    let used: Vec<&PathBuf> = used.collect();
    let holds_all =
        |root: &&Path| found.keys().chain(used.iter().copied()).all(|path| path.starts_with(root));
    let root = source.ancestors().skip(1).find(holds_all).unwrap_or(Path::new("/"));
    let copied = |path: &Path| Path::new("source").join(path.strip_prefix(root).unwrap_or(path));
    found.iter().try_for_each(|(file, bytes)| folder.write(copied(file), bytes))?;
    let shown = |path: &Path| copied(path).display().to_string();
    let others = used.into_iter().filter(|directory| Some(directory.as_path()) != source.parent());
    Ok(CopiedSource {
        path: shown(&source),
        include: others.map(|directory| shown(directory)).collect(),
        flags,
    })
}

/// Resolves the folder of `file`. A link keeps its own name, because it is included by that.
fn in_full(file: &Path) -> PathBuf {
    let folder = Path::new(".").join(file.with_file_name("")).canonicalize();
    folder
        .ok()
        .zip(file.file_name())
        .map_or_else(|| file.to_owned(), |(folder, name)| folder.join(name))
}

/// Finds what may be a header's name, in an `#include` or in a macro that one could use.
fn named_in(directive: &str) -> Option<&str> {
    directive.split_once(['"', '<'])?.1.split(['"', '>']).next()
}
