//! The bytes of a draft's lines. They are thrown away after each launch, so a large launch would spend
//! much of its time on page faults if they lay in small pages.

use std::ops::{Deref, DerefMut};

use memmap2::{MmapMut, MmapOptions};

use crate::lines::LINE_BYTES;

/// Up to so many bytes lie on the heap.
const MOST_ON_HEAP: usize = 64 << 10;
/// A mapping has at least so much room, which costs nothing until it is used.
const LEAST_MAPPED: usize = 64 << 20;

/// Room for lines, of which the draft knows how many are used.
pub(super) enum Copies {
    Heap(Vec<u8>),
    Mapped(MmapMut),
}

impl Default for Copies {
    fn default() -> Self {
        Self::Heap(Vec::new())
    }
}

impl Copies {
    /// The zeroed room for the line with `number`, which is the first that is not used.
    #[inline]
    pub fn new_line(&mut self, number: usize) -> &mut [u8] {
        if self.len() == number * LINE_BYTES {
            self.grow();
        }
        &mut self[number * LINE_BYTES..][..LINE_BYTES]
    }

    #[cold]
    fn grow(&mut self) {
        let len = (2 * self.len()).max(8 * LINE_BYTES);
        let map = || {
            MmapOptions::new().len((8 * len).max(LEAST_MAPPED)).no_reserve_swap().map_anon().ok()
        };
        let mut grown = match (len > MOST_ON_HEAP).then(map).flatten() {
            Some(map) => {
                #[cfg(target_os = "linux")]
                let _ = map.advise(memmap2::Advice::HugePage);
                Self::Mapped(map)
            }
            None => Self::Heap(vec![0; len]),
        };
        grown[..self.len()].copy_from_slice(self);
        *self = grown;
    }
}

impl Deref for Copies {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

impl DerefMut for Copies {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}
