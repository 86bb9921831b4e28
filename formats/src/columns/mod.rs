//! The form that every format is read into: named columns, with one value or one list per entry.
//!
//! An *entry* is a row as the file stores it. In a file of lists, such as a ROOT tree of jagged
//! arrays, one entry is usually a whole event. A format's reader implements [`Columns`].

mod array;
mod error;
mod metadata;

use std::cell::RefCell;
use std::io::{self, Read};
use std::iter;
use std::rc::Rc;

pub use array::{Array, Cells, Words};
pub use error::{FormatError, ReadError, Unreadable};
pub use metadata::{Annotations, Metadata, MetadataKind};

/// A reader aims for this many values in the longest column of a [`Block`].
pub(crate) const BLOCK_VALUES: usize = 1 << 17;
/// It also aims for no more than this many bytes in all columns together.
pub(crate) const BLOCK_BYTES: usize = 16 << 20;

/// The name under which pandas stores a frame's index, if the index has no name of its own.
pub const UNNAMED_INDEX: &str = "__index_level_0__";

/// The word for a null value, which is not the same as an empty text.
pub const NULL: &str = "\0null";

/// One table of a file. Each format has one implementation.
pub trait Columns {
    /// Describes the table's columns. The other methods refer to them by their position in this list.
    fn fields(&self) -> Vec<Field>;

    /// The lines of a text file that are not rows. They are complete once all rows have been read.
    fn comments(&self) -> Rc<RefCell<Comments>> {
        Rc::default()
    }

    /// A name that the table has although its [`Member`] has none.
    fn name(&self) -> Option<&str> {
        None
    }

    /// The table's titles or key-value metadata, if its format can hold any.
    fn metadata(&self) -> Result<Option<Metadata>, ReadError> {
        Ok(None)
    }

    /// Whether the words that a field is read as may stand for numbers, and not for strings.
    fn may_spell_numbers(&self, _field: usize) -> bool {
        false
    }

    /// Reads the fields at the positions `picked`, a block at a time. A position may repeat, and each field
    /// must be readable.
    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError>;

    /// Reads all that the fields `picked` hold, for `diff`. The arrays of a block may differ in length. A
    /// field that is not readable comes in its [`encoding`](Self::encoding), as lists of lists or as words.
    fn read_any(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        self.read(picked)
    }

    /// How a field that is not readable is stored. Two such fields can be compared only if this is
    /// the same for both.
    fn encoding(&self, _field: usize) -> Option<String> {
        None
    }
}

/// The encoding of values that lie in this number of lists, which is the same in every format.
#[cfg(feature = "columnar")]
pub(crate) fn nested_encoding(depth: usize) -> Option<String> {
    (depth > 1).then(|| format!("{}plain values", "lists of ".repeat(depth)))
}

/// The lines of a text file that were not read as rows.
#[derive(Default)]
pub struct Comments {
    /// The titles and comments, in their order.
    pub remarks: Vec<String>,
    /// The lines that might be rows.
    pub doubtful_lines: Vec<DoubtfulLine>,
}

/// A comment that is as wide as its table, or a blank line at the end of a table of one column.
#[derive(PartialEq, Eq)]
pub struct DoubtfulLine {
    /// The number of rows before the line.
    pub rows_above: usize,
    /// The line's fields, without their delimiters.
    pub fields: Vec<String>,
}

/// Everything that a file holds.
#[derive(Default)]
pub struct Inventory {
    /// The parts of the file that are tables.
    pub tables: Vec<Member>,
    /// Its histograms, each as a table of bins.
    pub histograms: Vec<Member>,
    /// The other parts, which can only be compared byte for byte.
    pub objects: Vec<Object>,
}

/// A part of a file that is no table, such as a graph.
pub struct Object {
    /// The object's path within the file.
    pub name: String,
    /// Reads the object and hashes it.
    pub digest: Box<dyn FnOnce() -> Result<Digest, ReadError>>,
}

/// The length and hash of some uncompressed bytes.
#[derive(PartialEq, Eq)]
pub struct Digest {
    /// The number of bytes.
    pub len: u64,
    hash: blake3::Hash,
}

impl Digest {
    /// Hashes all that `reader` gives. The same bytes under another `kind` have another digest.
    pub(crate) fn new(kind: &str, mut reader: impl Read) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new_keyed(blake3::hash(kind.as_bytes()).as_bytes());
        Ok(Self { len: io::copy(&mut reader, &mut hasher)?, hash: hasher.finalize() })
    }
}

/// A table of a file that is not opened yet. One table can be read even if the others cannot.
pub struct Member {
    /// The table's name, which is empty in a format that has only one table.
    pub name: String,
    open: Box<dyn FnOnce() -> Result<Box<dyn Columns>, ReadError>>,
}

impl Member {
    pub(crate) fn new<C: Columns + 'static, E: Into<ReadError>>(
        name: &str,
        open: impl FnOnce() -> Result<C, E> + 'static,
    ) -> Self {
        Self { name: name.to_owned(), open: Box::new(|| Ok(Box::new(open().map_err(Into::into)?))) }
    }

    /// Reads the description of the table's columns.
    pub fn open(self) -> Result<Box<dyn Columns>, ReadError> {
        (self.open)()
    }
}

/// The description of one column.
#[derive(Clone)]
pub struct Field {
    /// The column's name in the file.
    pub name: String,
    /// Whether each entry has a list and not a single value, or else why the column cannot be read.
    pub is_list: Result<bool, Unreadable>,
}

impl Field {
    /// Returns whether the column has lists, and fails if it cannot be read.
    pub(crate) fn require_readable(&self) -> Result<bool, ReadError> {
        let refuse = |contents| ReadError::Unreadable { column: self.name.clone(), contents };
        self.is_list.clone().map_err(refuse)
    }
}

/// The entries of a table, in order, a block at a time.
pub type Blocks = Box<dyn Iterator<Item = Result<Block, ReadError>>>;

/// Some consecutive entries.
pub struct Block {
    /// One array for each field that was asked for.
    pub arrays: Vec<Array>,
    /// The fraction of the file that has been read, this block included.
    pub done: f64,
}

/// Calls `read` until it has fetched all `entries`. Each call asks for as many entries as should give about
/// [`BLOCK_VALUES`] values, going by the lengths of the lists so far.
pub(crate) fn in_blocks<E: Into<ReadError>>(
    entries: u64,
    mut read: impl FnMut(usize) -> Result<Vec<Array>, E> + 'static,
) -> Blocks {
    let (mut done, mut step) = (0, 1_usize);
    Box::new(iter::from_fn(move || {
        let now = (step as u64).min(entries - done) as usize;
        done += now as u64;
        (now > 0).then(|| {
            let arrays = read(now).map_err(Into::into)?;
            let longest = arrays.iter().map(|array| array.cells.len()).fold(now, usize::max);
            let bytes = arrays.iter().map(Array::bytes).sum::<usize>().max(1);
            step = (now * BLOCK_VALUES / longest).min(now * BLOCK_BYTES / bytes).clamp(1, 2 * now);
            Ok(Block { arrays, done: done as f64 / entries as f64 })
        })
    }))
}
