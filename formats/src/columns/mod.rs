//! The form that every format is read into: named columns, with one value or one list per entry.
//!
//! An *entry* is a row as the file stores it. In a file of lists, such as a ROOT tree of jagged
//! arrays, one entry is usually a whole event. A format's reader implements [`Columns`].

mod array;
mod error;

use std::io::{self, Read};
use std::iter;

use coincide_core::table::ElementType;

pub use array::{Array, Cells, Words};
pub use error::{FormatError, ReadError, Unreadable};

/// A block should hold about so many values of its longest column.
pub const BLOCK_VALUES: usize = 1 << 17;

/// The name that pandas stores a frame's index under if it has none of its own.
pub const UNNAMED_INDEX: &str = "__index_level_0__";

/// The word for a null value, which is not the same as an empty text.
pub const NULL: &str = "\0null";

/// One table of a file.
pub trait Columns {
    fn fields(&self) -> Vec<Field>;

    /// The titles and comments of a text file, in their order.
    fn remarks(&self) -> &[String] {
        &[]
    }

    /// The lines of a text file that were not read as rows, and might be rows.
    fn doubtful_lines(&self) -> &[DoubtfulLine] {
        &[]
    }

    /// Whether the words that a field is read as may stand for numbers, and not for strings.
    fn may_spell_numbers(&self, _field: usize) -> bool {
        false
    }

    /// The fields at these positions, which may repeat. Each must be readable.
    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError>;

    /// All that these fields hold, for comparing. The arrays may differ in length. A field that is
    /// not readable comes in its [`encoding`](Self::encoding), mostly as words that spell its bytes.
    fn read_whole(self: Box<Self>, picked: &[usize]) -> Result<Vec<Array>, ReadError> {
        let fields = self.fields();
        gather(picked.iter().map(|&position| &fields[position]), self.read(picked)?)
    }

    /// How a field that is not readable is stored. Two such fields can be compared only if this is
    /// the same for both.
    fn encoding(&self, _field: usize) -> Option<String> {
        None
    }
}

/// A comment that is as wide as its table, or a blank line at the end of a table of one column.
#[derive(PartialEq, Eq)]
pub struct DoubtfulLine {
    pub rows_above: usize,
    /// Its fields, whatever separates them in the file.
    pub fields: Vec<String>,
}

/// Joins `blocks` into one array for each of their `fields`.
pub fn gather<'a>(
    fields: impl Iterator<Item = &'a Field>,
    blocks: Blocks,
) -> Result<Vec<Array>, ReadError> {
    let empty = |field: &Field| Array {
        cells: Cells::Numbers(ElementType::I64, Vec::new()),
        counts: (field.is_list == Ok(true)).then(Vec::new),
    };
    let mut arrays = Vec::from_iter(fields.map(empty));
    for block in blocks {
        arrays.iter_mut().zip(block?.arrays).for_each(|(all, more)| all.append(more));
    }
    Ok(arrays)
}

/// Everything that a file holds.
#[derive(Default)]
pub struct Inventory {
    pub tables: Vec<Member>,
    pub objects: Vec<Object>,
}

/// A part of a file that is no table, such as a histogram.
pub struct Object {
    pub name: String,
    pub digest: Box<dyn FnOnce() -> Result<Digest, ReadError>>,
}

/// Stands for some uncompressed bytes.
#[derive(PartialEq, Eq)]
pub struct Digest {
    pub len: u64,
    hash: blake3::Hash,
}

impl Digest {
    /// Of all that `reader` gives. The same bytes under another `kind` have another digest.
    pub fn new(kind: &str, mut reader: impl Read) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new_keyed(blake3::hash(kind.as_bytes()).as_bytes());
        Ok(Self { len: io::copy(&mut reader, &mut hasher)?, hash: hasher.finalize() })
    }
}

/// A table that is not opened yet, since a file's other tables need not be readable.
pub struct Member {
    /// Empty in a format that has only one.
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

    pub fn open(self) -> Result<Box<dyn Columns>, ReadError> {
        (self.open)()
    }
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// Or what it holds, if that cannot be read.
    pub is_list: Result<bool, Unreadable>,
}

impl Field {
    pub fn require_readable(&self) -> Result<bool, ReadError> {
        let refuse = |contents| ReadError::Unreadable { column: self.name.clone(), contents };
        self.is_list.clone().map_err(refuse)
    }
}

pub type Blocks = Box<dyn Iterator<Item = Result<Block, ReadError>>>;

/// Some consecutive entries.
pub struct Block {
    pub arrays: Vec<Array>,
    /// The share of the file that has been read with it.
    pub done: f64,
}

/// Has `read` fetch all `entries`, in as many at a time as suits the lengths of their lists.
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
            step = (now * BLOCK_VALUES / longest).clamp(1, 2 * now);
            Ok(Block { arrays, done: done as f64 / entries as f64 })
        })
    }))
}
