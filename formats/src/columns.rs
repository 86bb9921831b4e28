//! What every format is read as: named columns, with a value or a list in each entry.

use std::io::{self, Read};
use std::iter;

use coincide_core::table::{ElementType, Value};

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
    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, String>;

    /// All that these fields hold, for comparing. The arrays may differ in length. A field that is
    /// not readable comes in its [`encoding`](Self::encoding), mostly as words that spell its bytes.
    fn read_whole(self: Box<Self>, picked: &[usize]) -> Result<Vec<Array>, String> {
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
) -> Result<Vec<Array>, String> {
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
    pub digest: Box<dyn FnOnce() -> Result<Digest, String>>,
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
    open: Box<dyn FnOnce() -> Result<Box<dyn Columns>, String>>,
}

impl Member {
    pub fn new<C: Columns + 'static>(
        name: &str,
        open: impl FnOnce() -> Result<C, String> + 'static,
    ) -> Self {
        Self { name: name.to_owned(), open: Box::new(|| Ok(Box::new(open()?))) }
    }

    pub fn open(self) -> Result<Box<dyn Columns>, String> {
        (self.open)()
    }
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// Or what it holds, if that cannot be read.
    pub is_list: Result<bool, String>,
}

impl Field {
    pub fn require_readable(&self) -> Result<bool, String> {
        let refuse = |what| format!("column `{}` holds {what}, which cannot be read", self.name);
        self.is_list.as_ref().copied().map_err(refuse)
    }
}

pub type Blocks = Box<dyn Iterator<Item = Result<Block, String>>>;

/// Some consecutive entries.
pub struct Block {
    pub arrays: Vec<Array>,
    /// The share of the file that has been read with it.
    pub done: f64,
}

/// Has `read` fetch all `entries`, in as many at a time as suits the lengths of their lists.
pub fn in_blocks(
    entries: u64,
    mut read: impl FnMut(usize) -> Result<Vec<Array>, String> + 'static,
) -> Blocks {
    let (mut done, mut step) = (0, 1_usize);
    Box::new(iter::from_fn(move || {
        let now = (step as u64).min(entries - done) as usize;
        done += now as u64;
        (now > 0).then(|| {
            let arrays = read(now)?;
            let longest = arrays.iter().map(|array| array.cells.len()).fold(now, usize::max);
            step = (now * BLOCK_VALUES / longest).clamp(1, 2 * now);
            Ok(Block { arrays, done: done as f64 / entries as f64 })
        })
    }))
}

#[derive(Clone)]
pub struct Array {
    pub cells: Cells,
    /// For lists, the length of each.
    pub counts: Option<Vec<u32>>,
}

impl Array {
    pub fn entries(&self) -> usize {
        self.counts.as_ref().map_or(self.cells.len(), Vec::len)
    }

    /// Numbers in `more` have the type of those so far. Beside words, they become words.
    fn append(&mut self, more: Self) {
        self.counts.iter_mut().for_each(|counts| counts.extend(more.counts.iter().flatten()));
        match (&mut self.cells, more.cells) {
            (cells, more) if cells.len() == 0 => *cells = more,
            (Cells::Numbers(_, bytes), Cells::Numbers(_, more)) => bytes.extend(more),
            (cells, more) => {
                let so_far = std::mem::replace(cells, Cells::Words(Words::default()));
                let mut words = so_far.into_words();
                more.into_words().iter().for_each(|word| words.push(word));
                *cells = Cells::Words(words);
            }
        }
    }
}

#[derive(Clone)]
pub enum Cells {
    /// In the host's byte order.
    Numbers(ElementType, Vec<u8>),
    Words(Words),
}

impl Cells {
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(element, bytes) => bytes.len() / element.size(),
            Self::Words(words) => words.ends.len(),
        }
    }

    pub fn number(&self, position: usize) -> Option<Value> {
        let Self::Numbers(element, bytes) = self else { return None };
        Some(element.read(&bytes[position * element.size()..][..element.size()]))
    }

    pub fn integer(&self, position: usize) -> Option<i128> {
        self.number(position)?.to_integer()
    }

    pub fn element(&self) -> Option<ElementType> {
        if let Self::Numbers(element, _) = self { Some(*element) } else { None }
    }

    pub fn show(&self, position: usize) -> String {
        match self {
            Self::Words(words) => words.get(position).to_owned(),
            Self::Numbers(..) => self.number(position).iter().map(Value::to_string).collect(),
        }
    }

    /// Two numbers of any types give the same word only if they have the same value.
    pub fn into_words(self) -> Words {
        let (element, bytes) = match self {
            Self::Words(words) => return words,
            Self::Numbers(element, bytes) => (element, bytes),
        };
        let mut words = Words::default();
        for value in bytes.chunks_exact(element.size()).map(|cell| element.read(cell)) {
            words.push(&match (value.to_integer(), value.to_f64()) {
                (Some(whole), _) => whole.to_string(),
                (None, float) if float.fract() == 0.0 => format!("{float:.0}"),
                (None, float) => format!("{float:?}"),
            });
        }
        words
    }

    pub fn select(&self, positions: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Words(words) => {
                Self::Words(positions.map(|position| words.get(position)).collect())
            }
            Self::Numbers(element, bytes) => {
                let cell = |position: usize| &bytes[position * element.size()..][..element.size()];
                Self::Numbers(*element, positions.flat_map(cell).copied().collect())
            }
        }
    }
}

/// Many short strings in one allocation.
#[derive(Clone, Default)]
pub struct Words {
    text: String,
    ends: Vec<usize>,
}

impl Words {
    pub fn push(&mut self, word: &str) {
        self.text += word;
        self.ends.push(self.text.len());
    }

    pub fn get(&self, position: usize) -> &str {
        &self.text
            [position.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[position]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.ends.len()).map(|position| self.get(position))
    }
}

impl<'a> FromIterator<&'a str> for Words {
    fn from_iter<I: IntoIterator<Item = &'a str>>(words: I) -> Self {
        let mut all = Self::default();
        words.into_iter().for_each(|word| all.push(word));
        all
    }
}
