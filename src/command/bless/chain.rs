//! Recording a chain's golden from the scalar engine.

use std::fs;
use std::path::Path;

use coincide_core::compare::compare;
use coincide_core::table::Table;
use indexmap::IndexMap;

use crate::{Registry, Stop};
use coincide_formats::numpy::golden as npz;
use coincide_formats::output::Output;
use coincide_formats::text;
use coincide_formats::yaml::{self, Document};
use coincide_runner::case::chain::hashes::{self, Hashes};
use coincide_runner::case::chain::{Definition, Origin};
use coincide_runner::case::{CaseLocation, ChainCase};

/// Adds the files that differ from those on disk to `files`, and says what changes.
pub fn bless(
    registry: &Registry,
    document: &Document,
    location: CaseLocation,
    files: &mut Vec<Output>,
) -> Result<Vec<String>, Stop> {
    let Document { path, text: old_text } = document;
    let with_text = |text| Document { path: path.clone(), text };
    // Without its hashes, so that damaged ones can be mended, but with its line numbers.
    let case =
        ChainCase::parse(registry, &with_text(replace_hashes(old_text, "\n")), location.clone())?;
    if case.definition.golden == Origin::Reference {
        return Ok(Vec::new());
    }
    let input = case.input().map_err(|error| Stop::at(path, error))?;
    let products = case
        .reference(&input)
        .map_err(|error| case.blame(&error).unwrap_or(Stop::Failed(format!("{path}: {error}"))))?;

    let new_hashes = hashes::of(input.all().chain(&products));
    let old_hashes = document.parse().map(|old: Definition| old.hashes).unwrap_or_default();
    let expected_file = location.expected_file();
    let old_products = fs::read(&expected_file).ok();
    let old_products =
        old_products.and_then(|bytes| npz::read(&bytes, products.iter().map(Table::schema)).ok());
    let mut changes =
        describe_changes(&old_hashes, &new_hashes, old_products.as_deref(), &products);

    let mut write = |file: &Path, contents: &[u8]| {
        files.push(Output::write(file, |out| out.write_all(contents))?);
        Ok::<(), Stop>(())
    };
    let is_stored = old_products.is_some_and(|old| hashes::of(&old) == hashes::of(&products));
    if !case.definition.large && !is_stored {
        write(&expected_file, &npz::write(&products).map_err(|error| Stop::at(path, error))?)?;
        changes.push(format!("wrote {}", expected_file.display()));
    }
    if case.definition.large && expected_file.exists() {
        changes.push(format!("a large case does not use {}; delete it", expected_file.display()));
    }
    if old_hashes != new_hashes {
        let new_text = replace_hashes(old_text, "")
            + &yaml::to_string(&IndexMap::from([("hashes", &new_hashes)]))?;
        if !with_text(new_text.clone())
            .parse()
            .is_ok_and(|new: Definition| new.hashes == new_hashes)
        {
            return Err(Stop::at(
                path,
                "cannot append the hashes; write one top-level key on each line, unindented",
            ));
        }
        write(&location.file, &text::to_bytes(&new_text))?;
        changes.push(format!("wrote the hashes in {path}"));
    }
    Ok(changes)
}

/// The user's own lines, comments included, with `filler` for each line of the `hashes` block and
/// for an end marker.
fn replace_hashes(text: &str, filler: &str) -> String {
    let mut in_block = false;
    let lines = text.lines().flat_map(|line| {
        if line.trim().is_empty() || line.starts_with('#') {
            return [line, "\n"];
        }
        in_block = line.starts_with("hashes:") || in_block && line.starts_with(' ');
        if in_block || line.trim_end() == "..." { [filler, ""] } else { [line, "\n"] }
    });
    lines.collect()
}

fn describe_changes(
    old_hashes: &Hashes,
    new_hashes: &Hashes,
    old: Option<&[Table]>,
    new: &[Table],
) -> Vec<String> {
    let columns = hashes::differing(new_hashes, old_hashes);
    if old_hashes.is_empty() || columns.is_empty() {
        return Vec::new();
    }
    let differences = old.unwrap_or_default().iter().zip(new).filter_map(|(old, new)| {
        Some(format!("table `{}`, {}", new.schema().name, compare(old, new)?))
    });
    [format!("changed: {}", columns.join(", "))].into_iter().chain(differences).collect()
}
