//! The allocations of a process, of every kind.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use coincide_sim::direct::{HostMapping, LINE_BYTES, Point, Variable, Work};

use super::arrays::Array;
use super::{Handle, Model, Table};
use crate::guard::{Claimed, pages_around, pages_within};
use crate::status::{Outcome, Status};
use coincide_frontend::calls::CallId;
use coincide_frontend::findings::{self, Part};

/// So many freed allocations keep their names for messages. Those of the host keep their addresses too.
const REMEMBERED: usize = 1024;

pub struct Allocation {
    pub start: u64,
    pub len: usize,
    pub kind: Kind,
    pub context: Handle,
    pub device: usize,
    pub name: String,
    /// The call that has made it.
    pub call: CallId,
}

pub enum Kind {
    Device,
    /// From a pool, in the order of a stream.
    Pooled(Handle),
    /// A graph allocates it each time that it is launched, at the same address.
    InGraph {
        is_live: bool,
    },
    /// The program's own allocator has handed it out, from another allocation, where its address is `own`.
    Block {
        own: u64,
        /// Whether that was during a stream capture.
        is_captured: bool,
    },
    /// The texels of an array.
    Array(Array),
    /// A variable of a module.
    Variable,
    /// With the flags of `cudaHostAlloc`.
    Pinned(Shared, u32),
    Managed(Shared),
    Registered(Box<Mirror>),
}

/// Memory that both the program and the worker have mapped.
pub struct Shared {
    pub offset: u64,
    pub mapping: HostMapping,
}

/// The worker's copy of registered memory. The memory itself is the program's own, and cannot be shared
/// without disturbing its neighbours.
pub struct Mirror {
    /// What the simulator works on, from the start of the first line.
    pub mapping: HostMapping,
    /// What both sides held when they were last merged.
    pub merged: Vec<u8>,
    /// Whether kernels may know its address.
    pub is_mapped: bool,
}

#[derive(Clone, Copy)]
pub struct Pool {
    pub device: usize,
    /// The devices that can reach its memory, by their [bits for pools](pool_bit).
    pub reached_by: u64,
    /// The value of each `cudaMemPoolAttr` that can be set, from 1 to 4.
    pub options: [u64; 4],
    pub used_bytes: usize,
    pub most_bytes: usize,
}

/// Access to a pool is given apart from peer access, so each device has a second bit for it.
pub fn pool_bit(device: usize) -> u64 {
    1 << (32 + device)
}

impl Pool {
    pub fn new(device: usize) -> Self {
        Self {
            device,
            reached_by: pool_bit(device),
            options: [1, 1, 1, 0],
            used_bytes: 0,
            most_bytes: 0,
        }
    }
}

impl Allocation {
    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.len as u64
    }

    pub fn shared(&self) -> Option<&Shared> {
        if let Kind::Pinned(shared, _) | Kind::Managed(shared) = &self.kind {
            Some(shared)
        } else {
            None
        }
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self.kind, Kind::Pinned(..) | Kind::Managed(_) | Kind::Registered(_))
    }

    /// Its part in a finding.
    pub fn part(&self) -> Part {
        findings::allocation(&self.name, self.len, self.call)
    }
}

/// What is left of an allocation, and the call that has freed it.
pub struct Freed(pub Allocation, pub CallId);

#[derive(Default)]
pub struct Allocations {
    pub live: BTreeMap<u64, Allocation>,
    pub pools: Table<Pool>,
    /// The address of each live block, by its address in its pool.
    pub blocks: BTreeMap<u64, u64>,
    /// The same two addresses of each block that has been taken back, and that a graph may still use.
    kept_blocks: BTreeSet<(u64, u64)>,
    /// How many of the live ones the host can reach.
    pub on_host: usize,
    /// The addresses of the registered ones.
    pub registered: Vec<u64>,
    freed: BTreeMap<u64, Freed>,
    freed_order: VecDeque<u64>,
    made: u64,
}

impl Allocations {
    /// The one that has the byte at `address`.
    pub fn at(&self, address: u64) -> Option<&Allocation> {
        self.live
            .range(..=address)
            .next_back()
            .map(|(_, it)| it)
            .filter(|it| it.range().contains(&address))
    }

    pub fn at_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        self.live
            .range_mut(..=address)
            .next_back()
            .map(|(_, it)| it)
            .filter(|it| it.range().contains(&address))
    }

    /// The one that has had it until lately.
    pub fn freed_at(&self, address: u64) -> Option<&Freed> {
        self.freed
            .range(..=address)
            .next_back()
            .map(|(_, it)| it)
            .filter(|it| it.0.range().contains(&address))
    }

    /// The call that has freed the allocation with this `name`, if it is remembered.
    pub fn freed_by(&self, name: &str) -> Option<CallId> {
        self.freed.values().find(|it| it.0.name == name).map(|it| it.1)
    }

    /// Lets the memory of a block be handed out again, while its address `start` stays valid.
    pub fn keep_for_graphs(&mut self, own: u64, start: u64) {
        if self.kept_blocks.insert((own, start)) {
            self.blocks.remove(&own);
        }
    }

    /// A name for the next one, such as `buffer#3`.
    pub fn next_name(&mut self, noun: &str) -> String {
        self.made += 1;
        format!("{noun}#{}", self.made)
    }

    /// Remembers an allocation that is freed, and returns any that is forgotten in its place.
    pub fn remember(&mut self, freed: Freed) -> Option<Freed> {
        self.freed_order.push_back(freed.0.start);
        self.freed.insert(freed.0.start, freed);
        let is_full = self.freed_order.len() > REMEMBERED;
        self.freed.remove(&self.freed_order.pop_front_if(|_| is_full)?)
    }
}

