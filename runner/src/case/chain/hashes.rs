//! The BLAKE3 hashes of a case's input and products, and the file beside the case that stores them.
//!
//! Older cases have the hashes under the key `hashes` of the case itself. Such a case is read as it
//! is, and `bless` moves its hashes to the file.

use coincide_core::table::Table;
use coincide_formats::InputError;
use coincide_formats::numpy::golden::{OFFSETS, canonical};
use coincide_formats::yaml::{self, Document};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::case::CaseLocation;

const FORMAT: u32 = 1;
const HEADING: &str =
    "# BLAKE3 hashes of the case's input and products, written by `coincide bless`.\n";

/// Hexadecimal hashes by table and then by column.
pub type Hashes = IndexMap<String, IndexMap<String, String>>;

// Hashes and `.npy` files are little-endian, and are made from a table's bytes as they are in memory.
const _: () = assert!(cfg!(target_endian = "little"));

/// The hashes of the offsets and of each column of `tables`.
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
pub(crate) fn differing(hashes: &Hashes, other: &Hashes) -> Vec<String> {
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

/// The hashes of a case's input and products, which `coincide bless` writes.
#[derive(Deserialize, Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HashesFile {
    format: u32,
    hashes: Hashes,
}

#[derive(Deserialize)]
#[serde(expecting = "the keys `format` and `hashes`")]
struct Version {
    format: u32,
}

/// The text of the file that stores `hashes`.
pub(crate) fn to_text(hashes: &Hashes) -> Result<String, InputError> {
    let file = HashesFile { format: FORMAT, hashes: hashes.clone() };
    Ok(HEADING.to_owned() + &yaml::to_string(&file)?)
}

/// Refuses a file of hashes that declares a format which this release does not know.
pub(crate) fn require_known_format(file: &Document) -> Result<(), InputError> {
    file.parse().map_or(Ok(()), |Version { format }| file.require_format(format, FORMAT))
}

/// The contents of a file of hashes.
pub(crate) fn parse(file: &Document) -> Result<Hashes, InputError> {
    require_known_format(file)?;
    file.parse().map(|file: HashesFile| file.hashes)
}

/// Refuses a `case` with the key `hashes` if it has a file of hashes too, since the two may differ.
pub(crate) fn require_no_file(case: &Document, location: &CaseLocation) -> Result<(), InputError> {
    let file = location.hashes_file();
    if !location.has(&file) {
        return Ok(());
    }
    Err(case.at("hashes").error(format!(
        "the case has hashes both here and in {}; delete either this key or that file",
        location.show(&file)
    )))
}

/// The hashes that a case was blessed with.
#[derive(Default)]
pub(super) struct StoredHashes {
    /// There are none if the case has not been blessed.
    pub values: Hashes,
    /// The name that messages give to the file that holds them.
    pub shown: String,
}

impl StoredHashes {
    /// Takes the hashes that are `inline` in `case`, or else reads the file beside it.
    pub fn load(
        case: &Document,
        inline: Option<&Hashes>,
        location: &CaseLocation,
    ) -> Result<Self, InputError> {
        if let Some(values) = inline {
            require_no_file(case, location)?;
            return Ok(Self { values: values.clone(), shown: case.path.clone() });
        }
        let file = location.hashes_file();
        if !location.has(&file) {
            return Ok(Self::default());
        }
        let file = location.document(&file)?;
        Ok(Self { values: parse(&file)?, shown: file.path })
    }
}
