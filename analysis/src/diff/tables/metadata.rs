//! Compares what binary files say about their tables: names, titles and key-value metadata.

use std::collections::BTreeSet;

use coincide_formats::InputError;
use coincide_formats::columns::{Annotations, Metadata};

use super::findings::{MetadataDifference, MetadataFindings};
use super::load::UnreadTable;
use super::options::Criteria;

/// The key under which a table's own name is compared.
const NAME: &str = "name";

/// Compares the metadata of two tables, and of the `columns` that are compared. Each column is given
/// by its name and by its field in each table.
pub fn compare<'a>(
    tables: [&UnreadTable; 2],
    columns: impl Iterator<Item = (&'a str, [usize; 2])>,
    criteria: &Criteria<'_>,
) -> Result<MetadataFindings, InputError> {
    let [a, b] = tables
        .map(|table| table.columns.metadata().map_err(|error| InputError::at(&table.shown, error)));
    let (sides, mut found) = ([a?, b?], MetadataFindings::default());
    let names = tables
        .map(|table| table.columns.name().filter(|_| table.name.is_empty()).unwrap_or(&table.name));
    if names[0] != names[1] && !names.contains(&"") {
        let values = names.map(|name| Some(BTreeSet::from([name.to_owned()])));
        found.add(NAME.into(), values.each_ref().map(Option::as_ref), true, criteria);
    }
    // A table is still the same table once it is saved in a format that cannot hold its metadata.
    let can_both_hold = matches!(&sides, [Some(a), Some(b)] if a.kind == b.kind);
    let sides: [Option<&Metadata>; 2] = sides.each_ref().map(Option::as_ref);
    let mut add_all = |prefix: &str, pair: [Option<&Annotations>; 2]| {
        for key in BTreeSet::from_iter(pair.iter().flatten().flat_map(|side| side.0.keys())) {
            let values = pair.map(|side| side?.0.get(key));
            found.add(format!("{prefix}{key}"), values, can_both_hold, criteria);
        }
    };
    add_all("", sides.map(|side| Some(&side?.of_table)));
    for (name, fields) in columns {
        add_all(&format!("{name}/"), [0, 1].map(|side| sides[side]?.of_fields.get(fields[side])));
    }
    Ok(found)
}

impl MetadataFindings {
    fn add(
        &mut self,
        name: String,
        values: [Option<&BTreeSet<String>>; 2],
        can_both_hold: bool,
        criteria: &Criteria<'_>,
    ) {
        if !can_both_hold || criteria.options.ignore_comments || criteria.excludes(&name) {
            for (count, value) in self.not_compared.iter_mut().zip(values) {
                *count += usize::from(value.is_some());
            }
        } else if values[0] != values[1] {
            let values = values.map(|all| Some(Vec::from_iter(all?.iter().cloned()).join("\n")));
            self.differences.push(MetadataDifference { name, values });
        }
    }
}
