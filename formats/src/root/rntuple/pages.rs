//! Reads the elements of one column in order, with one page in memory at a time.

use std::rc::Rc;
use std::sync::Arc;

use coincide_core::table::{ElementType, Value};

use super::encodings::{Contents, Encoding};
use super::envelopes::{Blobs, Cluster, Page};
use crate::root::error::RootError::{self, Damaged};

/// The most that one page may take once it is decoded. ROOT's pages have 1 MiB.
const MAX_PAGE_BYTES: usize = 1 << 30;
const MAX_ZEROS: usize = 1 << 24;

/// A column of a field.
#[derive(Clone)]
pub struct Column {
    /// The id and the encoding of each column that may hold its elements in a cluster.
    pub representations: Vec<(usize, Result<Encoding, RootError>)>,
    /// The number of elements from before the field was added, which count as zero.
    pub zeros: u64,
}

impl Column {
    /// The type of its numbers in the first representation.
    pub fn element(&self) -> Result<ElementType, RootError> {
        match self.representations.first().map(|(_, encoding)| encoding.clone()).transpose()? {
            Some(Encoding { contents: Contents::Numbers(element), .. }) => Ok(element),
            _ => Err(wrong_type()),
        }
    }
}

fn wrong_type() -> RootError {
    Damaged("a column's type does not suit its field")
}

pub struct ColumnReader {
    blobs: Rc<Blobs>,
    representations: Vec<(usize, Encoding)>,
    wanted: Contents,
    zeros: u64,
    /// Those of this cluster, of which `next_page` have been decoded.
    pages: Option<(Encoding, Arc<[Page]>)>,
    next_page: usize,
    decoded: Vec<u8>,
    position: usize,
}

impl ColumnReader {
    /// Numbers are converted to the `wanted` type.
    pub fn new(column: &Column, wanted: Contents, blobs: &Rc<Blobs>) -> Result<Self, RootError> {
        let checked = |(id, encoding): (usize, Result<Encoding, RootError>)| {
            let encoding = encoding?;
            match (encoding.contents, wanted) {
                (Contents::Numbers(stored), Contents::Numbers(wanted))
                    if stored.is_float() == wanted.is_float() =>
                {
                    Ok((id, encoding))
                }
                (stored, _) if stored == wanted => Ok((id, encoding)),
                _ => Err(wrong_type()),
            }
        };
        Ok(Self {
            blobs: blobs.clone(),
            representations: column
                .representations
                .iter()
                .cloned()
                .map(checked)
                .collect::<Result<_, _>>()?,
            wanted,
            zeros: column.zeros,
            pages: None,
            next_page: 0,
            decoded: Vec::new(),
            position: 0,
        })
    }

    pub fn enter(&mut self, cluster: &Cluster) {
        let pages = |&(id, encoding): &(usize, Encoding)| {
            Some((encoding, cluster.columns.get(id)?.clone()?))
        };
        (self.pages, self.next_page) = (self.representations.iter().find_map(pages), 0);
    }

    /// Fails unless all elements of the cluster have been read.
    pub fn leave(&self) -> Result<(), RootError> {
        let mut unread = self.pages.iter().flat_map(|(_, pages)| &pages[self.next_page..]);
        match self.position < self.decoded.len() || unread.any(|page| page.elements > 0) {
            true => Err(Damaged("a column has more elements than its entries take")),
            false => Ok(()),
        }
    }

    /// The bytes of the next `len` elements of this cluster.
    pub fn read(&mut self, len: usize) -> Result<Vec<u8>, RootError> {
        let (zeros, size) = (self.zeros.min(len as u64) as usize, self.wanted.size());
        if zeros > MAX_ZEROS {
            return Err(RootError::TooManyValues { limit: MAX_ZEROS });
        }
        self.zeros -= zeros as u64;
        let (mut bytes, len) = (vec![0; zeros * size], len.saturating_mul(size));
        while bytes.len() < len {
            if self.position == self.decoded.len() {
                (self.decoded, self.position) = (self.decode_next()?, 0);
            }
            let taken = (len - bytes.len()).min(self.decoded.len() - self.position);
            bytes.extend_from_slice(&self.decoded[self.position..][..taken]);
            self.position += taken;
        }
        Ok(bytes)
    }

    fn decode_next(&mut self) -> Result<Vec<u8>, RootError> {
        let next = self
            .pages
            .as_ref()
            .and_then(|(encoding, pages)| Some((encoding, pages.get(self.next_page)?)));
        let (encoding, page) =
            next.ok_or(Damaged("a column has fewer elements than its entries take"))?;
        let limit = MAX_PAGE_BYTES / encoding.contents.size().max(self.wanted.size());
        if page.elements > limit {
            return Err(RootError::TooManyValues { limit });
        }
        self.next_page += 1;
        let stored = self.blobs.page(page, (page.elements * encoding.bits).div_ceil(8) as u64)?;
        let bytes = encoding.decode(stored, page.elements);
        match (encoding.contents, self.wanted) {
            (Contents::Numbers(from), Contents::Numbers(to)) if from != to => {
                convert(&bytes, from, to)
            }
            _ => Ok(bytes),
        }
    }
}

fn convert(bytes: &[u8], from: ElementType, to: ElementType) -> Result<Vec<u8>, RootError> {
    let mut converted = Vec::with_capacity(bytes.len() / from.size() * to.size());
    for value in bytes.chunks_exact(from.size()).map(|cell| from.read(cell)) {
        let value = match to {
            ElementType::F32 => Some(Value::F32(value.to_f64() as f32)),
            ElementType::F64 => Some(Value::F64(value.to_f64())),
            _ => value.to_integer().and_then(|whole| to.integer(whole)),
        };
        converted
            .extend_from_slice(value.ok_or(Damaged("a number does not fit its field"))?.bytes());
    }
    Ok(converted)
}
