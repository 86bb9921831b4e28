//! Reads baskets, each of which holds some consecutive entries of one branch.

use std::sync::Arc;

use super::cursor::Cursor;
use super::error::RootError::{self, Damaged};

use super::records::{Key, Records};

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
    pub entries: usize,
    pub bytes: Vec<u8>,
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

    pub fn load(&self, records: &Records) -> Result<Basket, RootError> {
        let basket = match self {
            Self::At(address) => Basket::in_record(&records.read(*address)?)?,
            Self::InTree(basket) => basket.clone(),
        };
        if basket.entries > basket.bytes.len().max(MAX_EMPTY_ENTRIES) {
            return Err(Damaged("a basket has more entries than bytes"));
        }
        Ok(basket)
    }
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

    /// Where each entry starts, and where the last one ends, if the basket says so.
    pub fn bounds(&self) -> Option<Vec<usize>> {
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
        (bounds.len() == self.entries + 1 && bounds[0] == 0 && bounds.is_sorted()).then_some(bounds)
    }

    /// Shares the bytes out evenly, which is right for entries of one size and leaves no byte out for any other.
    pub fn even_bounds(&self) -> Vec<usize> {
        let entries = self.entries.max(1);
        (0..=entries).map(|entry| entry * self.bytes.len() / entries).collect()
    }
}
