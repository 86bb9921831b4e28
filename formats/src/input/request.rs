//! What the readers of text and of binary files are asked to read.

use coincide_core::table::Schema;

/// What is wanted of one table's file.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The table to read, with the file's names for its columns.
    pub wanted: &'a Schema,
    /// The column that numbers the events, if the user has named one with `--map`.
    pub event: Option<&'a str>,
    /// Whether the file belongs to a blessed case, whose hashes settle what the file leaves ambiguous.
    pub is_pinned: bool,
}
