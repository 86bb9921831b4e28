//! Pinned and managed memory, which the host and kernels both reach at one address.
//!
//! As on a GPU, the host must leave such memory alone while enqueued work uses it.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};

use super::unwritten;

/// The addresses on either side that belong to nothing else, so that a near miss names this memory.
pub const MARGIN: usize = 64 << 10;

/// Zeroed memory that is mapped for the host. Its clones are the same memory.
#[derive(Clone)]
pub struct HostMapping {
    map: Arc<MmapRaw>,
    /// Where its bytes lie in the mapping.
    bytes: Range<usize>,
}

impl HostMapping {
    /// Memory that only this process has.
    pub fn new(len: usize) -> io::Result<Self> {
        let map = MmapOptions::new().len(len + 2 * MARGIN).no_reserve_swap().map_anon()?;
        Ok(Self { map: Arc::new(map.into()), bytes: MARGIN..MARGIN + len })
    }

    /// Part of a `file`, which another process maps too.
    pub fn of_file(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        Ok(Self {
            map: MmapOptions::new().offset(offset).len(len).map_raw(file)?.into(),
            bytes: 0..len,
        })
    }

    /// Makes its contents those of memory that nothing has written.
    pub fn mark_unwritten(&mut self) {
        // The system gives many pages at once far quicker than one at a time. It may refuse to.
        #[cfg(target_os = "linux")]
        let _ = self.map.advise_range(
            memmap2::Advice::PopulateWrite,
            self.bytes.start,
            self.bytes.len().min(unwritten::MAX_MARKED_BYTES),
        );
        unwritten::mark(self.bytes_mut());
    }

    fn start(&self) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(self.bytes.start)
    }

    /// The address of its first byte, for the host and for kernels.
    pub fn address(&self) -> u64 {
        self.start().addr() as u64
    }

    /// The contents.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped for as long as `self` lives. Another clone writes it only for
        // work that the host has enqueued with its address, and must wait for.
        unsafe { std::slice::from_raw_parts(self.start(), self.bytes.len()) }
    }

    /// The contents, for writing.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`. The engine's own clone is used only while work runs.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.bytes.len()) }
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
