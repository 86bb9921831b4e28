//! Reads a leaf's values entry by entry, with one basket in memory at a time.

use std::sync::Arc;

use super::cursor::Cursor;
use super::error::RootError::{self, Damaged};
use super::leaves::{Layout, Length};
use super::records::{Key, Records};
use crate::columns::{Array, Cells, Words};

/// An entry can be an empty list, which takes no bytes, but ROOT closes a basket long before this.
const MAX_EMPTY_ENTRIES: usize = 1 << 24;

/// The baskets of one branch, in order.
pub type Baskets = Arc<[Stored]>;

/// Where a basket is stored.
pub enum Stored {
    /// The basket has its own record at this address.
    At(u64),
    /// The basket is inside the tree, because it had not been written when the tree was saved.
    InTree(Basket),
}

#[derive(Clone, Default)]
pub struct Basket {
    entries: usize,
    bytes: Vec<u8>,
    /// Where each entry starts, as it is stored, if the basket says so.
    offsets: Vec<u8>,
    key_len: usize,
}

impl Stored {
    pub fn address(&self) -> Option<u64> {
        if let Self::At(address) = self { Some(*address) } else { None }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::InTree(basket) if basket.bytes.is_empty())
    }

    fn load(&self, records: &Records) -> Result<Basket, RootError> {
        match self {
            Self::At(address) => Basket::in_record(&records.read(*address)?),
            Self::InTree(basket) => Ok(basket.clone()),
        }
    }
}

/// A word for each entry of a branch that cannot be decoded, which spells the entry's bytes.
pub fn spell(baskets: &Baskets, records: &Records) -> Result<Array, RootError> {
    let mut words = Words::default();
    for stored in baskets.iter() {
        let basket = stored.load(records)?;
        if basket.entries > basket.bytes.len().max(MAX_EMPTY_ENTRIES) {
            return Err(Damaged("a basket has more entries than bytes"));
        }
        for entry in basket.bounds().windows(2) {
            words.push(&basket.bytes[entry[0]..entry[1]].escape_ascii().to_string());
        }
    }
    Ok(Array { cells: Cells::Words(words), counts: None })
}

struct Header {
    key: Key,
    entries: usize,
    /// The length of the key and the values together.
    len: usize,
    flag: u8,
}

impl Header {
    fn read(cursor: &mut Cursor<'_>) -> Result<Self, RootError> {
        let (key, _version, _room) = (Key::read(cursor)?, cursor.u16()?, cursor.i32()?);
        let has_features = cursor.i32()? < 0;
        cursor.skip(has_features.into())?;
        let (entries, len, flag) = (cursor.size()?, cursor.size()?, cursor.u8()?);
        if key.class != "TBasket" || len < key.len {
            return Err(Damaged("a basket is not where its branch says"));
        }
        Ok(Self { key, entries, len, flag })
    }
}

impl Basket {
    fn in_record(record: &[u8]) -> Result<Self, RootError> {
        let Header { key, entries, len, .. } = Header::read(&mut Cursor::new(record))?;
        let mut bytes = key.unpack(record)?;
        let after = bytes.split_off(bytes.len().min(len - key.len));
        let offsets = after.get(4..).unwrap_or_default().to_vec();
        Ok(Self { entries, bytes, offsets, key_len: key.len })
    }

    pub fn in_tree(cursor: &mut Cursor<'_>) -> Result<Self, RootError> {
        let Header { key, entries, len, flag } = Header::read(cursor)?;
        if entries == 0 || flag % 80 == 0 {
            return Ok(Self::default());
        }
        // The entries' offsets, and their displacements.
        let arrays = if flag >= 80 || flag % 10 == 2 { 0 } else { 1 + usize::from(flag > 40) };
        let arrays = (0..arrays).map(|_| cursor.size().and_then(|len| cursor.take(4 * len)));
        let arrays = arrays.collect::<Result<Vec<_>, _>>()?;
        let offsets = arrays.first().copied().unwrap_or_default().to_vec();
        Ok(Self {
            entries,
            bytes: cursor.take(len)?[key.len..].to_vec(),
            offsets,
            key_len: key.len,
        })
    }

