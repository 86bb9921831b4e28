//! The events that the machine emits, and the trait of the observers that receive them.

use std::ops::Range;

use coincide_ptx::program::{
    Access, Barrier, End, Exchange, Fences, Function, Op, Order, Reg, Site, SubGroup,
};

use super::async_copies::AsyncCopy;
use super::pattern::Hits;
use super::schedule::LaneOrder;
use crate::executable::Calculation;
use crate::lanes::{LANES, Lanes};
use crate::lines::ByteSet;
use crate::memory::{AllocationId, Object};
use crate::registers::Registers;
use crate::textures::TexelMiss;

/// Some lanes of one warp.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Threads {
    /// Their group's id in the whole grid.
    pub group: [u32; 3],
    /// A small number that the group has to itself while it runs.
    pub group_slot: usize,
    /// The warp's index in its group.
    pub warp: usize,
    /// The lanes.
    pub lanes: Lanes,
}

impl Threads {
    /// The index of the first of them in their group.
    #[inline]
    pub fn first(&self) -> usize {
        self.index(self.first_lane())
    }

    /// The lowest of their lanes.
    #[inline]
    pub fn first_lane(self) -> usize {
        self.lanes.first().unwrap_or(0)
    }

    /// The index in their group of a lane of their warp.
    #[inline]
    pub fn index(self, lane: usize) -> usize {
        self.warp * LANES + lane
    }

    /// The index of each of them in their group.
    #[inline]
    pub fn indices(self) -> impl Iterator<Item = usize> {
        self.lanes.iter().map(move |lane| self.index(lane))
    }

    /// One lane of their warp.
    #[inline]
    pub fn lane(self, lane: usize) -> Self {
        Self { lanes: Lanes::one(lane), ..self }
    }
}

/// What an access does to memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// It loads.
    Read,
    /// It stores.
    Write,
    /// It does both, atomically.
    Update,
}

impl Direction {
    /// The way in which `access` uses its bytes, as far as other threads are concerned. There, every
    /// atomic access counts as an update.
    #[inline]
    pub fn way(self, access: &Access) -> Self {
        if matches!(access.order, Order::Weak | Order::Volatile) { self } else { Self::Update }
    }
}

