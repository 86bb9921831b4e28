//! What a binary file says about a table, beside its values.

use std::collections::{BTreeMap, BTreeSet};

/// The titles or key-value metadata of a table, without what only records its writer or its encoding.
pub struct Metadata {
    /// Which other formats can hold the same.
    pub kind: MetadataKind,
    /// What is said about the whole table.
    pub of_table: Annotations,
    /// What is said about each of its fields, in their order. Fields at the end may be left out.
    pub of_fields: Vec<Annotations>,
}

/// A family of formats that can hold each other's metadata.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MetadataKind {
    /// The titles of a ROOT tree and its branches.
    RootTitles,
    /// The key-value pairs of Parquet and Arrow files.
    ArrowKeyValues,
}

/// Texts by their keys. A file may give one key several values.
#[derive(Clone, Default)]
pub struct Annotations(pub BTreeMap<String, BTreeSet<String>>);

impl Annotations {
    /// Adds a value to those of `key`.
    pub fn add(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.0.entry(key.into()).or_default().insert(value.into());
    }
}
