//! What the readers of text and of binary files are asked to read.

use coincide_core::table::Schema;

/// What is wanted of one table's file.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// With the file's names.
    pub wanted: &'a Schema,
    /// The source of `event`, if the user has given one.
    pub event: Option<&'a str>,
    /// Whether hashes will show if it is read otherwise than when its case was blessed. What the file
    /// leaves open is then settled, and need not be refused.
    pub is_pinned: bool,
}
