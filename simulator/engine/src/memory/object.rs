//! The objects that an address can point into, and the names that messages give them.

use std::borrow::Cow;
use std::ops::Range;

use coincide_core::backend::Permission;

use super::AllocationId;

/// The storage that an object is part of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// An allocation in global memory.
    Device {
        /// Which it is.
        allocation: AllocationId,
        /// The size of all of it.
        bytes: usize,
    },
    /// The shared memory of the threads' own group.
    Shared,
    /// The `.local` variables of the frame with this storage. Each lane has its own.
    Private(usize),
    /// Likewise its `.param` variables.
    Parameters(usize),
    /// The kernel's parameters.
    KernelParameters,
}

impl Home {
    /// Whether each lane has its own.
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
#[derive(Debug, Clone)]
pub struct Object {
    /// The storage that it is part of.
    pub home: Home,
    /// An identifier, or else a phrase.
    pub name: Cow<'static, str>,
    /// The address of its first byte.
    pub start: u64,
    /// That byte's offset in its home. It is aligned as the address is, so no access straddles a line.
    pub offset: usize,
    /// Its size.
    pub len: usize,
    /// The size of its elements, if it has a type.
    pub element_size: Option<usize>,
    /// Whether kernels may write it.
    pub is_writable: bool,
    /// What its owner has promised about the way in which kernels use it.
    pub permission: Permission,
    /// Whether the host has it mapped for reading, so that kernels may not write it meanwhile.
    pub is_lent: bool,
    /// Whether the host can read and write it directly.
    pub is_host_visible: bool,
    /// A launch can reach it only if this has a bit in common with its own [`Grid::devices`](crate::machine::Grid).
    pub devices: u64,
    /// A number that its owner has given it.
    pub tag: u64,
}

impl Object {
    /// A writable `range` of a home that has no type, at the address `start`.
    #[inline]
    pub fn new(home: Home, name: Cow<'static, str>, start: u64, range: Range<usize>) -> Self {
        let (offset, len) = (range.start, range.len());
        Self {
            home,
            name,
            start,
            offset,
            len,
            element_size: None,
            is_writable: true,
            permission: Permission::default(),
            is_lent: false,
            is_host_visible: false,
            devices: u64::MAX,
            tag: 0,
        }
    }

    /// Whether kernels may not use it in every way.
    #[inline]
    pub fn is_restricted(&self) -> bool {
        self.permission != Permission::ReadWrite || self.is_lent
    }

    /// Whether it has the byte at `address`.
    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.len as u64
    }

    /// Whether its name is an identifier, and not a phrase.
    pub fn has_identifier(&self) -> bool {
        !self.name.contains(' ')
    }

    /// The size by which messages index it, given that of the values that an access moves.
    pub fn indexed_by(&self, accessed: usize) -> Option<usize> {
        self.has_identifier().then_some(self.element_size.unwrap_or(accessed))
    }

    /// What messages call all of it.
    pub fn title(&self) -> String {
        self.title_with("")
    }

    /// What messages call the part of it that the source writes as `path`, such as `ws.bins[3]`.
    pub fn title_of(&self, path: &str) -> String {
        if self.home == Home::Shared { format!("local `{path}`") } else { format!("`{path}`") }
    }

    fn title_with(&self, index: &str) -> String {
        match &*self.name {
            phrase if phrase.contains(' ') => phrase.to_owned(),
            name => self.title_of(&format!("{name}{index}")),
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
