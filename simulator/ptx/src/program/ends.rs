//! The ends of blocks: branches, calls, and the instructions at which threads wait for each other.

use std::ops::Range;

use super::{Operation, Reg};
use crate::types::Type;

/// The index of a block in its function.
pub type BlockId = usize;

/// How a block ends. A [`BlockId`] after an operation is where the lanes go on.
#[repr(u8)]
pub enum End {
    /// All lanes go to one block.
    Jump(BlockId),
    /// Each lane goes to one of two blocks.
    Branch {
        /// The predicate that decides.
        predicate: Reg,
        /// Where the lanes go in which it is true.
        if_true: BlockId,
        /// Where the others go.
        if_false: BlockId,
    },
    /// Each lane goes to one block of a table.
    Switch {
        /// The place in the table.
        index: Reg,
        /// The table.
        targets: Vec<BlockId>,
    },
    /// The lanes call a function.
    Call(Call, BlockId),
    /// They come to a barrier of their group.
    Barrier(Barrier, BlockId),
    /// They exchange values with lanes of their warp.
    Exchange(Exchange, BlockId),
    /// They exchange values with their OpenCL sub-group.
    SubGroup(SubGroup, BlockId),
    /// They have waited in vain, and let other threads run before they go on.
    Yield(BlockId),
    /// They return from a function.
    Return,
    /// Their threads end.
    Exit,
    /// They abort the launch.
    Trap,
    /// They break a rule of an instruction, which this sentence says.
    Abort(&'static str),
    /// They reach an instruction in `f64`, on hardware that has none.
    NoDoubles,
}

/// A call, whose arguments and results lie among the caller's `.param` variables.
pub struct Call {
    /// What is called.
    pub callee: Callee,
    /// Where each argument lies.
    pub arguments: Vec<Range<usize>>,
    /// Where each result goes.
    pub results: Vec<Range<usize>>,
}

impl Call {
    /// Whether a function whose parameters and results have these sizes can be called so.
    pub fn fits(
        &self,
        parameters: impl Iterator<Item = usize>,
        results: impl Iterator<Item = usize>,
    ) -> bool {
        self.arguments.iter().map(Range::len).eq(parameters)
            && self.results.iter().map(Range::len).eq(results)
    }
}

/// What a call leads to.
#[derive(Debug, Clone, Copy)]
pub enum Callee {
    /// The program's function with this index.
    Function(usize),
    /// The function whose address is in this register.
    Pointer(Reg),
    /// A function that a driver would supply.
    Builtin(Builtin),
}

/// A function that a driver would supply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    /// `vprintf`.
    CudaPrintf,
    /// OpenCL's `printf`.
    OpenClPrintf {
        /// Whether floats arrive as they are, and not as doubles.
        single_precision: bool,
    },
    /// `__assertfail`.
    AssertionFailed,
    /// `malloc`.
    Allocate,
    /// `free`.
    Free,
}

/// A barrier of a group.
#[derive(Clone)]
pub struct Barrier {
    /// Which of the group's barriers it is.
    pub id: Reg,
    /// How many threads take part; by default the whole group.
    pub threads: Option<Reg>,
    /// False for `bar.arrive`.
    pub waits: bool,
    /// What to make of a predicate from each thread.
    pub vote: Option<Vote>,
    /// OpenCL's fence flags; by default it orders all memory.
    pub fences: Option<Reg>,
    /// Whether all threads must be at this very instruction.
    pub is_aligned: bool,
    /// Whether a thread can come to it twice in one call of its function.
    pub is_in_a_loop: bool,
}

/// The reduction of `bar.red`.
#[derive(Debug, Clone, Copy)]
pub struct Vote {
    /// How the threads' predicates combine.
    pub operation: Operation,
    /// Each thread's predicate.
    pub predicate: Reg,
    /// Where every thread gets the outcome.
    pub result: Reg,
}

/// The kinds of memory that something orders, with the bits of OpenCL's fence flags.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fences(pub u32);

impl Fences {
    /// The group's shared memory.
    pub const LOCAL: Self = Self(1);
    /// Global memory.
    pub const GLOBAL: Self = Self(2);
    /// Both.
    pub const ALL: Self = Self(3);

