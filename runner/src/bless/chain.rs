//! Records a chain's golden from the scalar engine.

use std::fs;
use std::path::Path;

use coincide_core::compare::compare;
use coincide_core::table::Table;
use coincide_formats::numpy::golden as npz;
use coincide_formats::output::Output;
use coincide_formats::yaml::Document;
use coincide_formats::{InputError, text};

use super::change::Change;
use crate::case::chain::hashes::{self, Hashes};
use crate::case::chain::{Definition, Origin};
use crate::case::{CaseLocation, ChainCase};
use crate::{Registry, Stop};

/// Adds the files that differ from those on disk to `files`, and returns what changes.
pub fn bless(
    registry: &Registry,
    document: &Document,
    location: &CaseLocation,
    files: &mut Vec<Output>,
) -> Result<Vec<Change>, Stop> {
    let Document { path, text: old_text } = document;
    // Inline hashes become blank lines, so that damaged ones can be mended and errors name the
    // right line.
    let blanked = Document { path: path.clone(), text: replace_inline_hashes(old_text, "\n") };
    let case = ChainCase::parse_unblessed(registry, &blanked, location.clone())?;
    if case.definition.golden == Origin::Reference {
        return Ok(Vec::new());
    }
    if case.definition.inline_hashes.is_some() {
        let problem = "they cannot be moved to a file of their own; delete this key, or write one \
                       top-level key on each line, unindented";
        return Err(document.at("hashes").error(problem).into());
    }
    let has_inline_hashes = blanked.text != *old_text;
    let old_hashes = if has_inline_hashes {
        hashes::require_no_file(document, location)?;
        document.parse().ok().and_then(|old: Definition| old.inline_hashes).unwrap_or_default()
    } else {
        hashes_in_file(location)?
    };

    let input = case.input().map_err(|error| InputError::at(path, error))?;
    let products = case.reference(&input).map_err(|error| {
        case.blame(&error).map_or_else(|| Stop::Failed(format!("{path}: {error}")), Stop::from)
    })?;
    let new_hashes = hashes::of(input.all().chain(&products));
    let expected_file = location.expected_file();
    let old_products = fs::read(&expected_file).ok();
    let old_products =
        old_products.and_then(|bytes| npz::read(&bytes, products.iter().map(Table::schema)).ok());
    let mut changes =
        describe_changes(&old_hashes, &new_hashes, old_products.as_deref(), &products);

    let mut write = |file: &Path, contents: &[u8]| {
        Output::write(file, |out| out.write_all(contents)).map(|output| files.push(output))
    };
    let is_stored = old_products.is_some_and(|old| hashes::of(&old) == hashes::of(&products));
    if !case.definition.large && !is_stored {
        write(
            &expected_file,
            &npz::write(&products).map_err(|error| InputError::at(path, error))?,
        )?;
        changes.push(Change::Wrote(expected_file));
    } else if case.definition.large && expected_file.exists() {
        changes.push(Change::Unused(expected_file));
    }
    if has_inline_hashes || old_hashes != new_hashes {
        let file = location.hashes_file();
        let written = Document { path: location.show(&file), text: hashes::to_text(&new_hashes)? };
        // A YAML file has a size limit, and a file beyond it could never be read again.
        hashes::parse(&written)?;
        write(&file, written.text.as_bytes())?;
        changes.push(Change::Wrote(file));
    }
    if has_inline_hashes {
        write(&location.file, &text::to_bytes(&replace_inline_hashes(old_text, "")))?;
        changes.push(Change::MovedHashes(location.file.clone()));
    }
    Ok(changes)
}

/// The hashes in the file beside the case. A missing or damaged file has none, and is written anew,
/// but a file in a later format is not replaced.
fn hashes_in_file(location: &CaseLocation) -> Result<Hashes, InputError> {
    let Ok(file) = location.document(&location.hashes_file()) else { return Ok(Hashes::new()) };
    hashes::require_known_format(&file)?;
    Ok(hashes::parse(&file).unwrap_or_default())
}

/// Replaces each line of the `hashes` block with `filler`, and keeps all other lines as they are.
fn replace_inline_hashes(text: &str, filler: &str) -> String {
    let mut in_block = false;
    let lines = text.split_inclusive('\n').map(|line| {
        if line.trim().is_empty() || line.starts_with('#') {
            return line;
        }
        in_block = line.starts_with("hashes:") || in_block && line.starts_with(' ');
        if in_block { filler } else { line }
    });
    lines.collect()
}

fn describe_changes(
    old_hashes: &Hashes,
    new_hashes: &Hashes,
    old: Option<&[Table]>,
    new: &[Table],
) -> Vec<Change> {
    let columns = hashes::differing(new_hashes, old_hashes);
    if old_hashes.is_empty() || columns.is_empty() {
        return Vec::new();
    }
    let differences = old.unwrap_or_default().iter().zip(new).filter_map(|(old, new)| {
        Some(Change::Difference(format!("table `{}`, {}", new.schema().name, compare(old, new)?)))
    });
    [Change::Columns(columns)].into_iter().chain(differences).collect()
}
