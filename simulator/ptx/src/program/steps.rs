//! The steps inside a block, which make no lane wait or go elsewhere.

use std::slice;

use super::{Compound, CompoundKind, Fences, Flow, Nudge, Remark, Site, Special, Video, mbarrier};
use crate::forms::Form;
use crate::types::{Space, Type};

/// A register or a constant. A wide one has 64 bits and takes two rows. Any other takes one, and
/// the bits beyond its type mean nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Reg {
    /// Its first row. A row has 32 bits for each lane of a warp.
    pub row: u32,
    /// Whether it has 64 bits.
    pub is_wide: bool,
    /// Whether it is a predicate, for which the first word of its row has a bit for each lane.
    pub is_predicate: bool,
}

impl Reg {
    /// One of a type, which starts at `row`.
    pub fn new(row: u32, ty: Type) -> Self {
        Self { row, is_wide: ty.bits == 64, is_predicate: ty == Type::PRED }
    }

    /// The size of one lane's value.
    #[inline]
    pub fn bytes(self) -> usize {
        if self.is_wide { 8 } else { 4 }
    }
}

/// An operation with the place that it comes from.
pub struct Step {
    /// What it does.
    pub op: Op,
    /// Where it comes from.
    pub site: Site,
}

/// What a step does.
// A tag of its own is quicker to test than a niche.
#[repr(u8)]
pub enum Op {
    /// Computes a register from others of the same lane.
    Compute(Computation),
    /// Reads a special register.
    Special(Reg, Special),
    /// Takes the address of an object, plus an offset.
    AddressOf(Reg, Object, i64),
    /// Reads a value of this type, at an offset that is known to lie in the kernel's parameters.
    Parameter(Reg, Type, usize),
    /// Loads one register for each element.
    Load(Access, Vec<Reg>),
    /// Stores one register for each element.
    Store(Access, Vec<Reg>),
    /// Reads and writes memory in one step.
    Atomic(Access, Atomic),
    /// Orders the thread's accesses.
    Fence(Fence),
    /// `nanosleep`.
    Sleep,
    /// Anything else, with any number of registers.
    Compound(Box<Compound>),
}

/// A step that needs nothing but each lane's own registers.
pub struct Computation {
    /// What it computes.
    pub formula: Formula,
    /// Where the result goes.
    pub output: Reg,
    /// One to four operands. An instruction that takes a carry has it as its last.
    pub inputs: Vec<Reg>,
    /// How the result's bits depend on those of the operands.
    pub flow: Flow,
}

/// The function that a [`Computation`] applies.
#[derive(Debug, Clone)]
pub enum Formula {
    /// The main result of an instruction.
    Instruction(Form),
    /// The second destination of `setp`, for which the comparison counts as its opposite.
    OppositeComparison(Form),
    /// The carry flag after an instruction with `.cc`.
    CarryOut(Form),
    /// `lop3`, with its truth table.
    LookupLogic(u8),
    /// The input, cut or padded with zeros to the output's width.
    Copy,
    /// The negation of a predicate.
    Not,
    /// The inputs, which have this type, side by side.
    Pack(Type),
    /// The input without this many low bits.
    Unpack(u32),
    /// Whether a generic address points into the space.
    IsInSpace(Space),
    /// The form that a generic address has in the space.
    ToSpace(Space),
    /// The generic form of an address in the space.
    ToGeneric(Space),
    /// A video instruction.
    Video(Box<Video>),
    /// Something about the word of an `mbarrier`.
    Mbarrier(mbarrier::Query),
    /// A float, as another device may round it.
    Nudge(Nudge),
}

/// What has an address that is not known when the program is decoded.
#[derive(Debug, Clone, Copy)]
pub enum Object {
    /// The outline's variable with this index.
    Variable(usize),
    /// The `.local` variables of the running call.
    Private,
    /// The `.param` variables of the running call.
    CallParameters,
}

/// The memory that a load, a store or an atomic uses.
#[derive(Debug, Clone, Copy)]
pub struct Access {
    /// Tells it from the program's other accesses, and is below their count.
    pub number: usize,
    /// The space that the address is in.
    pub space: Space,
    /// The register that the address starts from.
    pub base: Reg,
    /// What is added to that register.
    pub offset: i64,
    /// The type of each element.
    pub element: Type,
    /// The number of elements in a vector.
    pub count: usize,
    /// A bit for each element that a load never uses, or that a store only writes back. Compilers
    /// move whole vectors where the source names a part.
    pub idle_elements: u8,
    /// It is a load that only serves a store to other elements of the same vector.
    pub is_only_written_back: bool,
    /// What it orders.
    pub order: Order,
    /// The threads for which it is atomic.
    pub scope: Scope,
    /// How a load reaches memory.
    pub path: ReadPath,
    /// For a volatile load, whether its value may decide a branch, as that of a flag does.
    pub is_tested: bool,
}

/// How a load reaches memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadPath {
    /// In the usual way.
    Coherent,
    /// Through a cache for memory that the launch promises not to write: `ld.global.nc` and `ldu`.
    ReadOnly,
    /// Through the texture cache, which does not see what the launch has written.
    Texture,
}

