//! The simulated address space.
//!
//! Every object lies alone in a window that is far larger than itself, so an address says which
//! object it was meant for even when it misses. Generic addresses are cut into windows of 64 GiB.
//! Shared and private addresses must fit in 32 bits, and are cut into slots of 1 MiB.

use crate::ptx::types::Space;

const WINDOW_BITS: u32 = 36;
const SLOT_BITS: u32 = 20;

const SHARED: u64 = 1;
const PRIVATE: u64 = 2;
const KERNEL_PARAMETERS: u64 = 3;
const FUNCTIONS: u64 = 4;
/// The windows that device memory may use: the odd ones for constant memory.
pub const GLOBAL_WINDOWS: std::ops::Range<u64> = 16..1 << (64 - WINDOW_BITS - 1);

/// What an address was meant for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Region {
    /// A window of device memory, or nothing.
    Global(u64),
    /// A slot of the group's memory.
    Shared(usize),
    /// The `.local` variables of the call at a depth.
    Private(u32),
    /// The `.param` variables of the call at a depth.
    CallParameters(u32),
    KernelParameters,
}

impl Region {
    pub fn of(address: u64) -> Self {
        // Slot 0 is the null pointer's, and wraps round to one that nothing has.
        let slot = (address as u32 >> SLOT_BITS).wrapping_sub(1);
        match address >> WINDOW_BITS {
            SHARED => Self::Shared(slot as usize),
            PRIVATE if slot.is_multiple_of(2) => Self::Private(slot / 2),
            PRIVATE => Self::CallParameters(slot / 2),
            KERNEL_PARAMETERS => Self::KernelParameters,
            window => Self::Global(window),
        }
    }

    /// The generic address of its first byte, with room below for an index that is negative.
    pub fn start(self) -> u64 {
        let middle = |window: u64| window << WINDOW_BITS | 1 << (WINDOW_BITS - 1);
        let slot = |window: u64, slot: u64| {
            window << WINDOW_BITS | (slot + 1) << SLOT_BITS | 1 << (SLOT_BITS - 2)
        };
        match self {
            Self::Global(window) => middle(window),
            Self::Shared(index) => slot(SHARED, index as u64),
            Self::Private(depth) => slot(PRIVATE, 2 * u64::from(depth)),
            Self::CallParameters(depth) => slot(PRIVATE, 2 * u64::from(depth) + 1),
            Self::KernelParameters => middle(KERNEL_PARAMETERS),
        }
    }

    pub fn space(self) -> Space {
        match self {
            Self::Global(window) if window % 2 == 1 => Space::Const,
            Self::Global(_) => Space::Global,
            Self::Shared(_) => Space::Shared,
            Self::Private(_) | Self::CallParameters(_) => Space::Local,
            Self::KernelParameters => Space::Param,
        }
    }
}

/// The generic form of an address in `space`.
#[inline]
pub fn generic(space: Space, address: u64) -> u64 {
    match space {
        Space::Shared => SHARED << WINDOW_BITS | within(space, address),
        Space::Local => PRIVATE << WINDOW_BITS | within(space, address),
        _ => address,
    }
}

/// The form in `space` of a generic address.
#[inline]
pub fn within(space: Space, address: u64) -> u64 {
    if matches!(space, Space::Shared | Space::Local) { address & 0xffff_ffff } else { address }
}

pub fn of_function(index: usize) -> u64 {
    FUNCTIONS << WINDOW_BITS | index as u64
}

/// The index that [`of_function`] would have been given.
pub fn function_at(address: u64) -> usize {
    address.wrapping_sub(of_function(0)) as usize
}
