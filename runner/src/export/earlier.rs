//! Keeps an export from replacing a user's files, or from leaving an earlier export's beside its own.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use coincide_formats::InputError;
use coincide_formats::earlier::refuse_stale;
use coincide_formats::output::holds_data;
use serde::Deserialize;

use super::MANIFEST;

/// The part of an earlier manifest that names files.
#[derive(Deserialize)]
struct Manifest {
    programs: Vec<Program>,
}

#[derive(Deserialize)]
struct Program {
    sources: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    unit: String,
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    path: String,
}

/// Refuses a `folder` in which writing these `texts`, each with its path, would replace a user's
/// file or leave a stale one.
pub fn check_folder(folder: &Path, texts: &[(&str, &str)]) -> Result<(), InputError> {
    let manifest = fs::read(folder.join(MANIFEST)).unwrap_or_default();
    let Ok(Manifest { programs }) = serde_json::from_slice(&manifest) else {
        let would_be_lost = |(path, text): &&(&str, &str)| {
            let path = folder.join(path);
            holds_data(&path) && !fs::read(path).is_ok_and(|there| there == text.as_bytes())
        };
        let problem = "this file would be replaced, and it is not part of an earlier export; \
                       name another folder";
        let lost = texts.iter().find(would_be_lost);
        return lost
            .map_or(Ok(()), |(path, _)| Err(InputError::at(folder.join(path).display(), problem)));
    };
    let written = BTreeSet::from_iter(texts.iter().map(|(path, _)| *path));
    let sources = programs.into_iter().flat_map(|program| program.sources);
    let earlier = sources
        .flat_map(|source| source.files.into_iter().map(|file| file.path).chain([source.unit]));
    let stale = earlier.filter(|path| !written.contains(&**path)).map(|path| folder.join(path));
    refuse_stale(stale.filter(|path| path.exists()))
}
