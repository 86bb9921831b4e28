//! Computations that follow each other in a block, which run with no pause between them.

use std::ops::Range;

use coincide_ptx::program::{Block, Computation, Op, Step};
use rustc_hash::FxHashSet;

use super::Calculation;
use crate::lanes::Lanes;
use crate::registers::Registers;
use crate::vector::{self, Layout, RowOps};

pub(crate) struct Run {
    /// The [`row_bit`](super::row_bit) of each register that they read or write.
    pub row_bits: u64,
    /// For running all of them at once.
    fused: RowOps,
    /// The computations that each of the `fused` ops stands for.
    sources: Box<[Range<usize>]>,
    /// One for each computation.
    ops: RowOps,
    pub calculations: Box<[Calculation]>,
    /// Their indices among the block's steps.
    pub steps: Range<usize>,
}

impl Run {
    /// That of some `steps` of a block, which has these [`last_uses`].
    pub fn of_steps(
        block: &Block,
        steps: Range<usize>,
        last_uses: &[bool],
        layout: Layout<'_>,
    ) -> Self {
        let computations = block.steps[steps.clone()].iter().filter_map(computation);
        Self { steps: steps.clone(), ..Self::new(computations, &last_uses[steps], layout) }
    }

    pub fn new<'a>(
        computations: impl Iterator<Item = &'a Computation> + Clone,
        last_uses: &[bool],
        layout: Layout<'_>,
    ) -> Self {
        let calculations: Box<[_]> = computations.clone().map(Calculation::new).collect();
        let row_bits = calculations.iter().fold(0, |bits, calculation| bits | calculation.row_bits);
        let ops = RowOps::new(computations, layout);
        let (fused, sources) = ops.fused(|index| last_uses[index]);
        Self { row_bits, fused, sources, ops, steps: 0..calculations.len(), calculations }
    }

    /// Runs all of them in `lanes`.
    #[inline(always)]
    pub fn run(&self, registers: &mut Registers, lanes: Lanes) {
        let mut rest = 0..self.sources.len();
        loop {
            rest.start = vector::run(&self.fused, rest.clone(), registers.rows_mut(), lanes);
            let Some(next) = rest.next() else { return };
            if !lanes.is_empty() {
                self.calculations[self.sources[next].clone()]
                    .iter()
                    .for_each(|one| one.run(registers, lanes));
            }
        }
    }

    /// Runs those with these indices in `lanes`, and leaves every result in its register.
    pub fn run_part(&self, mut part: Range<usize>, registers: &mut Registers, lanes: Lanes) {
        loop {
            part.start = vector::run(&self.ops, part.clone(), registers.rows_mut(), lanes);
            let Some(next) = part.next() else { return };
            self.calculations[next].run(registers, lanes);
        }
    }
}

pub fn computation(step: &Step) -> Option<&Computation> {
    if let Op::Compute(computation) = &step.op { Some(computation) } else { None }
}

/// For each step of `block`, whether nothing after it needs what the step before it has computed.
pub fn last_uses(block: &Block, layout: Layout<'_>) -> Vec<bool> {
    let mut needed = FxHashSet::from_iter(block.end.reads().map(|reg| reg.row));
    let mut last_uses = vec![false; block.steps.len()];
    for (index, step) in block.steps.iter().enumerate().skip(1).rev() {
        step.op.writes().iter().for_each(|reg| _ = needed.remove(&reg.row));
        last_uses[index] = computation(&block.steps[index - 1]).is_some_and(|before| {
            before.output.row as usize >= layout.lasting_rows
                && !needed.contains(&before.output.row)
        });
        needed.extend(step.op.reads().map(|reg| reg.row));
    }
    last_uses
}
