//! Where each state space lies among the generic addresses.
//!
//! Every object lies alone in a stretch that is far larger than itself, so an address says which
//! object it was meant for even when it misses. Shared and private addresses must fit in 32 bits,
//! and are cut into slots of 1 MiB. Any address outside these spaces is one of global memory.

use std::ops::Range;

use crate::types::Space;

const SPACE_BITS: u32 = 36;
const SLOT_BITS: u32 = 20;

const SHARED: u64 = 1;
const PRIVATE: u64 = 2;
const KERNEL_PARAMETERS: u64 = 3;
const FUNCTIONS: u64 = 4;

/// The addresses of constant memory. These and [`DEVICE_MEMORY`] are valid pointers on the host, and
/// lie where an operating system maps nothing unless it is asked to.
pub const CONSTANT_MEMORY: Range<u64> = 16 << 40..20 << 40;
/// The addresses of the device's own global memory.
pub const DEVICE_MEMORY: Range<u64> = 20 << 40..80 << 40;

/// What an address was meant for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Region {
    /// Global or constant memory, or nothing.
    Global,
    /// A slot of the group's memory.
    Shared(usize),
    /// The `.local` variables of the call at a depth.
    Private(u32),
    /// The `.param` variables of the call at a depth.
    CallParameters(u32),
    /// The kernel's own parameters.
    KernelParameters,
}

impl Region {
    /// The region that a generic address points into.
    #[inline]
    pub fn of(address: u64) -> Self {
        // Slot 0 is the null pointer's, and wraps round to one that nothing has.
        let slot = (address as u32 >> SLOT_BITS).wrapping_sub(1);
        match address >> SPACE_BITS {
            SHARED => Self::Shared(slot as usize),
            PRIVATE if slot.is_multiple_of(2) => Self::Private(slot / 2),
            PRIVATE => Self::CallParameters(slot / 2),
            KERNEL_PARAMETERS => Self::KernelParameters,
            _ => Self::Global,
        }
    }

    /// The generic address of its first byte, with room below for an index that is negative.
    #[inline]
    pub fn start(self) -> u64 {
        let slot = |space: u64, slot: u64| {
            space << SPACE_BITS | (slot + 1) << SLOT_BITS | 1 << (SLOT_BITS - 2)
        };
        match self {
            Self::Global => 0,
            Self::Shared(index) => slot(SHARED, index as u64),
            Self::Private(depth) => slot(PRIVATE, 2 * u64::from(depth)),
            Self::CallParameters(depth) => slot(PRIVATE, 2 * u64::from(depth) + 1),
            Self::KernelParameters => KERNEL_PARAMETERS << SPACE_BITS | 1 << (SPACE_BITS - 1),
        }
    }
}

/// The state space that a generic address points into.
#[inline]
pub fn space_of(address: u64) -> Space {
    match Region::of(address) {
        Region::Global if CONSTANT_MEMORY.contains(&address) => Space::Const,
        Region::Global => Space::Global,
        Region::Shared(_) => Space::Shared,
        Region::Private(_) | Region::CallParameters(_) => Space::Local,
        Region::KernelParameters => Space::Param,
    }
}

/// The generic form of an address in `space`.
#[inline]
pub fn generic(space: Space, address: u64) -> u64 {
    match space {
        Space::Shared => SHARED << SPACE_BITS | within(space, address),
        Space::Local => PRIVATE << SPACE_BITS | within(space, address),
        _ => address,
    }
}

/// The form in `space` of a generic address.
#[inline]
pub fn within(space: Space, address: u64) -> u64 {
    if space.has_short_addresses() { address & 0xffff_ffff } else { address }
}

/// The address of the function that has `index` in its outline.
pub(crate) fn of_function(index: usize) -> u64 {
    FUNCTIONS << SPACE_BITS | index as u64
}