/// Why an access did not happen.
#[derive(Clone, Copy)]
pub enum Miss<'a> {
    /// The address is not near anything in the instruction's space.
    Nothing,
    /// The object has been freed.
    Freed(&'a Object),
    /// The address is near the object, but not in it.
    Outside(&'a Object),
    /// The address is no multiple of the access's size.
    Misaligned(&'a Object),
    /// The object cannot be written.
    ReadOnly(&'a Object),
    /// The object is not mapped for the launch's device.
    Unreachable(&'a Object),
}

impl<'a> Miss<'a> {
    /// The object that the access was probably meant for.
    pub fn object(self) -> Option<&'a Object> {
        match self {
            Self::Nothing => None,
            Self::Freed(object)
            | Self::Outside(object)
            | Self::Misaligned(object)
            | Self::ReadOnly(object)
            | Self::Unreachable(object) => Some(object),
        }
    }
}

/// Accesses to one object, each lane's at its own address.
pub struct Accessed<'a> {
    /// The step, or `None` for a function that the simulator supplies.
    pub op: Option<&'a Op>,
    /// The instruction's description of the access.
    pub access: &'a Access,
    /// What it has done.
    pub direction: Direction,
    /// The object.
    pub object: &'a Object,
    /// In a draft, a small number that tells the object from the others of global memory.
    pub window: usize,
    /// Where the lanes lie in the object's home.
    pub hits: Hits<'a>,
    /// Where they lie in the draft, if the access went to one.
    pub drafted: Option<Drafted<'a>>,
    /// In pinned or managed memory, the lanes that have read what nothing had written, for each
    /// [unit](crate::memory::UNIT_BYTES) of their access.
    pub unwritten: Option<[Lanes; 2]>,
    /// The lanes that wrote what was there already.
    pub unchanged: Lanes,
    /// The order in which the lanes have reached memory.
    pub order: &'a LaneOrder,
}

/// An access that went to a draft.
#[derive(Clone, Copy)]
pub struct Drafted<'a> {
    /// Where its lanes lie in the draft.
    pub hits: Hits<'a>,
    /// The bytes of the draft that plain stores have written.
    pub written: &'a ByteSet,
}

impl Accessed<'_> {
    /// Where in the object's home a lane's access starts.
    #[inline]
    pub fn offset(&self, lane: usize) -> usize {
        self.hits.offset(lane)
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
    /// The lanes.
    pub threads: Threads,
    /// Where they wait.
    pub site: Site,
    /// The call that they are in.
    pub frame: FrameId,
    /// The instruction that they are at.
    pub instruction: &'a SubGroup,
    /// For each lane, the thread of the group whose value it asks for.
    pub sources: [usize; LANES],
}

/// Something that threads do.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Their group begins.
    Started,
    /// They go on in this frame. Their steps belong to it until this is said again.
    Entered(FrameId),
    /// They begin a block, which stands for so many instructions of the PTX.
    Block(u64),
    /// They are about to compute a register from these.
    Compute(&'a Calculation, &'a Registers),
    /// They have just done that.
    Computed(&'a Calculation, &'a Registers),
    /// They are about to run any other step, from these registers.
    Step(&'a Op, &'a Registers),
    /// They have used memory.
    Access(&'a Accessed<'a>),
    /// One thread's access was left out.
    Missed {
        /// The instruction's description of the access.
        access: &'a Access,
        /// What it would have done.
        direction: Direction,
        /// The thread's address.
        address: u64,
        /// Why it was left out.
        miss: Miss<'a>,
    },
    /// They could not use a texture or a surface.
    MissedTexel(TexelMiss),
    /// The second register has been made of the first, and of what it was made of before.
    Blended(Reg, Reg),
    /// They have started an asynchronous copy.
    CopyStarted(&'a AsyncCopy),
    /// That copy has been waited for.
    CopyEnded(&'a AsyncCopy),
    /// They are about to carry out the end of their block.
    End(&'a End),
    /// They have come to a barrier.
    Arrived {
        /// Its number in the group.
        id: usize,
        /// The instruction.
        barrier: &'a Barrier,
        /// The memory that they ask it to order.
        fences: Fences,
    },
    /// A barrier is complete.
    Released {
        /// Its number in the group.
        id: usize,
        /// A bit for each warp that has waited there, and goes on.
        warps: u32,
    },
    /// They have finished a shuffle, a vote or the like.
    Exchanged {
        /// The call that they are in.
        frame: FrameId,
        /// The instruction.
        exchange: &'a Exchange,
        /// The lanes that their mask names.
        members: Lanes,
        /// The lanes that have taken part.
        partners: Lanes,
        /// For a shuffle, the lane that each reads.
        sources: Option<&'a [usize; LANES]>,
    },
    /// These lanes of their warp have synchronised.
    Synchronised {
        /// Whether the warp has no other lanes left.
        is_whole: bool,
    },
    /// Threads of a sub-group finish an instruction together.
    Gathered {
        /// Those threads.
        members: &'a [Member<'a>],
        /// The memory that all of them ask it to order.
        fences: Fences,
        /// A thread of their sub-group that takes no part.
        absent: Option<usize>,
    },
    /// They enter a function, whose registers and private memory are undefined.
    Called(FrameId, &'a Function),
    /// `.param` variables are copied between frames.
    Passed {
        /// The frame and the variables that are read.
        from: (FrameId, &'a [Range<usize>]),
        /// Those that are written.
        to: (FrameId, &'a [Range<usize>]),
    },
    /// A function that the simulator supplies has set this `.param` variable.
    Supplied(&'a Range<usize>),
    /// They have given an address to `free`: that of this allocation, or of none.
    Freed(Option<AllocationId>),
    /// The launch will never end. Each warp that can has one more turn.
    Stuck,
    /// Their threads end.
    Exited,
}

/// Sees every event of a launch, in the order in which they happen. The site and the threads come
/// by reference, because most events need neither, and copying them costs as much as an instruction.
pub trait Observer {
    /// Whether it looks at any event at all.
    const IS_WATCHING: bool = true;

    /// Sees that `threads` do something at `site`.
    fn see(&mut self, site: &Site, threads: &Threads, event: Event<'_>);

    /// Whether it needs [`Event::Compute`] for computations whose registers have these
    /// [`row_bit`](crate::executable::row_bit)s. Those that it does not need run much faster.
    fn watches(&self, _row_bits: u64) -> bool {
        true
    }

    /// Whether it needs [`Event::Computed`] too.
    fn watches_result(&self, _row_bits: u64) -> bool {
        false
    }

    /// Whether the warps of a group must take turns after each block, and the one that is furthest behind goes next.
    #[inline(always)]
    fn keeps_warps_in_step(&self) -> bool {
        false
    }

    /// Whether a warp's turn must end after the block that has just run.
    #[inline(always)]
    fn ends_turn(&self) -> bool {
        false
    }

    /// Whether the launch should be abandoned. The machine asks after each turn of a warp.
    fn gives_up(&self) -> bool {
        false
    }
}

/// The observer for which no event is even made.
pub struct Unobserved;

impl Observer for Unobserved {
    const IS_WATCHING: bool = false;

    #[inline(always)]
    fn see(&mut self, _: &Site, _: &Threads, _: Event<'_>) {}

    #[inline(always)]
    fn watches(&self, _: u64) -> bool {
        false
    }
}
