//! A program with the host's code for each of its computations.

mod runs;
mod shortcuts;

pub(crate) use runs::Run;
pub(crate) use shortcuts::{Fork, PlainBarrier, Shortcut};

use std::sync::atomic::{AtomicU64, Ordering};

use coincide_ptx::program::{Block, Computation, Flow, Function, Hazard, Program, Reg};

use crate::arithmetic::{self, Semantics, Slots};
use crate::lanes::Lanes;
use crate::registers::Registers;
use crate::vector::Layout;

/// One kernel, ready to run.
pub struct Executable {
    /// Its typed program.
    pub program: Program,
    /// By function and by block.
    code: Vec<Vec<BlockCode>>,
    /// What one of its warps has cost lately, or 0 before its first launch.
    effort_per_warp: AtomicU64,
}

pub(crate) struct BlockCode {
    /// The block's steps, with each run of computations as one item.
    pub items: Box<[Item]>,
    pub shortcut: Shortcut,
}

#[repr(u8)]
pub(crate) enum Item {
    Run(Run),
    /// The index of a step that is no computation.
    Step(usize),
}

/// A computation, bound to its registers.
pub struct Calculation {
    semantics: Semantics,
    /// The [`row_bit`] of each register that it reads or writes, and any bit for its kind.
    pub row_bits: u64,
    slots: Slots,
    /// How its result depends on its operands.
    pub flow: Flow,
}

/// How many bits stand for the registers in a summary of a set of them.
pub const ROW_BITS: u32 = 61;
/// In the summary of a computation, the bit that says that it has a [`Hazard`] of undefined results.
pub const HAS_HAZARD: u64 = 1 << ROW_BITS;
/// The one that takes its place for [`Hazard::OverflowIfSigned`].
pub const MAY_HAVE_HAZARD: u64 = HAS_HAZARD << 1;
/// The one that says that it [makes floats](Flow::makes_floats).
pub const MAKES_FLOATS: u64 = HAS_HAZARD << 2;

/// The bit that stands for `reg` in a summary of a set of registers. Several share each bit.
#[inline]
pub fn row_bit(reg: Reg) -> u64 {
    1 << (reg.row % ROW_BITS)
}

impl Calculation {
    fn new(Computation { formula, output, inputs, flow }: &Computation) -> Self {
        let slots = Slots::new(*output, inputs);
        let kind = match flow.hazard {
            Some(Hazard::OverflowIfSigned(_)) => MAY_HAVE_HAZARD,
            Some(_) => HAS_HAZARD,
            None if flow.makes_floats() => MAKES_FLOATS,
            None => 0,
        };
        let row_bits =
            inputs.iter().fold(kind | row_bit(*output), |bits, &input| bits | row_bit(input));
        Self { semantics: arithmetic::semantics(formula, slots), row_bits, slots, flow: *flow }
    }

    /// Computes the result in `lanes`.
    #[inline(always)]
    pub fn run(&self, registers: &mut Registers, lanes: Lanes) {
        (self.semantics)(registers, lanes);
    }

    /// The register that it sets.
    #[inline]
    pub fn output(&self) -> Reg {
        self.slots.output
    }

    /// The registers that it reads.
    #[inline]
    pub fn inputs(&self) -> &[Reg] {
        self.slots.inputs()
    }
}

impl Executable {
    /// Chooses the code for each computation of `program`.
    pub fn new(mut program: Program) -> Self {
        let code = program.functions.iter_mut().map(function_code).collect();
        Self { program, code, effort_per_warp: AtomicU64::new(0) }
    }

    /// The function with `index`, and the code for each of its blocks.
    #[inline]
    pub(crate) fn function(&self, index: usize) -> (&Function, &[BlockCode]) {
        (&self.program.functions[index], &self.code[index])
    }

    /// The effort that so many `warps` will probably take, if the kernel has run before.
    pub fn expected_effort(&self, warps: u64) -> Option<u64> {
        let each = self.effort_per_warp.load(Ordering::Relaxed);
        (each > 0).then(|| each.saturating_mul(warps))
    }

    /// Notes what a launch has cost. One cheap launch does not make the kernel count as cheap.
    pub(crate) fn note_effort(&self, effort: u64, warps: u64) {
        let earlier = self.effort_per_warp.load(Ordering::Relaxed);
        self.effort_per_warp.store((1 + effort / warps).max(earlier / 2), Ordering::Relaxed);
    }
}

fn function_code(function: &mut Function) -> Vec<BlockCode> {
    let mut literals = vec![None; function.constant_rows];
    function.constants.iter().for_each(|&(reg, value)| literals[reg.row as usize] = Some(value));
    let layout = Layout { lasting_rows: function.lasting_rows, literals: &literals };
    let shortcuts = shortcuts::find(function, layout);
    let code = |(block, shortcut)| BlockCode { items: items(block, layout), shortcut };
    function.blocks.iter().zip(shortcuts).map(code).collect()
}

fn items(block: &Block, layout: Layout<'_>) -> Box<[Item]> {
    let (mut next, last_uses) = (0, runs::last_uses(block, layout));
    let computes = |step: &_| runs::computation(step).is_some();
    let item = |steps: &[_]| {
        let first = next;
        next += steps.len();
        match runs::computation(&steps[0]) {
            Some(_) => Item::Run(Run::of_steps(block, first..next, &last_uses, layout)),
            None => Item::Step(first),
        }
    };
    block.steps.chunk_by(|a, b| computes(a) && computes(b)).map(item).collect()
}
