//! What a kernel's instructions say about running it elsewhere.

use std::collections::BTreeSet;
use std::sync::Arc;

use coincide_engine::executable::Executable;
use coincide_ptx::address::Region;
use coincide_ptx::program::{
    Access, Builtin, Call, Callee, CompoundKind, Computation, End, Formula, Object, Op, Operation,
    Program, Special,
};
use coincide_ptx::types::Space;

use super::{Capture, Origin};

/// So many builds of a kernel move its open roundings, each in its own way.
const NUDGED_BUILDS: u32 = 3;

/// Why a kernel cannot run apart from its program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// It fetches from a texture, or uses a surface, an image or a sampler.
    #[error("it uses a texture, a surface or an image")]
    Textures,
    /// It calls `malloc` or `free`.
    #[error("it uses the device's heap")]
    Heap,
    /// It calls a function whose address lies in memory.
    #[error("it calls a function through a pointer")]
    FunctionPointers,
    /// It needs more than one module.
    #[error("its code is linked from several files")]
    Linked,
    /// It uses a variable of an OpenCL program that kernels can change.
    #[error("it uses a global variable of an OpenCL program")]
    ProgramVariable,
}

/// The facts about one kernel.
pub struct Traits {
    /// Why it cannot run apart from its program, if it cannot.
    pub obstacle: Option<Obstacle>,
    /// The PTX of its module, if it is not OpenCL C.
    pub ptx: Option<Arc<str>>,
    /// The indices of the variables that it names.
    pub variables: BTreeSet<usize>,
    /// For each byte of its parameters, whether it may be read.
    pub reads_parameter: Vec<bool>,
    /// Whether it may take a pointer from memory.
    pub loads_addresses: bool,
    /// Whether it may put one there.
    pub stores_addresses: bool,
    /// Whether it has an instruction whose effect may depend on the order of the threads.
    pub may_follow_order: bool,
    /// Whether it has one that depends on the width of a sub-group.
    pub uses_sub_groups: bool,
    /// Builds in which the roundings that its code leaves open go otherwise. There are none if it has no such rounding.
    pub nudged: Vec<Arc<Executable>>,
}

impl Capture<'_> {
    /// Works out the facts about the launch's kernel.
    pub fn traits(&self) -> Traits {
        let (program, code, (_, index)) =
            (self.grid.program(), &self.description.code, self.kernel());
        let is_ptx = matches!(self.description.origin, Origin::Ptx(_));
        let ptx = is_ptx.then(|| code.own_module(index)).flatten();
        let variables = BTreeSet::from_iter(program.operations().filter_map(|op| match op {
            &Op::AddressOf(_, Object::Variable(index), _) => Some(index),
            _ => None,
        }));
        let obstacle = match &self.description.origin {
            Origin::Ptx(_) => ptx.is_none().then_some(Obstacle::Linked),
            Origin::OpenCl { units, .. } if units.len() > 1 => Some(Obstacle::Linked),
            Origin::OpenCl { types, .. } if types.iter().any(|it| is_opaque(it)) => {
                Some(Obstacle::Textures)
            }
            Origin::OpenCl { .. } => {
                let may_change = |&index: &usize| !code.outline.variables[index].is_constant;
                (self.has_version_2() && variables.iter().any(may_change))
                    .then_some(Obstacle::ProgramVariable)
            }
        };
        let is_address = |access: &Access| {
            is_ptx
                && access.element.bits == 64
                && !access.element.is_float()
                && access.space != Space::Param
        };
        let moves_addresses = |is_way: fn(&Op) -> bool| {
            program.operations().any(|op| is_way(op) && op.access().is_some_and(is_address))
        };
        let nudged = (0..NUDGED_BUILDS).map_while(|seed| {
            coincide_ptx::decode_nudged(&code.outline, index, seed).ok().filter(has_nudges)
        });
        Traits {
            obstacle: obstacle.or_else(|| obstacle_in(program)),
            ptx,
            variables: if is_ptx { variables } else { BTreeSet::new() },
            reads_parameter: read_parameters(program, !is_ptx),
            loads_addresses: moves_addresses(|op| !matches!(op, Op::Store(..))),
            stores_addresses: moves_addresses(|op| !matches!(op, Op::Load(..))),
            may_follow_order: may_follow_order(program),
            uses_sub_groups: program.blocks().any(|block| matches!(block.end, End::SubGroup(..)))
                || program
                    .operations()
                    .any(|op| matches!(op, Op::Special(_, Special::SubGroupWidth))),
            nudged: nudged.map(|program| Executable::new(program).into()).collect(),
        }
    }

    /// Before OpenCL C 2.0, only the compiler's own constants can be outside constant memory.
    fn has_version_2(&self) -> bool {
        let Origin::OpenCl { units, .. } = &self.description.origin else { return false };
        units.iter().flat_map(|unit| &unit.flags).any(|flag| flag == "-cl-std=CL2.0")
    }
}

fn is_opaque(ty: &str) -> bool {
    ty == "sampler_t" || ty.starts_with("image") && ty.ends_with("_t")
}

fn has_nudges(program: &Program) -> bool {
    program
        .operations()
        .any(|op| matches!(op, Op::Compute(Computation { formula: Formula::Nudge(_), .. })))
}

fn obstacle_in(program: &Program) -> Option<Obstacle> {
    let in_call = program.blocks().find_map(|block| match block.end {
        End::Call(Call { callee: Callee::Pointer(_), .. }, _) => Some(Obstacle::FunctionPointers),
        End::Call(Call { callee: Callee::Builtin(Builtin::Allocate | Builtin::Free), .. }, _) => {
            Some(Obstacle::Heap)
        }
        _ => None,
    });
    let uses_texels = |op: &Op| matches!(op, Op::Compound(it) if matches!(it.kind, CompoundKind::Fetch(_) | CompoundKind::LocateTexel { .. }));
    in_call.or(program.operations().any(uses_texels).then_some(Obstacle::Textures))
}

/// The others may hold padding, or the addresses of things that only the host has.
fn read_parameters(program: &Program, reads_all: bool) -> Vec<bool> {
    let len = program.kernel.parameters.last().map_or(0, |last| last.range.end);
    let mut constants = program.functions.iter().flat_map(|function| &function.constants);
    let has_their_address =
        constants.any(|&(_, value)| Region::of(value) == Region::KernelParameters);
    let mut is_read = vec![reads_all || has_their_address; len];
    for op in program.operations() {
        if let &Op::Parameter(_, ty, offset) = op {
            is_read[offset..][..ty.bytes()].fill(true);
        }
    }
    is_read
}

/// Integer atomics of one kind give the same in any order, unless a thread looks at what they return.
fn may_follow_order(program: &Program) -> bool {
    let mut kind = None;
    program.operations().any(|op| match op {
        Op::Atomic(access, atomic) => {
            atomic.is_observed
                || access.element.is_float()
                || matches!(atomic.operation, Operation::Exchange | Operation::CompareAndSwap)
                || *kind.get_or_insert(atomic.operation) != atomic.operation
        }
        Op::Special(_, Special::ActiveLanes | Special::Clock(_)) => true,
        other => other.is_strong(),
    })
}
