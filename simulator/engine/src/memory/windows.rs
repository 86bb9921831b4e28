//! The addresses at which kernels find memory.
//!
//! A window is a range of an allocation at an address of its own. Each view that a kernel is given
//! has one, so it is bounded on its own even where it shares an allocation.
//!
//! Each new window lies a golden section of its arena beyond the one before. That keeps the windows
//! as far from each other as their number allows, so even a wild index lands on nothing and names the
//! right object. It also keeps new windows away from all that were closed lately.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use coincide_ptx::address::{CONSTANT_MEMORY, DEVICE_MEMORY};

use super::mapping::MARGIN;
use super::object::Object;

/// Windows of these sizes have arenas of their own, since many small ones leave no room for a large one.
const SIZE_CLASSES: [usize; 3] = [1 << 20, 1 << 28, usize::MAX];
/// 2^64 divided by the golden ratio.
const GOLDEN_SECTION: u64 = 0x9e37_79b9_7f4a_7c15;
const ATTEMPTS: usize = 64;
/// The greatest alignment that a variable can ask for.
const ALIGNMENT: u64 = 1 << 16;
/// The least distance between two windows.
const GAP: u64 = 1 << 20;
/// An address belongs to the nearest window if a 32-bit index of 8-byte elements can lead there.
const REACH: u64 = 1 << 35;
/// So many of the latest windows to be closed keep their names, for messages.
const REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Windows {
    /// By their first address.
    open: BTreeMap<u64, Object>,
    closed: VecDeque<Object>,
    /// How many places have been tried in each arena. The last is that of constant memory.
    tried: [u64; SIZE_CLASSES.len() + 1],
}

/// The window that an address which is in none was probably meant for.
pub enum Nearest<'a> {
    Open(&'a Object),
    Closed(&'a Object),
}

impl Windows {
    /// An unused address for `range` of an allocation, which is aligned as it would be on a GPU.
    pub fn unused_address(&mut self, range: &Range<usize>, is_constant: bool) -> Option<u64> {
        let (len, classes) = (range.len() as u64, SIZE_CLASSES.len());
        let own = SIZE_CLASSES.partition_point(|&most| most < range.len());
        for arena in if is_constant { classes..classes + 1 } else { own..classes } {
            let size = (DEVICE_MEMORY.end - DEVICE_MEMORY.start) / classes as u64;
            let first = DEVICE_MEMORY.start + arena as u64 * size;
            let Range { start, end } =
                if is_constant { CONSTANT_MEMORY } else { first..first + size };
            let room = (end - start).checked_sub(len + 2 * REACH)?;
            for _ in 0..ATTEMPTS {
                self.tried[arena] += 1;
                let fraction = u128::from(self.tried[arena].wrapping_mul(GOLDEN_SECTION));
                let place = start + REACH + ((fraction * u128::from(room)) >> 64) as u64;
                let address = place / ALIGNMENT * ALIGNMENT + range.start as u64 % ALIGNMENT;
                let below = self.open.range(..address + len + GAP).next_back();
                if below.is_none_or(|(_, other)| other.start + other.len as u64 + GAP <= address) {
                    return Some(address);
                }
            }
        }
        None
    }

    pub fn open(&mut self, window: Object) {
        self.open.insert(window.start, window);
    }

    pub fn starting_at(&mut self, address: u64) -> Option<&mut Object> {
        self.open.get_mut(&address)
    }

    pub fn close(&mut self, address: u64) {
        if let Some(window) = self.open.remove(&address) {
            self.closed.truncate(REMEMBERED - 1);
            self.closed.push_front(window);
        }
    }

    /// The window that has the byte at `address`.
    pub fn at(&self, address: u64) -> Option<&Object> {
        self.open.range(..=address).next_back().map(|(_, it)| it).filter(|it| it.contains(address))
    }

    pub fn around(&self, address: u64) -> Option<&Object> {
        let margin = |window: &Object| if window.is_host_visible { 0 } else { MARGIN as u64 };
        let below = self.open.range(..=address).next_back().map(|(_, it)| it);
        let above = || self.open.range(address..).next().map(|(_, it)| it);
        (below.filter(|it| address - it.start <= it.len as u64 + margin(it)))
            .or_else(|| above().filter(|it| it.start - address <= margin(it)))
    }

    pub fn nearest(&self, address: u64) -> Option<Nearest<'_>> {
        let distance = |window: &Object| {
            let last = window.start + window.len.saturating_sub(1) as u64;
            address.abs_diff(address.clamp(window.start, last))
        };
        // The host's other memory lies close to pinned memory, and is not part of it.
        let reaches = |window: &&Object| {
            distance(window) <= if window.is_host_visible { MARGIN as u64 } else { REACH }
        };
        let neighbours =
            [self.open.range(..=address).next_back(), self.open.range(address..).next()];
        let open = neighbours.into_iter().flatten().map(|(_, window)| window);
        let open = open.filter(reaches).min_by_key(|window| distance(window));
        let to_open = open.map_or(u64::MAX, distance);
        // Searching the closed ones is slow, and a loop that runs off its buffer would do so each time.
        let closed = self.closed.iter().take(if to_open < MARGIN as u64 { 0 } else { REMEMBERED });
        let closed = closed.filter(reaches).min_by_key(|window| distance(window));
        let closed = closed.filter(|window| distance(window) < to_open);
        closed.map(Nearest::Closed).or(open.map(Nearest::Open))
    }
}
