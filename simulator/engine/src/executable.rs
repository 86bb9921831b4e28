//! A program with the host's code for each of its computations.

use std::sync::atomic::{AtomicU64, Ordering};

use coincide_ptx::program::{Block, Computation, Flow, Function, Op, Program, Reg};

use crate::arithmetic::{self, Semantics, Slots};
use crate::lanes::Lanes;
use crate::registers::Registers;

/// One kernel, ready to run.
pub struct Executable {
    /// Its typed program.
    pub program: Program,
    /// By function and by block.
    calculations: Vec<Vec<Calculations>>,
    /// What one of its warps has cost lately, or 0 before its first launch.
    effort_per_warp: AtomicU64,
}

/// For each step of a block, its code if it is a computation.
pub(crate) type Calculations = Box<[Option<Calculation>]>;

/// A computation, bound to its registers.
pub struct Calculation {
    semantics: Semantics,
    /// The [`row_bit`] of each register that it reads or writes.
    pub row_bits: u64,
    pub(crate) slots: Slots,
    /// How its result depends on its operands.
    pub flow: Flow,
}

/// The bit that stands for `reg` in a summary of a set of registers. Several share each bit.
#[inline]
pub fn row_bit(reg: Reg) -> u64 {
    1 << (reg.row % u64::BITS)
}

impl Calculation {
    fn new(Computation { formula, output, inputs, flow }: &Computation) -> Self {
        let slots = Slots::new(*output, inputs);
        let row_bits = inputs.iter().fold(row_bit(*output), |bits, &input| bits | row_bit(input));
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
    pub fn new(program: Program) -> Self {
        let of_op =
            |op: &Op| if let Op::Compute(it) = op { Some(Calculation::new(it)) } else { None };
        let of_block = |block: &Block| block.steps.iter().map(|step| of_op(&step.op)).collect();
        let of_function = |function: &Function| function.blocks.iter().map(of_block).collect();
        let calculations = program.functions.iter().map(of_function).collect();
        Self { program, calculations, effort_per_warp: AtomicU64::new(0) }
    }

    /// The function with `index`, and the code for each of its blocks.
    #[inline]
    pub(crate) fn function(&self, index: usize) -> (&Function, &[Calculations]) {
        (&self.program.functions[index], &self.calculations[index])
    }

    /// The effort that so many `warps` will probably take, if the kernel has run before.
    pub(crate) fn expected_effort(&self, warps: u64) -> Option<u64> {
        let each = self.effort_per_warp.load(Ordering::Relaxed);
        (each > 0).then(|| each.saturating_mul(warps))
    }

    /// Notes what a launch has cost. One cheap launch does not make the kernel count as cheap.
    pub(crate) fn note_effort(&self, effort: u64, warps: u64) {
        let earlier = self.effort_per_warp.load(Ordering::Relaxed);
        self.effort_per_warp.store((1 + effort / warps).max(earlier / 2), Ordering::Relaxed);
    }
}
