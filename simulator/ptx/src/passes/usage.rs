//! Marks accesses and barriers with facts that need the whole function, such as whether a loaded value
//! is ever used, or a barrier lies in a loop.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{Access, Block, BlockId, End, Function, Op, Order, Reg, Step};
use crate::types::Space;

/// These keep the time linear.
const MAX_POLLING_BLOCKS: usize = 12;
const MAX_STEPS_BACK: usize = 32;

/// Marks the atomics whose results nothing reads, and the idle elements of vectors.
pub fn mark_unused_values(function: &mut Function) {
    let mut read = FxHashSet::default();
    for block in &function.blocks {
        let in_steps = block.steps.iter().flat_map(|step| step.op.reads());
        read.extend(in_steps.chain(block.end.reads()).map(|reg| reg.row));
    }
    for block in &mut function.blocks {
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
    mark_loads_to_write_back(function);
}

/// To store a part of a vector, a compiler may load the whole and write the rest back.
fn mark_loads_to_write_back(function: &mut Function) {
    let mut steps = function.blocks.iter().flat_map(|block| &block.steps);
    if !steps.any(|step| matches!(&step.op, Op::Store(access, _) if access.idle_elements != 0)) {
        return;
    }
    let (mut used, mut written_back) = (FxHashSet::default(), FxHashSet::default());
    for block in &function.blocks {
        used.extend(block.end.reads().map(|reg| reg.row));
        for step in &block.steps {
            let Op::Store(access, values) = &step.op else {
                used.extend(step.op.reads().map(|reg| reg.row));
                continue;
            };
            used.insert(access.base.row);
            for (element, value) in values.iter().enumerate() {
                let is_idle = access.idle_elements >> element & 1 == 1;
                if is_idle { &mut written_back } else { &mut used }.insert(value.row);
            }
        }
    }
    for step in function.blocks.iter_mut().flat_map(|block| &mut block.steps) {
        if let Op::Load(access, targets) = &mut step.op {
            let has = |rows: &FxHashSet<u32>| targets.iter().any(|reg| rows.contains(&reg.row));
            access.is_only_written_back = has(&written_back) && !has(&used);
        }
    }
}

pub fn mark_barriers_in_loops(function: &mut Function) {
    let mut later_loops = loops(&mut function.blocks).into_iter().peekable();
    let mut loop_end = None;
    for (index, block) in function.blocks.iter_mut().enumerate() {
        while let Some(next) = later_loops.next_if(|next| *next.start() == index) {
            loop_end = loop_end.max(Some(*next.end()));
        }
        if let End::Barrier(barrier, _) = &mut block.end {
            barrier.is_in_a_loop = loop_end >= Some(index);
        }
    }
}

/// A volatile load that is repeated until it changes is meant as an atomic one.
pub fn mark_polling_loads(function: &mut Function) {
    for range in loops(&mut function.blocks) {
        let body = &mut function.blocks[range];
        if body.len() <= MAX_POLLING_BLOCKS && only_polls(body) {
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

/// Marks the volatile loads whose values may decide a branch, or leave the function.
pub fn mark_tested_loads(function: &mut Function) {
    /// A register's row, and for memory the offset from that register.
    type Holder = (u32, Option<i64>);
    let steps = || function.blocks.iter().flat_map(|block| &block.steps).map(|step| &step.op);
    if !steps().any(|op| matches!(op, Op::Load(access, _) if access.order == Order::Volatile)) {
        return;
    }
    let (mut sources, mut pending) = (FxHashMap::<Holder, Vec<Holder>>::default(), Vec::new());
    let register = |reg: &Reg| (reg.row, None);
    for op in steps() {
        match op {
            Op::Store(access, values) if access.space == Space::Param => {
                pending.extend(values.iter().map(register))
            }
            // An unoptimised build keeps its variables in memory.
            Op::Store(access, values) if access.order == Order::Weak => {
                let place = (access.base.row, Some(access.offset));
                sources.entry(place).or_default().extend(values.iter().map(register));
            }
            Op::Load(access, targets) => {
                let place = (access.base.row, Some(access.offset));
                targets
                    .iter()
                    .for_each(|reg| sources.entry(register(reg)).or_default().push(place));
            }
            Op::Compute(it) => sources
                .entry(register(&it.output))
                .or_default()
                .extend(it.inputs.iter().map(register)),
            _ => {}
        }
    }
    pending.extend(
        function.blocks.iter().flat_map(|block| block.end.reads()).map(|reg| register(&reg)),
    );
    let mut tested = FxHashSet::default();
    while let Some(holder) = pending.pop() {
        tested.insert(holder);
        pending.extend(sources.remove(&holder).into_iter().flatten());
    }
    for step in function.blocks.iter_mut().flat_map(|block| &mut block.steps) {
        if let Op::Load(access, targets) = &mut step.op {
            access.is_tested = targets.iter().any(|reg| tested.contains(&register(reg)));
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
    // A branch table may name one head any number of times.
    loops.dedup();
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
            let reads = step.op.reads().map(|reg| reg.row);
            carried.extend(reads.filter(|row| !written.contains(row)));
            written.extend(step.op.writes().iter().map(|reg| reg.row));
        }
    }
    carried.is_disjoint(&written)
}
