//! Which table of A goes with which of B.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::Stop;
use crate::files::columns::Columns;
use crate::files::source::{EXTENSIONS, Source};

/// A table that is not read yet.
pub struct Table {
    pub shown: String,
    pub columns: Box<dyn Columns>,
}

/// A table that only one side has is `None` on the other.
pub type Visitor<'a> = dyn FnMut(String, [Option<Table>; 2]) -> Result<(), Stop> + 'a;

/// What is in or below a folder.
#[derive(Default)]
pub struct Listing {
    /// By their paths in it without the extension.
    pub tables: BTreeMap<String, PathBuf>,
    /// Other files, and links to folders, which could loop.
    others: Vec<String>,
}

pub fn list(folder: &Path) -> Result<Listing, Stop> {
    let (mut found, mut folders) = (Listing::default(), vec![(String::new(), folder.to_owned())]);
    while let Some((prefix, folder)) = folders.pop() {
        let entries = fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        for entry in entries.map_err(|error| Stop::at(folder.display(), error))? {
            let (path, name) = (entry.path(), entry.file_name().display().to_string());
            let lower = name.to_ascii_lowercase();
            let stem = EXTENSIONS
                .iter()
                .find_map(|extension| lower.strip_suffix(extension)?.strip_suffix('.'));
            if name.starts_with('.') {
                continue;
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push((format!("{prefix}{name}/"), path));
            } else if stem.is_none() {
                found.others.push(path.display().to_string());
            } else if let Some(stem) = stem
                && let Some(other) =
                    found.tables.insert(format!("{prefix}{}", &name[..stem.len()]), path.clone())
            {
                let problem =
                    format!("{} is the same table; move one of them away", other.display());
                return Err(Stop::at(path.display(), problem));
            }
        }
    }
    Ok(found)
}

/// Returns what it has passed over.
pub fn visit_folders(
    folders: [&Path; 2],
    tree: Option<&str>,
    visit: &mut Visitor<'_>,
) -> Result<Vec<String>, Stop> {
    let listed = [list(folders[0])?, list(folders[1])?];
    for name in BTreeSet::from_iter(listed.iter().flat_map(|files| files.tables.keys())) {
        let [a, b] = listed
            .each_ref()
            .map(|files| files.tables.get(name).map(|path| Source::open_given(path)).transpose());
        visit_files(name, [a?.as_ref(), b?.as_ref()], tree, visit)?;
    }
    Ok(Vec::from_iter(BTreeSet::from_iter(listed.into_iter().flat_map(|files| files.others))))
}

/// A file's only table goes with the other's only one, and otherwise tables go by their names.
pub fn visit_files(
    name: &str,
    sources: [Option<&Source>; 2],
    tree: Option<&str>,
    visit: &mut Visitor<'_>,
) -> Result<(), Stop> {
    let [a, b] = sources.map(|source| source.map_or(Ok(Vec::new()), Source::members));
    let mut members = [a?, b?];
    let is_nameless = members.iter().flatten().any(|member| member.name.is_empty());
    if tree.is_some() || is_nameless || members.iter().all(|members| members.len() <= 1) {
        let [a, b] = [0, 1].map(|side| {
            let (source, members) = (sources[side]?, std::mem::take(&mut members[side]));
            Some(
                source
                    .choose(members, tree, "")
                    .map(|columns| Table { shown: source.shown.clone(), columns }),
            )
        });
        return visit(name.to_owned(), [a.transpose()?, b.transpose()?]);
    }
    for own in BTreeSet::from_iter(members.iter().flatten().map(|member| member.name.clone())) {
        let [a, b] = [0, 1].map(|side| {
            let (source, member) =
                (sources[side]?, members[side].extract_if(.., |member| member.name == own).next()?);
            let shown = format!("{}:{own}", source.shown);
            Some(
                member
                    .open()
                    .map_err(|problem| Stop::at(&shown, problem))
                    .map(|columns| Table { shown, columns }),
            )
        });
        visit(
            if name.is_empty() { own } else { format!("{name}:{own}") },
            [a.transpose()?, b.transpose()?],
        )?;
    }
    Ok(())
}
