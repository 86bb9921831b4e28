//! The BLAKE3 hashes that pin a case's input and products.

use coincide_core::table::{Table, Values};
use indexmap::IndexMap;

/// What a table's event offsets are called beside its columns.
pub const OFFSETS: &str = "offsets";

/// Hexadecimal hashes by table and then by column.
pub type Hashes = IndexMap<String, IndexMap<String, String>>;

// Hashes and `.npy` files are little-endian, and are made from a table's bytes as they lie.
const _: () = assert!(cfg!(target_endian = "little"));

pub fn of<'a>(tables: impl IntoIterator<Item = &'a Table>) -> Hashes {
    let hash = |bytes: &[u8]| blake3::hash(bytes).to_string();
    let columns = |table: &Table| {
        let offsets = (OFFSETS.to_owned(), hash(bytemuck::cast_slice(table.offsets())));
        let columns =
            table.columns().map(|values| (values.column.name.clone(), hash(&canonical(values))));
        [offsets].into_iter().chain(columns).collect()
    };
    tables.into_iter().map(|table| (table.schema().name.clone(), columns(table))).collect()
}

/// A column's bytes, with every NaN the same.
pub fn canonical(values: Values<'_>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(values.bytes.len());
    values.iter().for_each(|value| bytes.extend_from_slice(value.canonical().bytes()));
    bytes
}

/// Each `table.column` of `hashes` that `other` lacks or has another hash for.
pub fn differing(hashes: &Hashes, other: &Hashes) -> Vec<String> {
    let mut names = Vec::new();
    for (table, columns) in hashes {
        for (column, hash) in columns {
            if other.get(table).and_then(|columns| columns.get(column)) != Some(hash) {
                names.push(format!("{table}.{column}"));
            }
        }
    }
    names
}
