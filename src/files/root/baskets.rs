//! A leaf's values, entry by entry, with one basket in memory at a time.

use std::sync::Arc;

use super::cursor::{Cursor, damaged};
use super::records::{Key, Records};
use super::tree::{Layout, Length};
use crate::files::columns::{Array, Cells};

/// Those of one branch, in order.
pub type Baskets = Arc<[Stored]>;

pub enum Stored {
    At(u64),
    /// One that had not been written when the tree was saved.
    InTree(Basket),
}

#[derive(Clone, Default)]
pub struct Basket {
    entries: usize,
    bytes: Vec<u8>,
}

struct Header {
    key: Key,
    entries: usize,
    /// Of the key and the values.
    len: usize,
    flag: u8,
}

impl Header {
    fn read(cursor: &mut Cursor<'_>) -> Result<Self, String> {
        let (key, _version, _room) = (Key::read(cursor)?, cursor.u16()?, cursor.i32()?);
        let has_features = cursor.i32()? < 0;
        cursor.skip(has_features.into())?;
        let (entries, len, flag) = (cursor.size()?, cursor.size()?, cursor.u8()?);
        if key.class != "TBasket" || len < key.len {
            return Err(damaged("a basket is not where its branch says"));
        }
        Ok(Self { key, entries, len, flag })
    }
}

impl Basket {
    fn in_record(record: &[u8]) -> Result<Self, String> {
        let Header { key, entries, len, .. } = Header::read(&mut Cursor::new(record))?;
        let mut bytes = key.unpack(record)?;
        bytes.truncate(len - key.len);
        Ok(Self { entries, bytes })
    }

    pub fn in_tree(cursor: &mut Cursor<'_>) -> Result<Self, String> {
        let Header { key, entries, len, flag } = Header::read(cursor)?;
        if entries == 0 || flag % 80 == 0 {
            return Ok(Self::default());
        }
        // The entries' offsets, and their displacements.
        let arrays = if flag >= 80 || flag % 10 == 2 { 0 } else { 1 + usize::from(flag > 40) };
        (0..arrays).try_for_each(|_| cursor.size().and_then(|len| cursor.skip(4 * len)))?;
        Ok(Self { entries, bytes: cursor.take(len)?[key.len..].to_vec() })
    }
}

pub struct Values {
    layout: Layout,
    baskets: Baskets,
    counter: Option<Box<Self>>,
    next: usize,
    /// With the entries that are left in it.
    current: Basket,
    position: usize,
}

impl Values {
    pub fn new(layout: Layout, baskets: Baskets, counter: Option<Self>) -> Self {
        let (counter, current) = (counter.map(Box::new), Basket::default());
        Self { layout, baskets, counter, next: 0, current, position: 0 }
    }

    pub fn read(&mut self, records: &Records, entries: usize) -> Result<Array, String> {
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
                    count.ok_or_else(|| damaged("its counter does not hold a count"))? as usize
                }
            };
            bytes.extend_from_slice(cursor.take(count * element.size())?);
            counts.push(count as u32);
            cursor.skip(after)?;
            (self.position, self.current.entries) = (cursor.position, self.current.entries - 1);
            if self.current.entries == 0 && self.position != self.current.bytes.len() {
                return Err(damaged("a basket has more bytes than its entries take"));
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

    fn load(&mut self, records: &Records) -> Result<(), String> {
        self.current = match self.baskets.get(self.next) {
            Some(&Stored::At(address)) => Basket::in_record(&records.read(address)?)?,
            Some(Stored::InTree(basket)) => basket.clone(),
            _ => return Err("it has fewer entries than its tree".into()),
        };
        (self.next, self.position) = (self.next + 1, 0);
        Ok(())
    }
}
