//! How many groups one of NVIDIA's multiprocessors holds at once, by the rules in `cuda_occupancy.h`.

use coincide_engine::lanes::LANES;
use coincide_engine::limits::MAX_RESIDENT_GROUPS;
use coincide_ptx::limits::RESERVED_SHARED_BYTES;

use crate::Profile;
use crate::profile::MULTIPROCESSORS;

/// The registers are divided among so many schedulers, and a warp must find its own in one.
const SCHEDULERS: u32 = 4;
/// A warp gets its registers in units of so many.
const REGISTER_UNIT: u32 = 256;

/// The limits of one multiprocessor.
#[derive(Debug, Clone, Copy)]
pub struct Multiprocessor {
    /// How many of them the device has. A profile that does not say has one for each resident group.
    pub count: u32,
    /// The most threads.
    pub threads: u32,
    /// The most groups.
    pub groups: u32,
    /// Its shared memory.
    pub shared_bytes: usize,
    /// What the driver takes of that for each group.
    pub reserved_bytes: usize,
    /// A group gets shared memory in units of so many bytes.
    shared_unit: usize,
}

impl Multiprocessor {
    /// Its registers.
    pub const REGISTERS: u32 = 64 << 10;

    /// That of `profile`, which must have passed [`Profile::check`].
    pub fn of(profile: &Profile) -> Self {
        let is_its = |(known, ..): &(u32, u32, u32)| *known == profile.compute_capability;
        let (capability, threads, groups) =
            MULTIPROCESSORS.into_iter().find(is_its).unwrap_or(MULTIPROCESSORS[0]);
        let (reserved_bytes, shared_unit) =
            if capability < 80 { (0, 256) } else { (RESERVED_SHARED_BYTES, 128) };
        let count = profile.multiprocessors.unwrap_or(profile.resident_groups);
        let (groups, shared_bytes) = (
            groups.min(MAX_RESIDENT_GROUPS / count),
            profile.local_memory.next_multiple_of(shared_unit) + reserved_bytes,
        );
        Self { count, threads, groups, shared_bytes, reserved_bytes, shared_unit }
    }

    /// The most threads for which it has so many `registers` each.
    pub fn threads_with(registers: u32) -> u32 {
        let for_warp = (registers.max(1) * LANES as u32).next_multiple_of(REGISTER_UNIT);
        Self::REGISTERS / SCHEDULERS / for_warp * SCHEDULERS * LANES as u32
    }

    /// How many groups it holds, of so many `threads` with so many `registers` each.
    pub fn occupancy(self, threads: u32, registers: u32, shared_bytes: usize) -> u32 {
        let taken = (shared_bytes.min(self.shared_bytes + 1) + self.reserved_bytes)
            .next_multiple_of(self.shared_unit);
        let by_memory =
            self.shared_bytes.checked_div(taken).map_or(u32::MAX, |groups| groups as u32);
        let by_threads = self.threads.min(Self::threads_with(registers))
            / threads.max(1).next_multiple_of(LANES as u32);
        self.groups.min(by_threads).min(by_memory)
    }

    /// The most shared memory with which it still holds so many `groups`.
    pub fn shared_bytes_for(self, groups: usize) -> usize {
        (self.shared_bytes / groups / self.shared_unit * self.shared_unit)
            .saturating_sub(self.reserved_bytes)
    }
}
