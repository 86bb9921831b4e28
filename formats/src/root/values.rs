//! Reads a leaf's values entry by entry, with one basket in memory at a time.

use coincide_core::table::ElementType;

use super::baskets::{Basket, Baskets};
use super::cursor::Cursor;
use super::error::RootError::{self, Damaged};
use super::leaves::{Layout, Length, Scalar};
use super::records::Records;
use crate::columns::{Array, Cells, Words};

/// A reader of one leaf's values.
pub struct Values {
    /// Without one, each entry is read as a word that spells its bytes.
    layout: Option<Layout>,
    baskets: Baskets,
    counter: Option<Box<Self>>,
    next: usize,
    current: Basket,
    /// Where the entries of `current` start and end, if they are needed and known.
    bounds: Vec<usize>,
    /// The next entry of `current`, and where it starts.
    entry: usize,
    position: usize,
}

impl Values {
    pub fn new(layout: Option<Layout>, baskets: Baskets, counter: Option<Self>) -> Self {
        let (counter, current) = (counter.map(Box::new), Basket::default());
        Self {
            layout,
            baskets,
            counter,
            next: 0,
            current,
            bounds: Vec::new(),
            entry: 0,
            position: 0,
        }
    }

    pub fn read(&mut self, records: &Records, entries: usize) -> Result<Array, RootError> {
        let counted =
            self.counter.as_mut().map(|counter| counter.read(records, entries)).transpose()?;
        let depth = self.layout.as_ref().map_or(0, |layout| layout.lists.len());
        let mut decoded = Decoded {
            bytes: Vec::new(),
            words: Words::default(),
            lengths: vec![Vec::new(); depth],
        };
        for entry in 0..entries {
            while self.entry == self.current.entries {
                self.load(records)?;
            }
            let count = counted.as_ref().and_then(|counted| counted.cells.integer(entry));
            self.read_entry(count.and_then(|count| count.try_into().ok()), &mut decoded)?;
        }
        let Decoded { mut bytes, words, lengths } = decoded;
        let cells = match self.layout.as_ref().map_or(Scalar::Text, |layout| layout.scalar) {
            Scalar::Text => Cells::Words(words),
            Scalar::Flag => {
                Cells::Numbers(ElementType::U8, bytes.into_iter().map(|byte| byte.min(1)).collect())
            }
            Scalar::ObjectBits => Cells::Numbers(ElementType::U32, bytes),
            Scalar::Packed(_, element) => Cells::Numbers(element, bytes),
            Scalar::Number(element) => {
                bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
                Cells::Numbers(element, bytes)
            }
        };
        Ok(Array::nested(cells, lengths))
    }

    fn read_entry(&mut self, count: Option<u32>, decoded: &mut Decoded) -> Result<(), RootError> {
        let (bytes, span) = (&self.current.bytes, self.bounds.get(self.entry..self.entry + 2));
        let mut cursor = Cursor::new(bytes);
        cursor.skip(self.position)?;
        let len = span.map(|span| span[1] - span[0]);
        match (&self.layout, len) {
            (None, _) => {
                decoded.words.push(&cursor.take(len.unwrap_or(0))?.escape_ascii().to_string())
            }
            // Old releases of ROOT write nothing for an empty string, or for the members of no objects.
            (Some(Layout { scalar: Scalar::Text, lists, .. }), Some(0)) if lists.is_empty() => {
                decoded.words.push("")
            }
            (Some(_), Some(0)) if count == Some(0) => decoded.lengths[0].push(0),
            (Some(layout), _) => {
                cursor.skip(layout.margins[0])?;
                decoded.add(&mut cursor, layout, 0, 1, count)?;
                cursor.skip(layout.margins[1])?;
            }
        }
        (self.position, self.entry) = (cursor.position, self.entry + 1);
        if self.entry == self.current.entries && self.position != bytes.len() {
            return Err(Damaged("a basket has more bytes than its entries take"));
        }
        Ok(())
    }

    /// Once all entries are read, the baskets must have none left.
    pub fn finish(&mut self, records: &Records) -> Result<(), RootError> {
        while self.entry == self.current.entries && self.next < self.baskets.len() {
            self.load(records)?;
        }
        if self.entry < self.current.entries { Err(RootError::TooManyEntries) } else { Ok(()) }
    }

    fn load(&mut self, records: &Records) -> Result<(), RootError> {
        self.current =
            self.baskets.get(self.next).ok_or(RootError::TooFewEntries)?.load(records)?;
        (self.next, self.entry, self.position) = (self.next + 1, 0, 0);
        self.bounds = match &self.layout {
            None => self.current.bounds().unwrap_or_else(|| self.current.even_bounds()),
            Some(Layout { scalar, margins, .. })
                if matches!(scalar, Scalar::Text) || margins[0] > 0 =>
            {
                self.current.bounds().unwrap_or_default()
            }
            Some(_) => Vec::new(),
        };
        Ok(())
    }
}

/// The values of some entries. Plain numbers are still big-endian.
struct Decoded {
    bytes: Vec<u8>,
    words: Words,
    /// For each level of lists.
    lengths: Vec<Vec<u32>>,
}

impl Decoded {
    /// Reads this number of `items` that lie in `depth` lists. `count` is the value of the leaf's counter.
    fn add(
        &mut self,
        cursor: &mut Cursor<'_>,
        layout: &Layout,
        depth: usize,
        items: usize,
        count: Option<u32>,
    ) -> Result<(), RootError> {
        let Some(&length) = layout.lists.get(depth) else {
            return self.add_scalars(cursor, layout.scalar, items);
        };
        // An inner list always takes some bytes.
        cursor.clone().skip(if depth > 0 { items } else { 0 })?;
        for _ in 0..items {
            let len = match length {
                Length::Fixed(len) => len,
                Length::Stated => cursor.size()?,
                Length::Counted(_) => {
                    count.ok_or(Damaged("its counter does not hold a count"))? as usize
                }
            };
            self.lengths[depth].push(len as u32);
            self.add(cursor, layout, depth + 1, len, count)?;
        }
        Ok(())
    }

    fn add_scalars(
        &mut self,
        cursor: &mut Cursor<'_>,
        scalar: Scalar,
        len: usize,
    ) -> Result<(), RootError> {
        let mut each = |add: &dyn Fn(&mut Self, &mut Cursor<'_>) -> Result<(), RootError>| {
            (0..len).try_for_each(|_| add(self, cursor))
        };
        match scalar {
            Scalar::Text => each(&|all, cursor| cursor.string().map(|word| all.words.push(&word))),
            Scalar::ObjectBits => each(&|all, cursor| {
                cursor.object_bits().map(|bits| all.bytes.extend(bits.to_ne_bytes()))
            }),
            Scalar::Packed(packing, ElementType::F32) => each(&|all, cursor| {
                packing.read(cursor).map(|value| all.bytes.extend((value as f32).to_ne_bytes()))
            }),
            Scalar::Packed(packing, _) => each(&|all, cursor| {
                packing.read(cursor).map(|value| all.bytes.extend(value.to_ne_bytes()))
            }),
            Scalar::Flag => cursor.take(len).map(|bytes| self.bytes.extend_from_slice(bytes)),
            Scalar::Number(element) => {
                cursor.take(len * element.size()).map(|bytes| self.bytes.extend_from_slice(bytes))
            }
        }
    }
}
