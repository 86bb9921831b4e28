//! The values of one column, in memory.

use coincide_core::table::{ElementType, Value};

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
    pub(super) fn append(&mut self, more: Self) {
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