impl Model {
    /// Allocates memory on the device of `context`, and returns its address.
    pub fn allocate(
        &mut self,
        (context, call): (Handle, CallId),
        len: usize,
        kind: Kind,
        name: String,
        variable: Option<&Variable>,
    ) -> Outcome<u64> {
        let device = match kind {
            Kind::Pooled(pool) => self.allocations.pools.get(pool)?.device,
            _ => self.context(context)?.device,
        };
        let room = self.settings.profile.global_memory - self.devices[device].used_bytes;
        let start =
            (len <= room).then(|| self.gpu.allocate(len, variable, name.clone()).ok()).flatten();
        let start = start.ok_or_else(|| {
            Status::OUT_OF_MEMORY.because(format!("it asks for {len} bytes, and {room} are free"))
        })?;
        self.add_allocation(Allocation { start, len, kind, context, device, name, call });
        Ok(start)
    }

    pub fn add_allocation(&mut self, allocation: Allocation) {
        let devices = match allocation.kind {
            Kind::Registered(_) => {
                self.allocations.registered.push(allocation.start);
                0
            }
            Kind::Pinned(..) | Kind::Managed(_) => u64::MAX,
            Kind::Pooled(pool) => {
                self.allocations.pools.get(pool).map_or(0, |pool| pool.reached_by)
            }
            Kind::InGraph { .. } => 0,
            Kind::Block { own, .. } => {
                self.allocations.blocks.insert(own, allocation.start);
                self.gpu.devices_of(own)
            }
            _ => 1 << allocation.device,
        };
        // The tag 0 is that of memory which the host has not allocated.
        let is_named = matches!(allocation.kind, Kind::Variable);
        self.gpu.label(
            allocation.start,
            devices,
            if is_named { 0 } else { u64::from(allocation.call) + 1 },
        );
        self.account(&allocation, 1);
        self.allocations.live.insert(allocation.start, allocation);
    }

    /// Takes the allocation at `start` from the live ones. The simulator keeps it.
    pub fn remove_allocation(&mut self, start: u64) -> Option<Allocation> {
        let allocation = self.allocations.live.remove(&start)?;
        self.account(&allocation, -1);
        if let Kind::Block { own, .. } = allocation.kind
            && !self.allocations.kept_blocks.remove(&(own, start))
        {
            self.allocations.blocks.remove(&own);
        }
        // Its blocks end with it.
        let Range { start: first, end } = allocation.range();
        let kept =
            self.allocations.kept_blocks.range((first, 0)..(end, 0)).map(|&(_, block)| block);
        let handed_out = self.allocations.blocks.range(first..end).map(|(_, &block)| block);
        for block in Vec::from_iter(handed_out.chain(kept)) {
            self.remove_allocation(block);
        }
        if allocation.is_on_host() {
            self.guard.forget(&allocation.range());
            self.allocations.registered.retain(|&other| other != start);
        }
        Some(allocation)
    }

    fn account(&mut self, allocation: &Allocation, sign: isize) {
        let change =
            |count: &mut usize, by: usize| *count = count.wrapping_add_signed(sign * by as isize);
        if allocation.is_on_host() {
            return change(&mut self.allocations.on_host, 1);
        } else if let Kind::Block { .. } = allocation.kind {
            return;
        }
        change(&mut self.devices[allocation.device].used_bytes, allocation.len);
        if let Kind::Pooled(pool) = allocation.kind
            && let Ok(pool) = self.allocations.pools.get(pool)
        {
            change(&mut pool.used_bytes, allocation.len);
            pool.most_bytes = pool.most_bytes.max(pool.used_bytes);
        }
    }

    /// Lets kernels reach the registered memory that has the byte at `address`, if any has.
    pub fn map_registered(&mut self, address: u64) {
        if let Some(Allocation { start, kind: Kind::Registered(mirror), call, .. }) =
            self.allocations.at_mut(address)
        {
            mirror.is_mapped = true;
            self.gpu.label(*start, u64::MAX, u64::from(*call) + 1);
        }
    }

    /// Gives `work` a claim on some bytes, if the host can reach them.
    pub fn claim(&mut self, claimed: Claimed, work: (Work, Option<Point>)) {
        // A launch's claim starts at the start of a line, where registered memory need not.
        let first =
            claimed.range.start + u64::from(claimed.bytes.trailing_zeros()) % LINE_BYTES as u64;
        let Some(allocation) = self.allocations.at(first).filter(|it| it.is_on_host()) else {
            return;
        };
        let (own, range) = (allocation.range(), &claimed.range);
        let pages = match allocation.kind {
            // Its first and last pages may hold anything else, such as the heap's own records.
            Kind::Registered(_) => {
                pages_within(&(range.start.max(own.start)..range.end.min(own.end)))
            }
            // A system call fails on a protected page, and a program may well read a file into the
            // bytes beside a large part of a buffer that is being copied.
            Kind::Pinned(..) if claimed.bytes == u128::MAX && !pages_within(range).is_empty() => {
                pages_within(
                    &(range.start..if range.end >= own.end {
                        pages_around(&own).end
                    } else {
                        range.end
                    }),
                )
            }
            _ => pages_around(range),
        };
        self.guard.claim(claimed, work, pages);
    }
}
