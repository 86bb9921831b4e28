//! What the machine tells those who watch it.

use super::Grid;
use crate::address::Region;
use crate::program::{Access, Block, ExchangeKind, Op, Scope, Site};
use crate::registers::{LANES, Lanes};

/// Some lanes of one warp.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Threads {
    /// Its id in the whole grid.
    pub group: [u32; 3],
    pub warp: usize,
    pub lanes: Lanes,
}

impl Threads {
    /// Names the first of them.
    pub fn describe(&self, grid: &Grid<'_>) -> String {
        let show = |id: [u32; 3], sizes: [u32; 3]| match sizes {
            [_, 1, 1] => id[0].to_string(),
            [_, _, 1] => format!("({}, {})", id[0], id[1]),
            _ => format!("({}, {}, {})", id[0], id[1], id[2]),
        };
        let thread = grid.thread_id(self.warp * LANES + self.lanes.first().unwrap_or(0));
        let (thread, group) =
            (show(thread, grid.group_size), show(self.group, grid.slice.all_groups));
        format!("work-item {thread} of group {group}")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
    Update,
}

/// Why an access did not happen.
#[derive(Debug, Clone, Copy)]
pub enum Miss<'a> {
    /// The address is not near anything in the instruction's space.
    Nothing {
        address: u64,
    },
    Outside {
        name: &'a str,
        offset: i64,
        len: usize,
    },
    Misaligned {
        name: &'a str,
        offset: i64,
    },
    ReadOnly {
        name: &'a str,
    },
}

/// Something that threads have done.
#[allow(dead_code, reason = "each observer reads only what it needs")]
pub enum Event<'a> {
    /// They begin a block.
    Block(&'a Block),
    /// They have run a step, whose registers say how values flow.
    Step(&'a Op),
    /// They have reached one object, each at its own address.
    Access {
        access: &'a Access,
        direction: Direction,
        region: Region,
        addresses: &'a [u64; LANES],
    },
    /// One thread's access was left out.
    Missed {
        access: &'a Access,
        direction: Direction,
        miss: Miss<'a>,
    },
    Fence(Scope),
    /// They wait at the barrier with this number.
    Arrived(usize),
    /// All that had arrived at that barrier go on.
    Released(usize),
    /// They have executed a shuffle, a vote or the like together.
    Exchanged(ExchangeKind),
    /// They enter a function, whose registers and private memory are undefined.
    Called(usize),
    Returned,
    Exited,
}

/// Sees every event of a launch, in the order in which they happen.
pub trait Observer {
    fn see(&mut self, site: Site, threads: Threads, event: Event<'_>);
}

impl<O: Observer> Observer for &mut O {
    #[inline]
    fn see(&mut self, site: Site, threads: Threads, event: Event<'_>) {
        (**self).see(site, threads, event);
    }
}
