//! The part of an allocation that a copy or a fill uses.

use super::Object;

/// A view as the checks know it, with its offsets in the allocation for addresses.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub allocation: u64,
    pub allocation_bytes: usize,
    pub object: Object<'a>,
}

impl Span<'_> {
    pub fn range(&self) -> std::ops::Range<usize> {
        self.object.offset..self.object.offset + self.object.len
    }

    /// What messages call the element that holds the allocation's byte at `offset`.
    pub fn describe(&self, offset: usize) -> String {
        match self.object.element_size {
            Some(size) => {
                self.object.describe((offset - (offset - self.object.offset) % size) as u64, size)
            }
            None => format!("byte {} of {}", offset - self.object.offset, self.object.title()),
        }
    }
}
