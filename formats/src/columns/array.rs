//! The values of one column, in memory.

use coincide_core::table::{ElementType, Value};

/// The values that one column has in some consecutive entries.
#[derive(Clone)]
pub struct Array {
    /// All values, one entry after another.
    pub cells: Cells,
    /// The length of each entry's list, or `None` if each entry has a single value.
    pub counts: Option<Vec<u32>>,
    /// In lists of lists, the lengths at each further level. The last level counts `cells`.
    inner: Vec<Vec<u32>>,
}

fn total(lengths: &[u32]) -> usize {
    lengths.iter().map(|&len| len as usize).sum()
}

impl Array {
    /// A column of single values or, with `counts`, of lists.
    pub fn new(cells: Cells, counts: Option<Vec<u32>>) -> Self {
        Self { cells, counts, inner: Vec::new() }
    }

    /// A column whose lists have these `lengths`, level by level from the outermost on.
    pub fn nested(cells: Cells, lengths: Vec<Vec<u32>>) -> Self {
        let mut lengths = lengths.into_iter();
        Self { cells, counts: lengths.next(), inner: lengths.collect() }
    }

    /// Puts the entries into lists of these lengths.
    #[cfg(feature = "columnar")]
    pub(crate) fn in_lists(self, counts: Vec<u32>) -> Self {
        Self {
            cells: self.cells,
            counts: Some(counts),
            inner: self.counts.into_iter().chain(self.inner).collect(),
        }
    }

    /// Divides lists of lists into plain lists: one with all values of each entry, and for each inner level
    /// one with its lengths.
    pub fn flattened(self) -> (Self, Vec<Self>) {
        let (mut counts, mut levels) = (self.counts, Vec::new());
        for lengths in self.inner {
            let mut rest = &lengths[..];
            let items =
                |&lists: &u32| total(rest.split_off(..lists as usize).unwrap_or_default()) as u32;
            let deeper = counts.iter().flatten().map(items).collect();
            let cells = Cells::Numbers(ElementType::U32, bytemuck::cast_slice(&lengths).to_vec());
            levels.push(Self::new(cells, counts.replace(deeper)));
        }
        (Self::new(self.cells, counts), levels)
    }

    /// One word for each entry, which spells its lists and their values. It quotes those if they `are_strings`.
    pub fn spelt(self, are_strings: bool) -> Self {
        let quoted = |word: &str| if are_strings { format!("{word:?}") } else { word.to_owned() };
        let mut words = Vec::from_iter(self.cells.into_words().iter().map(quoted));
        for lengths in self.counts.iter().chain(&self.inner).rev() {
            let mut rest = &words[..];
            let list = |&len: &u32| {
                format!("[{}]", rest.split_off(..len as usize).unwrap_or_default().join(", "))
            };
            words = lengths.iter().map(list).collect();
        }
        Self::new(Cells::Words(words.iter().map(String::as_str).collect()), None)
    }

    /// Whether it has lists of lists.
    pub fn is_nested(&self) -> bool {
        !self.inner.is_empty()
    }

    /// Removes the first `entries`, and returns them.
    pub fn take_first(&mut self, entries: usize) -> Self {
        let mut items = entries;
        let take = |lengths: &mut Vec<u32>| {
            let taken = Vec::from_iter(lengths.drain(..items));
            items = total(&taken);
            taken
        };
        let lengths = self.counts.iter_mut().chain(&mut self.inner).map(take).collect();
        Self::nested(self.cells.take_first(items), lengths)
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        let lengths: usize =
            self.counts.iter().chain(&self.inner).map(|lengths| size_of_val(&lengths[..])).sum();
        lengths
            + match &self.cells {
                Cells::Numbers(_, bytes) => bytes.len(),
                Cells::Words(words) => words.text.len() + size_of_val(&words.ends[..]),
            }
    }
    /// The number of entries.
    pub fn entries(&self) -> usize {
        self.counts.as_ref().map_or(self.cells.len(), Vec::len)
    }

    /// Appends `more`, whose numbers must have the type of those so far. If only one of the two holds
    /// words, the other's numbers become words too.
    pub fn append(&mut self, more: Self) {
        if self.entries() == 0 {
            *self = more;
            return;
        }
        let levels = self.counts.iter_mut().chain(&mut self.inner);
        levels.zip(more.counts.iter().chain(&more.inner)).for_each(|(all, more)| all.extend(more));
        match (&mut self.cells, more.cells) {
            (cells, more) if cells.is_empty() => *cells = more,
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

/// A sequence of values of one type.
#[derive(Clone, PartialEq, Eq)]
pub enum Cells {
    /// Numbers of one type, in the host's byte order.
    Numbers(ElementType, Vec<u8>),
    /// Strings, or values that the file stores as text.
    Words(Words),
}

impl Cells {
    fn take_first(&mut self, len: usize) -> Self {
        let rest = match self {
            Self::Numbers(element, bytes) => {
                Self::Numbers(*element, bytes.split_off(len * element.size()))
            }
            Self::Words(Words { text, ends }) => {
                let start = len.checked_sub(1).map_or(0, |last| ends[last]);
                let ends = ends.drain(len..).map(|end| end - start).collect();
                Self::Words(Words { text: text.split_off(start), ends })
            }
        };
        std::mem::replace(self, rest)
    }
    /// How many cells from `position` on are known to be equal. That is at least one.
    pub(crate) fn repeats(&self, position: usize) -> usize {
        fn of<const SIZE: usize>(bytes: &[u8], position: usize) -> usize {
            let cells = &bytes.as_chunks::<SIZE>().0[position..];
            cells.iter().take_while(|&cell| *cell == cells[0]).count()
        }
        match self {
            Self::Numbers(element, bytes) if element.size() == 8 => of::<8>(bytes, position),
            Self::Numbers(element, bytes) if element.size() == 4 => of::<4>(bytes, position),
            _ => 1,
        }
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(element, bytes) => bytes.len() / element.size(),
            Self::Words(words) => words.ends.len(),
        }
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value at `position`, if these are numbers.
    pub fn number(&self, position: usize) -> Option<Value> {
        let Self::Numbers(element, bytes) = self else { return None };
        Some(element.read(&bytes[position * element.size()..][..element.size()]))
    }

    /// The value at `position`, if these are numbers of an integer type.
    pub fn integer(&self, position: usize) -> Option<i128> {
        self.number(position)?.to_integer()
    }

    /// The type of the values, if they are numbers.
    pub fn element(&self) -> Option<ElementType> {
        if let Self::Numbers(element, _) = self { Some(*element) } else { None }
    }

    /// The value at `position` as text for a message.
    pub fn show(&self, position: usize) -> String {
        match self {
            Self::Words(words) => words.get(position).to_owned(),
            Self::Numbers(..) => self.number(position).iter().map(Value::to_string).collect(),
        }
    }

    /// Spells the values out. Two numbers of any types give the same word only if they are equal.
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

    /// Copies the values at `positions`, in that order.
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
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Words {
    text: String,
    ends: Vec<usize>,
}

impl Words {
    /// Appends a string.
    pub fn push(&mut self, word: &str) {
        self.text += word;
        self.ends.push(self.text.len());
    }

    /// The string at `position`.
    pub fn get(&self, position: usize) -> &str {
        &self.text
            [position.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[position]]
    }

    /// The strings, in order.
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