/// An instruction that orders its thread's accesses.
#[derive(Debug, Clone, Copy)]
pub struct Fence {
    /// The threads for which it does so.
    pub scope: Scope,
    /// The memory that it orders.
    pub memory: Fences,
    /// Whether it keeps later accesses after earlier loads.
    pub acquires: bool,
    /// Whether it keeps earlier accesses before later stores.
    pub releases: bool,
}

impl Access {
    /// A weak access to one `element` at the address in `base`.
    pub fn plain(space: Space, base: Reg, element: Type) -> Self {
        let (order, scope) = (Order::Weak, Scope::Device);
        Self {
            number: 0,
            space,
            base,
            offset: 0,
            element,
            count: 1,
            idle_elements: 0,
            is_only_written_back: false,
            order,
            scope,
            path: ReadPath::Coherent,
            is_tested: false,
        }
    }

    /// The bytes that one lane moves.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.count * self.element.bytes()
    }
}

/// The memory ordering of an access, as the PTX manual defines it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// An ordinary access.
    Weak,
    /// `.volatile`.
    Volatile,
    /// An atomic access that orders nothing else.
    Relaxed,
    /// `.acquire`.
    Acquire,
    /// `.release`.
    Release,
    /// `.acq_rel`.
    AcquireRelease,
}

/// The threads that an atomic or a fence concerns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Those of one group.
    Group,
    /// All of them.
    Device,
}

/// What an atomic does to its memory.
#[derive(Debug, Clone, Copy)]
pub struct Atomic {
    /// How it combines values.
    pub operation: Operation,
    /// Its operand twice, or for a compare-and-swap the expected value and the new one.
    pub operands: [Reg; 2],
    /// The register that receives what the memory held.
    pub old: Reg,
    /// Whether any instruction reads `old`.
    pub is_observed: bool,
}

/// How an atomic or a reduction combines values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// `.add`, and `.popc` at a barrier.
    Add,
    /// `.and`.
    And,
    /// `.or`.
    Or,
    /// `.xor`.
    Xor,
    /// `.min`.
    Min,
    /// `.max`.
    Max,
    /// `.inc`, which wraps at its operand.
    Increment,
    /// `.dec`, which wraps to its operand.
    Decrement,
    /// `.exch`.
    Exchange,
    /// `.cas`.
    CompareAndSwap,
    /// [Arrives](mbarrier::arrive) at an `mbarrier`.
    Arrive,
}

impl Op {
    /// The memory that it uses, if any.
    #[inline]
    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Load(access, _) | Self::Store(access, _) | Self::Atomic(access, _) => {
                Some(access)
            }
            _ => None,
        }
    }

    /// What it says about its inputs, if it is a remark.
    #[inline]
    pub fn remark(&self) -> Option<(Remark, &[Reg])> {
        match self {
            Self::Compound(compound) if let CompoundKind::Remark(remark) = compound.kind => {
                Some((remark, &compound.inputs))
            }
            _ => None,
        }
    }

    /// Whether it is an atomic or a volatile access.
    #[inline]
    pub fn is_strong(&self) -> bool {
        self.access().is_some_and(|access| access.order != Order::Weak)
    }

    /// The registers that it reads.
    pub fn reads(&self) -> impl Iterator<Item = Reg> {
        let values: &[Reg] = match self {
            Self::Compute(computation) => &computation.inputs,
            Self::Store(_, values) => values,
            Self::Atomic(_, atomic) => &atomic.operands,
            Self::Compound(compound) => &compound.inputs,
            _ => &[],
        };
        self.access().map(|access| access.base).into_iter().chain(values.iter().copied())
    }

    /// The registers that it sets.
    #[inline]
    pub fn writes(&self) -> &[Reg] {
        match self {
            Self::Compute(Computation { output, .. })
            | Self::Special(output, _)
            | Self::AddressOf(output, ..)
            | Self::Parameter(output, ..)
            | Self::Atomic(_, Atomic { old: output, .. }) => slice::from_ref(output),
            Self::Load(_, targets) => targets,
            Self::Compound(compound) => &compound.outputs,
            Self::Store(..) | Self::Fence(_) | Self::Sleep => &[],
        }
    }

    /// Every register that it names.
    pub(crate) fn registers_mut(&mut self) -> Vec<&mut Reg> {
        match self {
            Self::Compute(Computation { output, inputs, .. }) => {
                inputs.iter_mut().chain([output]).collect()
            }
            Self::Special(output, _)
            | Self::AddressOf(output, ..)
            | Self::Parameter(output, ..) => {
                vec![output]
            }
            Self::Load(access, values) | Self::Store(access, values) => {
                values.iter_mut().chain([&mut access.base]).collect()
            }
            Self::Atomic(access, Atomic { operands, old, .. }) => {
                operands.iter_mut().chain([&mut access.base, old]).collect()
            }
            Self::Compound(compound) => {
                compound.inputs.iter_mut().chain(&mut compound.outputs).collect()
            }
            Self::Fence(_) | Self::Sleep => Vec::new(),
        }
    }
}
