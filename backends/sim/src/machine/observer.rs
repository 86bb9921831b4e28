//! The events that the machine emits, and the trait of the observers that receive them.

use std::ops::Range;

use super::pattern::Pattern;
use super::schedule::LaneOrder;
use crate::memory::Object;
use crate::program::{Access, Barrier, End, Exchange, Fences, Function, Op, Site, SubGroup};
use crate::registers::{LANES, Lanes, Registers};

/// Some lanes of one warp.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Threads {
    /// Its id in the whole grid.
    pub group: [u32; 3],
    /// A small number that the group has to itself while it runs.
    pub group_slot: usize,
    pub warp: usize,
    pub lanes: Lanes,
}

impl Threads {
    /// The index of the first of them in their group.
    pub fn first(&self) -> usize {
        self.index(self.first_lane())
    }

    #[inline]
    pub fn first_lane(self) -> usize {
        self.lanes.first().unwrap_or(0)
    }

    /// The index in their group of a lane of their warp.
    #[inline]
    pub fn index(self, lane: usize) -> usize {
        self.warp * LANES + lane
    }

    #[inline]
    pub fn indices(self) -> impl Iterator<Item = usize> {
        self.lanes.iter().map(move |lane| self.index(lane))
    }

    pub fn lane(self, lane: usize) -> Self {
        Self { lanes: Lanes::one(lane), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
    Update,
}

/// Why an access did not happen.
#[derive(Clone, Copy)]
pub enum Miss<'a> {
    /// The address is not near anything in the instruction's space.
    Nothing,
    /// With its name, unless that is forgotten.
    Freed(Option<&'a str>),
    Outside(Object<'a>),
    Misaligned(Object<'a>),
    ReadOnly(Object<'a>),
}

/// Accesses to one object, each lane's at its own address.
pub struct Accessed<'a> {
    /// `None` for a function that the simulator supplies.
    pub op: Option<&'a Op>,
    pub access: &'a Access,
    pub direction: Direction,
    pub object: Object<'a>,
    pub addresses: &'a [u64; LANES],
    pub pattern: Pattern,
    /// The lanes that wrote what was there already.
    pub unchanged: Lanes,
    pub order: &'a LaneOrder,
}

impl Accessed<'_> {
    /// Where in the object's home a lane's access starts.
    #[inline]
    pub fn offset(&self, lane: usize) -> usize {
        self.object.offset_in_home(lane, self.addresses[lane])
    }

    /// The bytes of the object's home that `lanes`, which are all of the access's, use as one run.
    #[inline]
    pub fn as_range(&self, lanes: Lanes) -> Option<Range<usize>> {
        let count = match self.pattern {
            Pattern::Broadcast => 1,
            Pattern::Contiguous => lanes.0.count_ones() as usize,
            Pattern::Scattered => return None,
        };
        let start = self.offset(lanes.first()?);
        Some(start..start + count * self.access.bytes())
    }

    /// What messages call the place of a lane's access.
    pub fn describe(&self, lane: usize) -> String {
        self.object.describe(self.addresses[lane], self.access.element.bytes())
    }
}

/// One call of a function by one warp.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FrameId {
    /// A small number that it has to itself until its lanes have left.
    pub storage: usize,
    /// A hash of the calls that led to it; 0 for the kernel.
    pub calls: u64,
}

/// Lanes that wait for the rest of their sub-group.
pub struct Member<'a> {
    pub threads: Threads,
    pub site: Site,
    pub frame: FrameId,
    pub instruction: &'a SubGroup,
    /// For each lane, the thread of the group whose value it asks for.
    pub sources: [usize; LANES],
}

/// Something that threads do.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Their group begins.
    Started,
    /// They begin a block, which stands for so many instructions of the PTX.
    Block {
        frame: FrameId,
        instructions: u64,
    },
    /// They are about to run a step, from these registers.
    Step(&'a Op, &'a Registers),
    Access(&'a Accessed<'a>),
    /// One thread's access was left out.
    Missed {
        access: &'a Access,
        direction: Direction,
        address: u64,
        miss: Miss<'a>,
    },
    /// They are about to carry out the end of their block.
    End(&'a End),
    /// They have come to the barrier with this number.
    Arrived {
        id: usize,
        barrier: &'a Barrier,
        fences: Fences,
    },
    /// That barrier is complete. Each bit is a warp that has waited there, and goes on.
    Released {
        id: usize,
        warps: u32,
    },
    /// They have finished a shuffle, a vote or the like with `partners`, which `members` named.
    Exchanged {
        frame: FrameId,
        exchange: &'a Exchange,
        members: Lanes,
        partners: Lanes,
        /// For a shuffle, the lane that each reads.
        sources: Option<&'a [usize; LANES]>,
    },
    /// These lanes of their warp, with no other left running if `is_whole`, have synchronised.
    Synchronised {
        is_whole: bool,
    },
    /// `members` finish an instruction together. `absent` is a thread of their sub-group that does not.
    Gathered {
        members: &'a [Member<'a>],
        fences: Fences,
        absent: Option<usize>,
    },
    /// They enter a function, whose registers and private memory are undefined.
    Called(FrameId, &'a Function),
    /// `.param` variables are copied between frames.
    Passed {
        from: (FrameId, &'a [Range<usize>]),
        to: (FrameId, &'a [Range<usize>]),
    },
    /// A function that the simulator supplies has set this `.param` variable.
    Supplied(&'a Range<usize>),
    /// They have given an address to `free`: that of this allocation, or of none.
    Freed(Option<u64>),
    /// The launch will never end. Each warp that can has one more turn.
    Stuck,
    Exited,
}

/// Sees every event of a launch, in the order in which they happen. The site and the threads come
/// by reference, because most events need neither, and copying them costs as much as an instruction.
pub trait Observer {
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>);
}

impl<O: Observer> Observer for &mut O {
    #[inline(always)]
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>) {
        (**self).see(site, threads, event);
    }
}

impl<O: Observer> Observer for Option<O> {
    #[inline(always)]
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>) {
        if let Some(observer) = self {
            observer.see(site, threads, event);
        }
    }
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    #[inline(always)]
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>) {
        self.0.see(site, threads, event);
        self.1.see(site, threads, event);
    }
}
