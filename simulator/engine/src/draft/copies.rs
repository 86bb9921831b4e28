//! The bytes of a draft's lines. They are thrown away after each launch, so a large launch would spend
//! much of its time on page faults if they lay in small pages.

use std::ops::{Deref, DerefMut};

#[cfg(target_os = "linux")]
use memmap2::Advice;
use memmap2::{MmapMut, MmapOptions};

use crate::lines::LINE_BYTES;

/// Up to so many bytes lie on the heap.
const MOST_ON_HEAP: usize = 64 << 10;
/// A mapping has at least so much room, which costs nothing until it is used.
const LEAST_MAPPED: usize = 64 << 20;

/// A huge page is worth clearing only for a draft that has outgrown this.
#[cfg(target_os = "linux")]
const IN_SMALL_PAGES: usize = 2 << 20;
const TAKEN_AT_ONCE: usize = MOST_ON_HEAP;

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
        if (number * LINE_BYTES).is_multiple_of(TAKEN_AT_ONCE) {
            self.take_pages(number * LINE_BYTES);
        }
        &mut self[number * LINE_BYTES..][..LINE_BYTES]
    }

    /// The system gives many pages at once far quicker than one at a time. It may refuse to.
    #[cold]
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    fn take_pages(&self, start: usize) {
        #[cfg(target_os = "linux")]
        if let Self::Mapped(map) = self {
            _ = map.advise_range(Advice::PopulateWrite, start, TAKEN_AT_ONCE);
        }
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
                let _ =
                    map.advise_range(Advice::HugePage, IN_SMALL_PAGES, map.len() - IN_SMALL_PAGES);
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