    /// Where each entry starts, and where the last one ends. Without offsets the bytes are shared
    /// out evenly, which is right for entries of one size and leaves no byte out for any other.
    fn bounds(&self) -> Vec<usize> {
        let stored = self.offsets.as_chunks().0.iter().take(self.entries);
        let stored = stored.map(|&offset| u32::from_be_bytes(offset) as usize);
        let mut bounds: Vec<usize> = if self.offsets.starts_with(&[0; 4]) {
            // With ROOT's `kGenerateOffsetMap`, each is the size of the entry before it.
            let add = |start: &mut usize, size| {
                *start += size;
                Some(*start)
            };
            stored.scan(0, add).collect()
        } else {
            stored.map(|offset| offset.saturating_sub(self.key_len)).collect()
        };
        bounds.push(self.bytes.len());
        if bounds.len() == self.entries + 1 && bounds[0] == 0 && bounds.is_sorted() {
            return bounds;
        }
        let entries = self.entries.max(1);
        (0..=entries).map(|entry| entry * self.bytes.len() / entries).collect()
    }
}

/// A reader of one leaf's values.
pub struct Values {
    layout: Layout,
    baskets: Baskets,
    counter: Option<Box<Self>>,
    next: usize,
    /// The basket that is being read. Its `entries` counts those that are left.
    current: Basket,
    position: usize,
}

impl Values {
    pub fn new(layout: Layout, baskets: Baskets, counter: Option<Self>) -> Self {
        let (counter, current) = (counter.map(Box::new), Basket::default());
        Self { layout, baskets, counter, next: 0, current, position: 0 }
    }

    pub fn read(&mut self, records: &Records, entries: usize) -> Result<Array, RootError> {
        let Layout { element, is_bool, length, margins: [before, after] } = self.layout;
        let counted =
            self.counter.as_mut().map(|counter| counter.read(records, entries)).transpose()?;
        let (mut bytes, mut counts) = (Vec::new(), Vec::new());
        for entry in 0..entries {
            while self.current.entries == 0 {
                self.load(records)?;
            }
            let mut cursor = Cursor::new(&self.current.bytes);
            cursor.skip(self.position + before)?;
            let count = match length {
                Length::One => 1,
                Length::Fixed(len) => len,
                Length::Stated => cursor.size()?,
                Length::Counted(_) => {
                    let count = counted.as_ref().and_then(|counted| counted.cells.integer(entry));
                    let count = count.and_then(|count| u32::try_from(count).ok());
                    count.ok_or(Damaged("its counter does not hold a count"))? as usize
                }
            };
            bytes.extend_from_slice(cursor.take(count * element.size())?);
            counts.push(count as u32);
            cursor.skip(after)?;
            (self.position, self.current.entries) = (cursor.position, self.current.entries - 1);
            if self.current.entries == 0 && self.position != self.current.bytes.len() {
                return Err(Damaged("a basket has more bytes than its entries take"));
            }
        }
        bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
        if is_bool {
            bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
        Ok(Array {
            cells: Cells::Numbers(element, bytes),
            counts: (length != Length::One).then_some(counts),
        })
    }

    /// Once all entries of the tree are read, the branch must have none left.
    pub fn finish(&mut self, records: &Records) -> Result<(), RootError> {
        while self.current.entries == 0 && self.next < self.baskets.len() {
            self.load(records)?;
        }
        if self.current.entries > 0 { Err(RootError::TooManyEntries) } else { Ok(()) }
    }

    fn load(&mut self, records: &Records) -> Result<(), RootError> {
        let stored = self.baskets.get(self.next).ok_or(RootError::TooFewEntries)?;
        self.current = stored.load(records)?;
        (self.next, self.position) = (self.next + 1, 0);
        Ok(())
    }
}
