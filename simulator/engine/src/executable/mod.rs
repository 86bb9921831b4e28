//! A program with the host's code for each of its computations.

mod shortcuts;

pub(crate) use shortcuts::{Fork, PlainBarrier, Shortcut};

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use coincide_ptx::program::{Block, Computation, Flow, Function, Op, Program, Reg, Step};

use crate::arithmetic::{self, Semantics, Slots};
use crate::lanes::Lanes;
use crate::registers::Registers;
use crate::vector::{self, RowOps};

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

/// Computations that follow each other in a block.
pub(crate) struct Run {
    /// The [`row_bit`] of each register that they read or write.
    pub row_bits: u64,
    ops: RowOps,
    pub calculations: Box<[Calculation]>,
    /// Their indices among the block's steps.
    pub steps: Range<usize>,
}

impl Run {
    pub fn new<'a>(
        computations: impl Iterator<Item = &'a Computation> + Clone,
        first: usize,
        lasting_rows: usize,
    ) -> Self {
        let calculations: Box<[_]> = computations.clone().map(Calculation::new).collect();
        let row_bits = calculations.iter().fold(0, |bits, calculation| bits | calculation.row_bits);
        Self {
            row_bits,
            ops: RowOps::new(computations, lasting_rows),
            steps: first..first + calculations.len(),
            calculations,
        }
    }

    /// Runs the computations with these indices in `lanes`.
    #[inline(always)]
    pub fn run(&self, mut part: Range<usize>, registers: &mut Registers, lanes: Lanes) {
        loop {
            part.start = vector::run(&self.ops, part.clone(), registers.rows_mut(), lanes);
            let Some(next) = part.next() else { return };
            if !lanes.is_empty() {
                self.calculations[next].run(registers, lanes);
            }
        }
    }
}

/// A computation, bound to its registers.
pub struct Calculation {
    semantics: Semantics,
    /// The [`row_bit`] of each register that it reads or writes.
    pub(crate) row_bits: u64,
    slots: Slots,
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

fn function_code(function: &mut Function) -> Vec<BlockCode> {
    let shortcuts = shortcuts::find(function);
    let code =
        |(block, shortcut)| BlockCode { items: items(block, function.lasting_rows), shortcut };
    function.blocks.iter().zip(shortcuts).map(code).collect()
}

fn computation(step: &Step) -> Option<&Computation> {
    if let Op::Compute(computation) = &step.op { Some(computation) } else { None }
}

fn items(block: &Block, lasting_rows: usize) -> Box<[Item]> {
    let mut next = 0;
    let runs = block.steps.chunk_by(|a, b| computation(a).is_some() && computation(b).is_some());
    let item = |steps: &[Step]| {
        let first = next;
        next += steps.len();
        match computation(&steps[0]) {
            Some(_) => {
                Item::Run(Run::new(steps.iter().filter_map(computation), first, lasting_rows))
            }
            None => Item::Step(first),
        }
    };
    runs.map(item).collect()
}
