//! The part of an allocation that a view covers.

use std::borrow::Cow;
use std::ops::Range;

use super::{AllocationId, Home, Object};

/// A named range of an allocation.
#[derive(Debug, Clone)]
pub struct Span {
    /// The allocation.
    pub allocation: AllocationId,
    /// The size of all of it.
    pub allocation_bytes: usize,
    /// The bytes that the span covers.
    pub range: Range<usize>,
    /// The byte of the allocation from which messages count.
    pub origin: usize,
    /// An identifier, or else a phrase.
    pub name: Cow<'static, str>,
    /// The size of its elements, if it has a type.
    pub element_size: Option<usize>,
}

impl Span {
    /// What messages call the element that holds the allocation's byte at `offset`.
    pub fn describe(&self, offset: usize) -> String {
        let home = Home::Device { allocation: self.allocation, bytes: self.allocation_bytes };
        let object = Object::new(home, self.name.clone(), 0, self.range.clone());
        let object = Object { element_size: self.element_size, ..object };
        let within = offset - self.origin;
        match self.element_size {
            Some(size) => object.describe((within - within % size) as u64, size),
            None => format!("byte {within} of {}", object.title()),
        }
    }
}
