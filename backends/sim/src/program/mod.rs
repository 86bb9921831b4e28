//! A program as the machine runs it: basic blocks of decoded steps, with every name resolved.
//!
//! A guarded instruction becomes a branch around it, so a step applies to every lane that reaches
//! it. Whatever can make a lane wait or go elsewhere ends its block.

mod builder;
mod control;
mod instructions;
mod load;
mod order;
mod special;
mod transfers;

use std::ops::Range;

use coincide_core::backend::KernelInfo;
use rustc_hash::FxHashMap;

pub use special::Special;

use crate::arithmetic::{Semantics, Slots};
use crate::ptx::types::{Space, Type};
use crate::registers::Reg;

#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
    pub kernels: Vec<Kernel>,
    /// Its `.global` and `.const` variables.
    pub variables: Vec<Variable>,
    /// Each `.shared` variable's name and size, by slot. Slot 0 is the dynamic shared memory.
    pub shared: Vec<(String, usize)>,
    pub paths: Paths,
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
    pub name: String,
    /// In an order in which lanes that have parted meet again if the earliest block runs first.
    pub blocks: Vec<Block>,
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
    Compute(Semantics, #[expect(dead_code, reason = "for observers")] Slots),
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
    pub order: Order,
    #[cfg_attr(not(test), expect(dead_code, reason = "for observers"))]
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
    Branch { predicate: Reg, if_true: BlockId, if_false: BlockId },
    Switch { index: Reg, targets: Vec<BlockId> },
    Call(Call, BlockId),
    Barrier(Barrier, BlockId),
    Exchange(Exchange, BlockId),
    Return,
    Exit,
    Trap,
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
    OpenClPrintf,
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

/// Where an instruction comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub ptx_line: u32,
    /// The file's number and the line, in the innermost frame outside system headers.
    pub source: Option<(u32, u32)>,
}

/// What the files of a program are called.
#[derive(Default)]
pub struct Paths {
    /// `None` if it was compiled just now, so that nobody has it to look at.
    pub ptx: Option<String>,
    pub sources: FxHashMap<u32, String>,
}

impl Paths {
    /// The file and line that best show `site`.
    pub fn place(&self, site: Site) -> Option<(&str, u32)> {
        self.in_source(site).or_else(|| Some((self.ptx.as_deref()?, site.ptx_line)))
    }

    fn in_source(&self, site: Site) -> Option<(&str, u32)> {
        let (file, line) = site.source?;
        Some((self.sources.get(&file)?, line))
    }

    /// Every place that is known for `site`, as a message starts.
    pub fn show(&self, site: Site) -> String {
        match (&self.ptx, self.in_source(site)) {
            (Some(ptx), Some((file, line))) => format!("{ptx}:{} ({file}:{line})", site.ptx_line),
            (Some(ptx), None) => format!("{ptx}:{}", site.ptx_line),
            (None, Some((file, line))) => format!("{file}:{line}"),
            (None, None) => format!("line {} of the compiler's PTX", site.ptx_line),
        }
    }
}
