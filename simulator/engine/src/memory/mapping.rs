//! Pinned and managed memory, which the host and kernels both reach at one address.
//!
//! As on a GPU, the host must leave such memory alone while enqueued work uses it.

#![allow(unsafe_code)]

use std::io;
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};

/// The addresses on either side that belong to nothing else, so that a near miss names this memory.
pub const MARGIN: usize = 64 << 10;

/// Zeroed memory that is mapped for the host. Its clones are the same memory.
#[derive(Clone)]
pub struct HostMapping {
    map: Arc<MmapRaw>,
    len: usize,
}

impl HostMapping {
    pub(super) fn new(len: usize) -> io::Result<Self> {
        let map = MmapOptions::new().len(len + 2 * MARGIN).no_reserve_swap().map_anon()?;
        // The system gives many pages at once far quicker than one at a time. It may refuse to.
        #[cfg(target_os = "linux")]
        let _ = map.advise_range(
            memmap2::Advice::PopulateWrite,
            MARGIN,
            len.min(super::unwritten::MAX_MARKED_BYTES),
        );
        Ok(Self { map: Arc::new(map.into()), len })
    }

    fn start(&self) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(MARGIN)
    }

    /// The address of its first byte, for the host and for kernels.
    pub fn address(&self) -> u64 {
        self.start().addr() as u64
    }

    /// The contents.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped for as long as `self` lives. Another clone writes it only for
        // work that the host has enqueued with its address, and must wait for.
        unsafe { std::slice::from_raw_parts(self.start(), self.len) }
    }

    /// The contents, for writing.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`. The engine's own clone is used only while work runs.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn two_clones_behave_like_one_vector(
            len in 1..20_000_usize,
            writes in prop::collection::vec(any::<(usize, u8, bool)>(), 0..20),
        ) {
            let (first, mut vector) = (HostMapping::new(len).unwrap(), vec![0; len]);
            let mut clones = [first.clone(), first];
            for (offset, byte, is_second) in writes {
                clones[usize::from(is_second)].bytes_mut()[offset % len] = byte;
                vector[offset % len] = byte;
            }
            prop_assert!(clones.iter().all(|clone| clone.bytes() == vector));
            prop_assert_eq!(clones[0].address(), clones[1].bytes().as_ptr().addr() as u64);
        }
    }
}
