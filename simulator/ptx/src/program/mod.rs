//! A program as the engine runs it: basic blocks of typed steps, with every name resolved.
//!
//! A guarded instruction becomes a branch around it, so a step applies to every lane that reaches
//! it. Whatever can make a lane wait or go elsewhere ends its block.

mod compounds;
mod ends;
mod flow;
mod matrices;
pub mod mbarrier;
mod modes;
mod nudge;
mod remarks;
mod sites;
mod special;
mod steps;
mod video;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use compounds::{Boundary, Compound, CompoundKind, CopyStep, Fetch, Geometry};
pub use ends::{
    Barrier, Builtin, Call, Callee, End, Exchange, ExchangeKind, Fences, SubGroup, Vote,
};
pub use flow::{Flow, Hazard, Rule};
pub use matrices::{Fragment, Product};
pub use modes::{Contraction, EarlyExit, Modes};
pub use nudge::{Nudge, NudgeKind};
pub use remarks::{GroupCopyStep, MemberArray, Mention, Remark};
pub(crate) use sites::ModulePaths;
pub use sites::{BlockLines, FileLocation, LineCopy, Paths, Site, SourceLocation};
pub use special::Special;
pub use steps::{
    Access, Atomic, Computation, Fence, Formula, Object, Op, Operation, Order, ReadPath, Reg,
    Scope, Step,
};
pub use video::{Selection, Video};

use crate::debug::SourceVariable;
use crate::types::{Space, Type};

/// One kernel, with every function that it can call.
pub struct Program {
    /// The kernel's own function comes first.
    pub functions: Vec<Function>,
    /// For the address of each function that a pointer can lead to, its index in `functions`.
    pub pointer_targets: FxHashMap<u64, usize>,
    /// What a launch must know about the kernel.
    pub kernel: Kernel,
    /// Each `.shared` variable, by slot. Slot 0 is the dynamic shared memory.
    pub shared: Vec<SharedVariable>,
    /// How many loads, stores and atomics all its functions have.
    pub accesses: usize,
    /// What its files are called.
    pub paths: Arc<Paths>,
    /// Tells it from every other program of this process.
    pub id: ProgramId,
    /// Whether its threads may leave before a barrier.
    pub early_exit: EarlyExit,
    /// Whether NaNs and infinities are among the results that it is meant to give.
    pub expects_non_finite: bool,
    /// Whether it is an unoptimised build with debug information.
    pub has_debug_info: bool,
    /// With that, each global or constant variable that it names, after its index in the outline.
    pub variables: Vec<(usize, SourceVariable)>,
    /// The arrays that a [`Remark::Member`] can name.
    pub member_arrays: Vec<MemberArray>,
    /// The name in the PTX of each `extern __shared__` array that it uses.
    pub dynamic_arrays: Vec<String>,
}

impl Program {
    /// The blocks of all its functions.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.functions.iter().flat_map(|function| &function.blocks)
    }

    /// What all their steps do.
    pub fn operations(&self) -> impl Iterator<Item = &Op> {
        self.blocks().flat_map(|block| &block.steps).map(|step| &step.op)
    }
}

/// The kinds of shared variable, in the order in which NVIDIA's assembler lays them out.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SharedKind {
    /// Other modules can see it, or the function that declares it.
    #[default]
    Exported,
    /// It belongs to one module.
    OfModule,
    /// It belongs to a function that other modules cannot see.
    OfFunction,
}

/// A variable in shared memory.
#[derive(Clone, Default)]
pub struct SharedVariable {
    /// Its name in the PTX.
    pub name: String,
    /// Its size.
    pub bytes: usize,
    /// What its declaration says that its address is a multiple of.
    pub alignment: usize,
    /// Where it comes among the others: by its kind, and then by its line.
    pub rank: (SharedKind, u32),
    /// If the kernel can reach it, how far beyond an address that suits any access it starts on a GPU.
    pub skew: Option<usize>,
    /// What the debug information says about it.
    pub source: Option<SourceVariable>,
}

/// The number of an outline, and the index of a kernel in it.
pub type ProgramId = (u64, usize);

/// A kernel's signature and demands.
pub struct Kernel {
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// From `.reqntid`.
    pub required_group_size: Option<[u32; 3]>,
    /// From `.maxntid`.
    pub max_group_size: Option<[u32; 3]>,
    /// The size of the `.shared` variables that it can reach, with the padding between them.
    pub shared_bytes: usize,
    /// Whether a function that it can call can lead to itself.
    pub is_recursive: bool,
    /// Whether it asks for the barrier of the whole grid.
    pub uses_grid_barrier: bool,
    /// Whether it has a volatile or system-wide access or fence, with which it could signal to the host.
    pub may_signal_host: bool,
    /// Whether it has a load or a fetch whose [`ReadPath`] does not see the launch's own writes.
    pub reads_through_cache: bool,
    /// Whether it calls OpenCL's `async_work_group_copy`, or waits for one.
    pub has_group_copies: bool,
    /// Whether it has a compare-and-swap.
    pub has_swaps: bool,
}

/// One parameter of a kernel.
pub struct Parameter {
    /// Where it lies in the block of all parameters.
    pub range: Range<usize>,
    /// Its type, unless it is an array.
    pub scalar: Option<Type>,
    /// If it is marked `.ptr`, the space that it points into.
    pub pointee: Option<Space>,
}

/// A kernel's body, or a function that it can call.
#[derive(Default)]
pub struct Function {
    /// Its name in the PTX.
    pub name: String,
    /// In an order in which lanes that have parted meet again if the earliest block runs first.
    pub blocks: Vec<Block>,
    /// Each block's place in a second such order, which has the other arm of each branch first.
    pub mirrored: Vec<usize>,
    /// How many rows its registers take.
    pub rows: usize,
    /// How many of them, from the first on, hold `constants`.
    pub constant_rows: usize,
    /// How many of them, from the first on, may hold a value from one block to another.
    pub lasting_rows: usize,
    /// The registers that hold its literal operands, with their values.
    pub constants: Vec<(Reg, u64)>,
    /// The registers that some path may read before it has written them.
    pub unset_at_entry: Vec<Reg>,
    /// For each thread, the size of its `.local` variables.
    pub private_bytes: usize,
    /// The greatest alignment among those.
    pub private_alignment: usize,
    /// For each thread, the size of its own `.param` variables and those of the calls that it makes.
    pub parameter_bytes: usize,
    /// Where its parameters lie among those variables.
    pub parameters: Vec<Range<usize>>,
    /// Where its results lie among them.
    pub results: Vec<Range<usize>>,
    /// What the debug information says about each parameter. It is empty without that.
    pub source_parameters: Vec<Option<SourceVariable>>,
    /// A bit for each of the first 64 parameters that is known to be `restrict`.
    pub restrict_parameters: u64,
    /// The variables that the debug information places in its private memory, each after its offset.
    pub private_variables: Vec<(usize, SourceVariable)>,
}

pub use ends::BlockId;

/// Steps that lanes run together, and where they go afterwards.
pub struct Block {
    /// Its steps, in order.
    pub steps: Vec<Step>,
    /// How it ends.
    pub end: End,
    /// Where that end comes from.
    pub end_site: Site,
    /// How many instructions of the PTX it stands for.
    pub instructions: u64,
    /// What it stands for in the source.
    pub lines: BlockLines,
}
