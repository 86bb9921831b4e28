//! `coincide bless`: the only writer of goldens.

use std::path::Path;
use std::{env, fs};

use clap::Args;
use coincide_core::compare::compare;
use coincide_core::table::Table;
use indexmap::IndexMap;

use super::output::Output;
use super::say;
use crate::case::hashes::{self, Hashes};
use crate::case::{self, Case, Definition, Location};
use crate::files::{npz, yaml};
use crate::stop::printable;
use crate::{Registry, Stop};

#[derive(Args)]
pub struct Bless {
    /// A .yaml file, a folder of them, or, in a checkout, a built-in name or its leading folders
    #[arg(value_name = "CASE", required = true)]
    cases: Vec<String>,
}

impl Bless {
    /// Writes nothing unless every case can be blessed.
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let (mut files, mut lines) = (Vec::new(), Vec::new());
        for location in case::locate(&self.cases)? {
            let name = location.name.clone();
            let changes = bless(registry, in_checkout(location)?, &mut files)?;
            let state = if changes.is_empty() { "unchanged" } else { "blessed" };
            lines.push(format!("{name}: {state}"));
            lines.extend(changes.iter().map(|change| format!("  {change}")));
        }
        Output::commit_all(files)?;
        lines.iter().for_each(|line| say(printable(line)));
        Ok(())
    }
}

/// A built-in case's own files, in the checkout that holds the working directory.
fn in_checkout(location: Location) -> Result<Location, Stop> {
    if !location.is_builtin {
        return Ok(location);
    }
    let here = env::current_dir().unwrap_or_default();
    let mut candidates = here.ancestors().map(|folder| folder.join("golden").join(&location.file));
    let problem = "a built-in case can be blessed only inside a checkout of coincide";
    candidates
        .find(|file| file.is_file())
        .map(Location::on_disk)
        .ok_or_else(|| Stop::at(&location.name, problem))
}

/// Adds the files that differ from those on disk to `files`, and says what changes.
fn bless(
    registry: &Registry,
    location: Location,
    files: &mut Vec<Output>,
) -> Result<Vec<String>, Stop> {
    let path = location.show(&location.file);
    let old_text = case::read_text(&location)?;
    // Without its hashes, so that damaged ones can be mended, but with its line numbers.
    let case = Case::parse(registry, &replace_hashes(&old_text, "\n"), location.clone())?;
    let input = case.input().map_err(|error| Stop::at(&path, error))?;
    let products =
        case.reference(&input).map_err(|error| Stop::Failed(format!("{path}: {error}")))?;

    let new_hashes = hashes::of([&input].into_iter().chain(&products));
    let old_hashes = Definition::parse(&old_text, &path).map(|old| old.hashes).unwrap_or_default();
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
        write(&expected_file, &npz::write(&products).map_err(|error| Stop::at(&path, error))?)?;
        changes.push(format!("wrote {}", expected_file.display()));
    }
    if case.definition.large && expected_file.exists() {
        changes.push(format!("a large case does not use {}; delete it", expected_file.display()));
    }
    if old_hashes != new_hashes {
        let new_text = replace_hashes(&old_text, "")
            + &yaml::to_string(&IndexMap::from([("hashes", &new_hashes)]))?;
        if !Definition::parse(&new_text, &path).is_ok_and(|new| new.hashes == new_hashes) {
            return Err(Stop::at(
                path,
                "cannot append the hashes; write one top-level key on each line, unindented",
            ));
        }
        write(&location.file, new_text.as_bytes())?;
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
