//! A program as the machine runs it: basic blocks of decoded steps, with every name resolved.
//!
//! Loading a module makes only its [`Outline`]. Each kernel is decoded from that when it is first
//! asked for, into a [`Program`] of its own.
//!
//! A guarded instruction becomes a branch around it, so a step applies to every lane that reaches
//! it. Whatever can make a lane wait or go elsewhere ends its block.

mod builder;
mod control;
mod cooperation;
mod error;
mod flow;
mod instructions;
mod load;
mod modes;
mod order;
mod outline;
mod sites;
mod special;
mod transfers;
mod usage;

use std::ops::{Index, Range};
use std::sync::Arc;

use coincide_core::backend::KernelInfo;

pub use error::LoadError;
pub use flow::{Flow, Rule};
pub use modes::{Contraction, Modes};
pub use outline::Outline;
pub use sites::{Paths, Site};
pub use special::Special;

use crate::arithmetic::{Semantics, Slots};
use crate::ptx::types::{Space, Type};
use crate::registers::Reg;

/// One kernel, with every function that it can call.
pub struct Program {
    pub functions: Functions,
    pub kernel: Kernel,
    /// Each `.shared` variable's name and size, by slot. Slot 0 is the dynamic shared memory.
    pub shared: Vec<(String, usize)>,
    pub paths: Arc<Paths>,
    /// A number that only the programs of the same module have.
    pub id: u64,
    pub early_exit: EarlyExit,
}

/// The decoded functions. Each has the same index, and so the same address, for all kernels of its
/// module.
#[derive(Default)]
pub struct Functions(Vec<Option<Box<Function>>>);

impl Functions {
    /// The function with `index`, if the kernel can reach it.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&Function> {
        self.0.get(index)?.as_deref()
    }

    fn insert(&mut self, index: usize, function: Function) {
        self.0.resize_with(self.0.len().max(index + 1), || None);
        self.0[index] = Some(Box::new(function));
    }
}

impl Index<usize> for Functions {
    type Output = Function;

    #[inline]
    fn index(&self, index: usize) -> &Function {
        self.get(index).expect("whatever a kernel can call is decoded with it")
    }
}

/// Whether threads may end while others of their group have a barrier to pass.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum EarlyExit {
    #[default]
    Forbidden,
    Allowed,
    /// Also, no optimiser has merged what they do last with what the others do.
    AllowedAsWritten,
}

pub struct Kernel {
    pub function: usize,
    pub info: KernelInfo,
    /// Where each parameter lies in the block of them all.
    pub parameters: Vec<Range<usize>>,
    pub required_group_size: Option<[u32; 3]>,
    /// The slots of the `.shared` variables that it can reach.
    pub shared: Vec<usize>,
}

pub struct Variable {
    pub name: String,
    pub is_constant: bool,
    pub bytes: usize,
    /// The first bytes. The others are zero.
    pub initial: Vec<u8>,
    pub pointers: Vec<Pointer>,
}

/// Part of a variable's initial value, which is known once the variables have their addresses.
pub struct Pointer {
    pub at: Range<usize>,
    pub variable: usize,
    pub offset: i64,
    /// Picks the bits of the address that go here.
    pub mask: u64,
}

#[derive(Default)]
pub struct Function {
    /// In an order in which lanes that have parted meet again if the earliest block runs first.
    pub blocks: Vec<Block>,
    /// Each block's place in a second such order, which has the other arm of each branch first.
    pub mirrored: Vec<usize>,
    pub rows: usize,
    pub constants: Vec<(Reg, u64)>,
    /// For each thread, of `.local` variables.
    pub private_bytes: usize,
    /// For each thread, of its own `.param` variables and those of the calls that it makes.
    pub parameter_bytes: usize,
    pub parameters: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

pub type BlockId = usize;

pub struct Block {
    pub steps: Vec<Step>,
    pub end: End,
    pub end_site: Site,
    /// How many instructions of the PTX it stands for.
    pub instructions: u64,
}

pub struct Step {
    pub op: Op,
    pub site: Site,
}

pub enum Op {
    Compute(Semantics, Slots, Flow),
    Special(Reg, Special),
    AddressOf(Reg, Object, i64),
    Load(Access, Vec<Reg>),
    Store(Access, Vec<Reg>),
    Atomic(Access, Atomic),
    Fence(Scope),
    Sleep,
}

/// What has an address that is not known when the program is loaded.
#[derive(Debug, Clone, Copy)]
pub enum Object {
    Variable(usize),
    Private,
    CallParameters,
}

#[derive(Debug, Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub base: Reg,
    pub offset: i64,
    pub element: Type,
    /// Elements in a vector.
    pub count: usize,
    /// A bit for each of them that a load never uses, or that a store only writes back. Compilers
    /// move whole vectors where the source names a part.
    pub idle_elements: u8,
    pub order: Order,
    pub scope: Scope,
}

