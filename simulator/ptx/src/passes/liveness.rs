//! Finds the stretch of a function in which each register may hold a value that is still needed.

use std::ops::RangeInclusive;

use super::order::successors;
use crate::program::{BlockId, End, Function, Op, Reg};

/// After so many visits to blocks, the remaining registers count as live everywhere. That keeps the
/// time for a huge function linear, and costs only memory.
const MAX_VISITS: usize = 1 << 26;

/// What is known about one register.
pub struct Lifetime {
    pub reg: Reg,
    /// In positions, which count the steps and ends of all blocks in their order.
    pub span: RangeInclusive<usize>,
    /// Whether some path from the function's entry reads it before it is written.
    pub is_unset_at_entry: bool,
    /// Whether it may hold a value that is needed after its block has ended.
    pub is_lasting: bool,
    /// Whether floating-point arithmetic reads it.
    pub holds_floats: bool,
    written_in: Vec<BlockId>,
    /// The blocks that read it before they write it.
    needed_in: Vec<BlockId>,
}

impl Lifetime {
    fn cover(&mut self, position: usize) {
        self.span = position.min(*self.span.start())..=position.max(*self.span.end());
    }
}

/// By row, the lifetime of each register that the function names.
pub fn lifetimes(function: &mut Function) -> Vec<Option<Lifetime>> {
    let (mut all, spans) = within_blocks(function);
    let mut predecessors = vec![Vec::new(); spans.len()];
    for (block, targets) in successors(&mut function.blocks).into_iter().enumerate() {
        targets.into_iter().for_each(|target| predecessors[target].push(block));
    }
    function.constants.iter().for_each(|(reg, _)| {
        all[reg.row as usize].iter_mut().for_each(|constant| constant.needed_in.clear());
    });
    // For each block, the latest register that it is known to write, and to need at its start.
    let (mut writes, mut needs) = (vec![None; spans.len()], vec![None; spans.len()]);
    let mut visits = 0;
    for life in all.iter_mut().flatten().filter(|life| !life.needed_in.is_empty()) {
        life.is_lasting = true;
        if visits > MAX_VISITS {
            (life.span, life.is_unset_at_entry) = (0..=usize::MAX, true);
            continue;
        }
        let (row, mut pending) = (Some(life.reg.row), std::mem::take(&mut life.needed_in));
        life.written_in.iter().for_each(|&block| writes[block] = row);
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut needs[block], row) == row {
                continue;
            }
            life.cover(*spans[block].start());
            life.is_unset_at_entry |= block == 0;
            for &earlier in &predecessors[block] {
                life.cover(*spans[earlier].end());
                pending.extend((writes[earlier] != row).then_some(earlier));
            }
            visits += 1 + predecessors[block].len();
        }
    }
    all
}

/// The lifetimes as far as each block shows them on its own, and the positions of each block.
fn within_blocks(function: &Function) -> (Vec<Option<Lifetime>>, Vec<RangeInclusive<usize>>) {
    let mut all = Vec::from_iter((0..function.rows).map(|_| None));
    let (mut spans, mut position) = (Vec::new(), 0);
    for (index, block) in function.blocks.iter().enumerate() {
        let mut note = |reg: Reg, position: usize, is_written: bool, is_float: bool| {
            let life = all[reg.row as usize].get_or_insert_with(|| Lifetime {
                reg,
                span: position..=position,
                is_unset_at_entry: false,
                is_lasting: false,
                holds_floats: false,
                written_in: Vec::new(),
                needed_in: Vec::new(),
            });
            life.cover(position);
            life.holds_floats |= is_float;
            if life.written_in.last() != Some(&index) {
                if is_written { &mut life.written_in } else { &mut life.needed_in }.push(index);
            }
        };
        let start = position;
        for step in &block.steps {
            let is_float = matches!(&step.op, Op::Compute(it) if it.flow.input.is_float());
            step.op.reads().for_each(|reg| note(reg, position, false, is_float));
            step.op.writes().iter().for_each(|&reg| note(reg, position, true, false));
            position += 1;
        }
        block.end.reads().for_each(|reg| note(reg, position, false, false));
        block.end.writes().for_each(|reg| note(reg, position, true, false));
        // Lanes can wait at any end but a branch, while others run.
        if !matches!(block.end, End::Branch { .. }) {
            for reg in block.end.reads().chain(block.end.writes()) {
                all[reg.row as usize].iter_mut().for_each(|life| life.is_lasting = true);
            }
        }
        spans.push(start..=position);
        position += 1;
    }
    (all, spans)
}
