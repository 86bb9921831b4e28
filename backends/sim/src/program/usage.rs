//! Marks accesses and barriers with facts that need the whole function, such as whether a loaded value
//! is ever used, or a barrier lies in a loop.

use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use super::{Access, Block, BlockId, Callee, End, Op, Order, Step};
use crate::registers::Reg;

/// These keep the time linear.
const MAX_POLLING_BLOCKS: usize = 12;
const MAX_STEPS_BACK: usize = 32;

pub fn annotate(blocks: &mut [Block]) {
    let loops = loops(blocks);
    let mut loop_end = None;
    let mut later_loops = loops.iter().peekable();
    let read: FxHashSet<u32> = blocks.iter().flat_map(Block::reads).map(|reg| reg.row).collect();
    for (index, block) in blocks.iter_mut().enumerate() {
        while let Some(next) = later_loops.next_if(|next| *next.start() == index) {
            loop_end = loop_end.max(Some(*next.end()));
        }
        if let End::Barrier(barrier, _) = &mut block.end {
            barrier.is_in_a_loop = loop_end >= Some(index);
        }
        for index in 0..block.steps.len() {
            let (earlier, later) = block.steps.split_at_mut(index);
            match &mut later[0].op {
                Op::Atomic(_, atomic) => atomic.is_observed = read.contains(&atomic.old.row),
                Op::Load(access, targets)
                    if targets.iter().any(|target| read.contains(&target.row)) =>
                {
                    access.idle_elements =
                        elements_where(targets, |_, target| !read.contains(&target.row));
                }
                Op::Store(access, values) if values.len() > 1 => {
                    let is_idle = |element, value| is_written_back(earlier, access, element, value);
                    access.idle_elements = elements_where(values, is_idle);
                }
                _ => {}
            }
        }
    }
    for range in loops {
        let body = &mut blocks[range];
        if body.len() <= MAX_POLLING_BLOCKS && only_polls(body) {
            // A volatile load that is repeated until it changes is meant as an atomic one.
            for step in body.iter_mut().flat_map(|block| &mut block.steps) {
                if let Op::Load(access, _) = &mut step.op
                    && access.order == Order::Volatile
                {
                    access.order = Order::Relaxed;
                }
            }
        }
    }
}

fn elements_where(registers: &[Reg], holds: impl Fn(usize, Reg) -> bool) -> u8 {
    registers
        .iter()
        .enumerate()
        .map(|(element, &reg)| u8::from(holds(element, reg)) << element)
        .sum()
}

/// Whether `value` has just been loaded from the very element that `store` puts it in.
fn is_written_back(earlier: &[Step], store: &Access, element: usize, value: Reg) -> bool {
    let place = |access: &Access| (access.base, access.offset, access.element.bits);
    let mut recent = earlier.iter().rev().take(MAX_STEPS_BACK).map(|step| &step.op);
    let source = recent
        .find(|op| op.writes().iter().any(|reg| [value.row, store.base.row].contains(&reg.row)));
    matches!(source, Some(Op::Load(load, targets)) if place(load) == place(store) && targets.get(element) == Some(&value))
}

/// From each loop's head to a block that leads back to it, in the order of their heads.
fn loops(blocks: &mut [Block]) -> Vec<RangeInclusive<BlockId>> {
    let mut loops = Vec::new();
    for (index, block) in blocks.iter_mut().enumerate() {
        let heads = block.end.targets().into_iter().filter(|head| **head <= index);
        loops.extend(heads.map(|head| *head..=index));
    }
    loops.sort_by_key(|range| *range.start());
    loops
}

/// Whether a round of the loop writes no memory, and leaves nothing for the next round.
fn only_polls(body: &[Block]) -> bool {
    let (mut written, mut carried) = (FxHashSet::default(), FxHashSet::default());
    for block in body {
        for step in &block.steps {
            if matches!(step.op, Op::Store(..) | Op::Atomic(..)) {
                return false;
            }
            let reads = step.op.reads().into_iter().map(|reg| reg.row);
            carried.extend(reads.filter(|row| !written.contains(row)));
            written.extend(step.op.writes().iter().map(|reg| reg.row));
        }
    }
    carried.is_disjoint(&written)
}

impl Op {
    fn reads(&self) -> Vec<Reg> {
        match self {
            Self::Compute(_, slots, _) => slots.inputs().to_vec(),
            Self::Load(access, _) => vec![access.base],
            Self::Store(access, values) => [&[access.base], &values[..]].concat(),
            Self::Atomic(access, atomic) => [&[access.base], &atomic.operands[..]].concat(),
            Self::Special(..) | Self::AddressOf(..) | Self::Fence(_) | Self::Sleep => Vec::new(),
        }
    }

    /// Whether it is an atomic or a volatile access.
    #[inline]
    pub fn is_strong(&self) -> bool {
        matches!(self, Self::Load(access, _) | Self::Store(access, _) | Self::Atomic(access, _) if access.order != Order::Weak)
    }

    /// The registers that it sets.
    #[inline]
    pub fn writes(&self) -> &[Reg] {
        match self {
            Self::Compute(_, slots, _) => std::slice::from_ref(&slots.output),
            Self::Special(output, _) | Self::AddressOf(output, ..) => std::slice::from_ref(output),
            Self::Load(_, targets) => targets,
            Self::Atomic(_, atomic) => std::slice::from_ref(&atomic.old),
            Self::Store(..) | Self::Fence(_) | Self::Sleep => &[],
        }
    }
}

impl Block {
    fn reads(&self) -> Vec<Reg> {
        let mut reads: Vec<Reg> = self.steps.iter().flat_map(|step| step.op.reads()).collect();
        reads.extend(self.end.decided_by());
        match &self.end {
            End::Exchange(exchange, _) => reads.push(exchange.inputs[0]),
            End::SubGroup(sub_group, _) => reads.push(sub_group.value),
            _ => {}
        }
        reads
    }
}

impl End {
    /// The registers that decide where its threads go, and whom they meet.
    #[inline]
    pub fn decided_by(&self) -> impl Iterator<Item = Reg> {
        let registers = match self {
            Self::Branch { predicate: reg, .. } | Self::Switch { index: reg, .. } => {
                [Some(*reg), None, None]
            }
            Self::Call(call, _) => match call.callee {
                Callee::Pointer(pointer) => [Some(pointer), None, None],
                _ => [None; 3],
            },
            Self::Barrier(barrier, _) => {
                let vote = barrier.reduction.map(|(_, slots)| slots.inputs()[0]);
                [Some(barrier.id), barrier.threads, vote]
            }
            Self::Exchange(exchange, _) => {
                [exchange.members, exchange.inputs[1], exchange.inputs[2]].map(Some)
            }
            Self::SubGroup(sub_group, _) => [Some(sub_group.source), None, None],
            _ => [None; 3],
        };
        registers.into_iter().flatten()
    }
}
