//! What every format is read as: named columns, with a value or a list in each entry.

use std::iter;

use coincide_core::table::{ElementType, Value};

/// A block should hold about so many values of its longest column.
pub const BLOCK_VALUES: usize = 1 << 17;

/// One table of a file.
pub trait Columns {
    fn fields(&self) -> Vec<Field>;

    /// The titles and comments of a text file, in their order.
    fn remarks(&self) -> &[String] {
        &[]
    }

    /// The fields at these positions, which may repeat. Each must be readable.
    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, String>;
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

    /// `more` has the same type, unless there is nothing yet.
    pub fn append(&mut self, more: Self) {
        self.counts.iter_mut().for_each(|counts| counts.extend(more.counts.iter().flatten()));
        match (&mut self.cells, more.cells) {
            (Cells::Numbers(_, bytes), Cells::Numbers(_, more)) if !bytes.is_empty() => {
                bytes.extend(more)
            }
            (Cells::Words(words), Cells::Words(more)) => {
                more.iter().for_each(|word| words.push(word))
            }
            (cells, more) => *cells = more,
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