    /// Whether it orders all that `other` does.
    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// An instruction that the work-items of an OpenCL sub-group execute together, at any width.
pub struct SubGroup {
    /// Receives the `value` of the work-item that `source` names.
    pub result: Reg,
    /// What each work-item offers.
    pub value: Reg,
    /// A place in the sub-group.
    pub source: Reg,
    /// OpenCL's fence flags.
    pub fences: Reg,
    /// Whether all must come. If not, those that do go on once no others can.
    pub is_uniform: bool,
    /// Whether all must name the same `source`.
    pub is_broadcast: bool,
}

/// An instruction that lanes of one warp execute together.
pub struct Exchange {
    /// Which instruction it is.
    pub kind: ExchangeKind,
    /// The mask of the lanes that take part.
    pub members: Reg,
    /// Each lane's value, and for a shuffle its source lane and bounds.
    pub inputs: [Reg; 3],
    /// The main destination.
    pub result: Reg,
    /// The predicate that may follow it.
    pub flag: Reg,
}

/// The instructions that are an [`Exchange`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExchangeKind {
    /// `bar.warp.sync`.
    Synchronise,
    /// The wait of an instruction that the whole warp executes together. It orders no memory.
    Converge,
    /// `shfl.up`.
    ShuffleUp,
    /// `shfl.down`.
    ShuffleDown,
    /// `shfl.bfly`.
    ShuffleXor,
    /// `shfl.idx`.
    ShuffleFrom,
    /// `vote.all`.
    All,
    /// `vote.any`.
    Any,
    /// `vote.uni`.
    Uniform,
    /// `vote.ballot`.
    Ballot,
    /// `match.any`.
    MatchAny,
    /// `match.all`.
    MatchAll,
    /// `redux`.
    Reduce(Operation, Type),
}

impl End {
    /// The registers that decide where its threads go, and whom they meet.
    #[inline]
    pub fn decided_by(&self) -> impl Iterator<Item = Reg> {
        let registers = match self {
            Self::Branch { predicate: reg, .. }
            | Self::Switch { index: reg, .. }
            | Self::Call(Call { callee: Callee::Pointer(reg), .. }, _)
            | Self::SubGroup(SubGroup { source: reg, .. }, _) => [Some(*reg), None, None],
            Self::Barrier(barrier, _) => {
                [Some(barrier.id), barrier.threads, barrier.vote.map(|vote| vote.predicate)]
            }
            Self::Exchange(exchange, _) => {
                [exchange.members, exchange.inputs[1], exchange.inputs[2]].map(Some)
            }
            _ => [None; 3],
        };
        registers.into_iter().flatten()
    }

    /// The registers that it reads.
    pub fn reads(&self) -> impl Iterator<Item = Reg> {
        let further = match self {
            Self::Barrier(barrier, _) => [barrier.fences, None],
            Self::Exchange(exchange, _) => [Some(exchange.inputs[0]), None],
            Self::SubGroup(sub_group, _) => [sub_group.value, sub_group.fences].map(Some),
            _ => [None; 2],
        };
        self.decided_by().chain(further.into_iter().flatten())
    }

    /// The registers that it sets.
    pub fn writes(&self) -> impl Iterator<Item = Reg> {
        let registers = match self {
            Self::Barrier(barrier, _) => [barrier.vote.map(|vote| vote.result), None],
            Self::Exchange(exchange, _) => [exchange.result, exchange.flag].map(Some),
            Self::SubGroup(sub_group, _) => [Some(sub_group.result), None],
            _ => [None; 2],
        };
        registers.into_iter().flatten()
    }

    /// Every register that it names.
    pub(crate) fn registers_mut(&mut self) -> Vec<&mut Reg> {
        match self {
            Self::Branch { predicate: reg, .. }
            | Self::Switch { index: reg, .. }
            | Self::Call(Call { callee: Callee::Pointer(reg), .. }, _) => vec![reg],
            Self::Barrier(Barrier { id, threads, vote, fences, .. }, _) => {
                let voting =
                    vote.iter_mut().flat_map(|vote| [&mut vote.predicate, &mut vote.result]);
                voting.chain(threads).chain(fences).chain([id]).collect()
            }
            Self::Exchange(Exchange { members, inputs, result, flag, .. }, _) => {
                inputs.iter_mut().chain([members, result, flag]).collect()
            }
            Self::SubGroup(SubGroup { result, value, source, fences, .. }, _) => {
                vec![result, value, source, fences]
            }
            _ => Vec::new(),
        }
    }

    /// The blocks that it can lead to.
    pub fn targets(&mut self) -> Vec<&mut BlockId> {
        match self {
            Self::Jump(next) | Self::Call(_, next) | Self::SubGroup(_, next) => vec![next],
            Self::Barrier(_, next) | Self::Exchange(_, next) | Self::Yield(next) => vec![next],
            Self::Branch { if_true, if_false, .. } => vec![if_true, if_false],
            Self::Switch { targets, .. } => targets.iter_mut().collect(),
            Self::Return | Self::Exit | Self::Trap | Self::Abort(_) | Self::NoDoubles => Vec::new(),
        }
    }
}