impl Access {
    pub fn bytes(&self) -> usize {
        self.count * self.element.bytes()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Weak,
    Volatile,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Group,
    Device,
}

#[derive(Debug, Clone, Copy)]
pub struct Atomic {
    pub operation: Operation,
    pub operands: [Reg; 2],
    pub old: Reg,
    /// Whether any instruction reads `old`.
    pub is_observed: bool,
}

/// How an atomic or a reduction combines values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Add,
    And,
    Or,
    Xor,
    Min,
    Max,
    Increment,
    Decrement,
    Exchange,
    CompareAndSwap,
}

pub enum End {
    Jump(BlockId),
    Branch {
        predicate: Reg,
        if_true: BlockId,
        if_false: BlockId,
    },
    Switch {
        index: Reg,
        targets: Vec<BlockId>,
    },
    Call(Call, BlockId),
    Barrier(Barrier, BlockId),
    Exchange(Exchange, BlockId),
    SubGroup(SubGroup, BlockId),
    Return,
    Exit,
    Trap,
    /// An instruction in `f64`, on hardware that has none.
    NoDoubles,
}

pub struct Call {
    pub callee: Callee,
    /// Among the caller's `.param` variables.
    pub arguments: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

#[derive(Debug, Clone, Copy)]
pub enum Callee {
    Function(usize),
    Pointer(Reg),
    Builtin(Builtin),
}

/// A function that a driver would supply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    CudaPrintf,
    OpenClPrintf {
        /// Whether floats arrive as they are, and not as doubles.
        single_precision: bool,
    },
    AssertionFailed,
    Allocate,
    Free,
}

pub struct Barrier {
    pub id: Reg,
    /// How many threads take part; by default the whole group.
    pub threads: Option<Reg>,
    /// False for `bar.arrive`.
    pub waits: bool,
    /// What to make of a predicate from each thread.
    pub reduction: Option<(Operation, Slots)>,
    /// OpenCL's fence flags; by default it orders all memory.
    pub fences: Option<Reg>,
    /// Whether all threads must be at this very instruction.
    pub is_aligned: bool,
    pub is_in_a_loop: bool,
}

/// The kinds of memory that something orders, with the bits of OpenCL's fence flags.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fences(pub u32);

impl Fences {
    pub const LOCAL: Self = Self(1);
    pub const GLOBAL: Self = Self(2);
    pub const ALL: Self = Self(3);

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// An instruction that the work-items of an OpenCL sub-group execute together, at any width.
pub struct SubGroup {
    /// Each gets in `result` the `value` of the work-item whose place in the sub-group is `source`.
    pub result: Reg,
    pub value: Reg,
    pub source: Reg,
    pub fences: Reg,
    /// Whether all must come. If not, those that do go on once no others can.
    pub is_uniform: bool,
}

/// An instruction that lanes of one warp execute together.
pub struct Exchange {
    pub kind: ExchangeKind,
    pub members: Reg,
    /// Each lane's value, and for a shuffle its source lane and bounds.
    pub inputs: [Reg; 3],
    pub result: Reg,
    pub flag: Reg,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExchangeKind {
    Synchronise,
    ShuffleUp,
    ShuffleDown,
    ShuffleXor,
    ShuffleFrom,
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(Operation, Type),
}
