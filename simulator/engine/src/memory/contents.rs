//! The bytes of one allocation, which cost memory only where they have been written.
//!
//! The system hands out zeroed pages as they are first written. But memory that nothing has written
//! should not read as zero, because that hides faults. So each byte is stored XORed with a key, which
//! is the value that the untouched bytes have.

use std::ops::Range;

use memmap2::{MmapMut, MmapOptions};

use super::mapping::HostMapping;
use crate::registers::JUNK;

/// Smaller allocations come from the heap, because a mapping takes two system calls.
const LEAST_MAPPED: usize = 64 << 10;

enum Backing {
    Heap(Box<[u8]>),
    Mapped(MmapMut),
    Host(HostMapping),
}

pub struct Contents {
    backing: Backing,
    pub key: u8,
    /// Whether all stored bytes are still zero, so that the key alone can fill them.
    pub is_untouched: bool,
}

impl Contents {
    /// Returns `None` if the host has no room for so many bytes.
    pub fn new(len: usize) -> Option<Self> {
        let backing = match len {
            ..LEAST_MAPPED => Backing::Heap(bytemuck::try_zeroed_slice_box(len).ok()?),
            _ => Backing::Mapped(MmapOptions::new().len(len).no_reserve_swap().map_anon().ok()?),
        };
        Some(Self { backing, key: JUNK, is_untouched: true })
    }

    /// The host reads these bytes as they are stored, so their key stays 0.
    pub fn shared_with_host(mapping: HostMapping) -> Self {
        Self { backing: Backing::Host(mapping), key: 0, is_untouched: false }
    }

    #[inline]
    pub fn stored(&self) -> &[u8] {
        match &self.backing {
            Backing::Heap(bytes) => bytes,
            Backing::Mapped(bytes) => bytes,
            Backing::Host(mapping) => mapping.bytes(),
        }
    }

    #[inline]
    pub fn stored_mut(&mut self) -> &mut [u8] {
        self.is_untouched = false;
        match &mut self.backing {
            Backing::Heap(bytes) => bytes,
            Backing::Mapped(bytes) => bytes,
            Backing::Host(mapping) => mapping.bytes_mut(),
        }
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) {
        copy_with_key(into, &self.stored()[offset..], self.key);
    }

    /// The system gives many pages at once far quicker than one at a time. It may refuse to.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn take_pages(&self, range: Range<usize>) {
        #[cfg(target_os = "linux")]
        if let (Backing::Mapped(map), LEAST_MAPPED..) = (&self.backing, range.len()) {
            _ = map.advise_range(memmap2::Advice::PopulateWrite, range.start, range.len());
        }
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.take_pages(offset..offset + bytes.len());
        let key = self.key;
        copy_with_key(&mut self.stored_mut()[offset..][..bytes.len()], bytes, key);
    }

    pub fn fill(&mut self, range: Range<usize>, byte: u8) {
        if self.is_untouched && (byte == self.key || range.len() == self.stored().len()) {
            self.key = byte;
        } else {
            let stored = byte ^ self.key;
            self.stored_mut()[range].fill(stored);
        }
    }
}

/// Fills `into` from the start of `from`, with each byte XORed with `key`.
#[inline(always)]
pub fn copy_with_key(into: &mut [u8], from: &[u8], key: u8) {
    let from = &from[..into.len()];
    for (byte, source) in into.iter_mut().zip(from) {
        *byte = source ^ key;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn keyed_and_mapped_bytes_behave_like_a_vector(
            len in prop_oneof![1..300_usize, LEAST_MAPPED..2 * LEAST_MAPPED],
            steps in prop::collection::vec((0..3_u8, any::<[usize; 2]>(), prop_oneof![Just(JUNK), any::<u8>()]), 0..6),
        ) {
            let (mut contents, mut vector) = (Contents::new(len).unwrap(), vec![JUNK; len]);
            for (action, ends, byte) in steps {
                let [a, b] = ends.map(|end| end % len);
                let range = if action == 0 { 0..len } else { a.min(b)..a.max(b) };
                vector[range.clone()].fill(byte);
                match action {
                    2 => contents.write(range.start, &vector[range]),
                    _ => contents.fill(range, byte),
                }
            }
            let mut read = vec![0; len];
            contents.read(0, &mut read);
            prop_assert!(read == vector);
        }
    }
}
