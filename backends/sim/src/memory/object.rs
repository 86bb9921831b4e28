//! The objects that an address can point into, and the names that messages give them.

use crate::address::Region;
use crate::registers::LANES;

/// The widest access. Objects lie at multiples of it in their homes, so none straddles a line.
pub const WIDEST_ACCESS: usize = 16;

/// The storage that an object is part of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Device {
        allocation: u64,
        bytes: usize,
    },
    /// That of the threads' own group.
    Shared,
    /// These two belong to the frame with this storage, and are there once for each lane.
    Private(usize),
    Parameters(usize),
    KernelParameters,
}

impl Home {
    #[inline]
    pub fn is_per_lane(self) -> bool {
        matches!(self, Self::Private(_) | Self::Parameters(_))
    }

    /// Whether a write to it can reach another thread.
    #[inline]
    pub fn is_between_threads(self) -> bool {
        matches!(self, Self::Device { .. } | Self::Shared)
    }
}

/// A view, a variable, a shared array or a frame's block.
#[derive(Debug, Clone, Copy)]
pub struct Object<'a> {
    pub home: Home,
    /// An identifier, or else a phrase.
    pub name: &'a str,
    /// The address of its first byte, and that byte's offset in its home.
    pub start: u64,
    pub offset: usize,
    pub len: usize,
    pub element_size: Option<usize>,
}

impl Object<'_> {
    #[inline]
    pub fn offset_in_home(&self, lane: usize, address: u64) -> usize {
        let stride = if self.home.is_per_lane() { lane_stride(self.len) } else { 0 };
        lane * stride + self.offset + (address - self.start) as usize
    }

    /// The size by which messages index it, given that of the values that an access moves.
    pub fn indexed_by(&self, accessed: usize) -> Option<usize> {
        (!self.name.contains(' ')).then_some(self.element_size.unwrap_or(accessed))
    }

    /// What messages call all of it.
    pub fn title(&self) -> String {
        self.title_with("")
    }

    fn title_with(&self, index: &str) -> String {
        match (self.name, self.home) {
            (phrase, _) if phrase.contains(' ') => phrase.to_owned(),
            (name, Home::Shared) => format!("local `{name}{index}`"),
            (name, _) => format!("`{name}{index}`"),
        }
    }

    /// What messages call its part at `address`, where values of `accessed` bytes are moved.
    pub fn describe(&self, address: u64, accessed: usize) -> String {
        let offset = address.wrapping_sub(self.start) as i64;
        let Some(size) = self.indexed_by(accessed) else {
            return format!("byte {offset} of {}", self.name);
        };
        let is_scalar = offset == 0 && self.len == size && self.element_size.is_none();
        let index = format!("[{}]", offset.div_euclid(size as i64));
        let element = self.title_with(if is_scalar { "" } else { &index });
        match offset.rem_euclid(size as i64) {
            0 => element,
            byte => format!("byte {byte} of {element}"),
        }
    }
}

/// How far apart the lanes' copies of a block are in its home.
#[inline]
pub fn lane_stride(len: usize) -> usize {
    len.next_multiple_of(WIDEST_ACCESS)
}

/// An object with its bytes: one lane's after another's, if each has its own.
pub struct Extent<'a> {
    pub object: Object<'a>,
    pub bytes: &'a mut [u8],
    pub is_writable: bool,
}

impl<'a> Extent<'a> {
    /// One that starts where `region` does.
    #[inline]
    pub fn whole(
        region: Region,
        home: Home,
        name: &'a str,
        offset: usize,
        bytes: &'a mut [u8],
    ) -> Self {
        let len = if home.is_per_lane() { bytes.len() / LANES } else { bytes.len() };
        let object = Object { home, name, start: region.start(), offset, len, element_size: None };
        Self { object, bytes, is_writable: home != Home::KernelParameters }
    }
}
