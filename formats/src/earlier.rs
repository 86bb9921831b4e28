//! Tells the tables that an earlier run wrote from a user's own files. A run may replace only the former,
//! and must leave none of them beside its new ones.

use std::path::{Path, PathBuf};

use coincide_core::table::Column;

use crate::InputError;
use crate::csv::EVENT;
use crate::output::{holds_data, resolve};
use crate::sink::Format;
use crate::source::{Opened, Source};

/// Refuses to write a table with these `columns` to `path` if that would replace any other file.
pub fn require_replaceable(path: &Path, columns: &[Column]) -> Result<(), InputError> {
    if holds_data(path) && !has_columns(path, columns) {
        let problem = "this file would be replaced, and it is not a table that an earlier run of \
                       this command wrote; remove it, or write somewhere else";
        return Err(InputError::at(path.display(), problem));
    }
    Ok(())
}

/// Refuses to write `path` beside an earlier run's copy of the same table in another format.
pub fn require_no_other_format(path: &Path, columns: &[Column]) -> Result<(), InputError> {
    let others = Format::ALL.iter().map(|format| path.with_extension(format.extension()));
    refuse_stale(
        others.filter(|other| resolve(other) != resolve(path) && has_columns(other, columns)),
    )
}

/// Refuses a run that would leave any of the `stale` files beside its own.
pub fn refuse_stale(stale: impl IntoIterator<Item = PathBuf>) -> Result<(), InputError> {
    let problem = "an earlier run wrote this file, and it would pass for a result of this one; \
                   remove it, or name another folder";
    stale.into_iter().min().map_or(Ok(()), |path| Err(InputError::at(path.display(), problem)))
}

/// Whether `path` is a table with exactly the columns that a sink for `columns` writes.
fn has_columns(path: &Path, columns: &[Column]) -> bool {
    let written =
        Vec::from_iter([EVENT].into_iter().chain(columns.iter().map(|column| &*column.name)));
    let has_them = || {
        let source = holds_data(path).then(|| Source::open(path).ok())??;
        let header = written.join(",") + "\n";
        // This spares reading a large CSV file to its end.
        if source.start(header.len()).ok()? == header.as_bytes() {
            return Some(true);
        }
        let Opened::Tables(members) = source.read().ok()? else { return None };
        let [table] = <[_; 1]>::try_from(members).ok()?;
        Some(table.open().ok()?.fields().iter().map(|field| &field.name).eq(&written))
    };
    has_them() == Some(true)
}
