//! Compares tables, which may be in different formats. `files` pairs the tables, `load` their columns,
//! and `passes` compares them a window at a time.

mod comments;
mod decimal;
mod error;
mod feed;
mod files;
mod findings;
mod folders;
mod load;
mod matching;
mod metadata;
mod options;
mod pairing;
mod passes;
mod rows;
mod text;
mod totals;
mod types;
mod values;
mod windows;

use std::path::{Path, PathBuf};

use coincide_formats::source::Source;

use options::Criteria;

pub use error::DiffError;
pub use findings::Findings;
pub use options::{Bound, TableOptions};

const FORMAT: u32 = 1;

/// Compares all that two files hold.
pub fn compare_files(sources: [&Source; 2], options: &TableOptions) -> Result<Findings, DiffError> {
    compare_all(sources.map(|source| source.shown.clone()), options, |criteria, found| {
        files::compare_files("", sources, None, criteria, found)
    })
}

/// Compares all files in and below two folders.
pub fn compare_folders(folders: [&Path; 2], options: &TableOptions) -> Result<Findings, DiffError> {
    compare_all(folders.map(|folder| folder.display().to_string()), options, |criteria, found| {
        files::compare_folders(folders, criteria, found)
    })
}

/// The files that a comparison reads for `path`, which is a file or a folder.
pub fn input_files(path: &Path, options: &TableOptions) -> Result<Vec<PathBuf>, DiffError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listing = folders::list(path, &Criteria::new(options))?;
    Ok(listing.files.iter().map(|file| path.join(file)).collect())
}

fn compare_all(
    shown: [String; 2],
    options: &TableOptions,
    walk: impl FnOnce(&Criteria<'_>, &mut Findings) -> Result<(), DiffError>,
) -> Result<Findings, DiffError> {
    let criteria = Criteria::new(options);
    let mut found = Findings { format: FORMAT, ..Findings::default() };
    walk(&criteria, &mut found)?;
    criteria.check_names()?;
    found.equal = found.tables.iter().all(|table| table.equal)
        && found.by_bytes.iter().all(|object| object.equal);
    if found.equal && found.values_compared() == 0 && found.bytes_compared() == 0 {
        return Err(DiffError::NoValues(shown));
    }
    Ok(found)
}
