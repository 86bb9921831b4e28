//! The BLAKE3 hashes that pin a case's input and products.

use coincide_core::table::Table;
use coincide_formats::numpy::golden::{OFFSETS, canonical};
use indexmap::IndexMap;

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
