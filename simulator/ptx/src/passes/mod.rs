//! The passes that a function goes through once its instructions are decoded.

mod literals;
mod liveness;
mod nudges;
mod order;
mod registers;
mod selections;
mod splits;
mod usage;

use crate::program::{Function, Modes, Op};

/// Those that come before registers are given their rows, in the order in which they run. Each relies on those before it.
const PASSES: [fn(&mut Function); 7] = [
    order::order_blocks,
    order::mirror_blocks,
    selections::merge,
    usage::mark_unused_values,
    usage::mark_barriers_in_loops,
    usage::mark_polling_loads,
    usage::mark_tested_loads,
];

pub fn run(function: &mut Function, modes: Modes) {
    if let Some(seed) = modes.nudges {
        nudges::insert(function, seed, modes.has_open_maths);
    }
    PASSES.iter().for_each(|pass| pass(function));
    if modes.splits_at_stores {
        splits::split_at_stores(function);
    }
    literals::forward(function);
    registers::allocate(function);
}

/// Gives each access of a whole program its own number, and returns how many there are.
pub fn number_accesses(functions: &mut [Function]) -> usize {
    let blocks = functions.iter_mut().flat_map(|function| &mut function.blocks);
    let mut count = 0;
    for step in blocks.flat_map(|block| &mut block.steps) {
        match &mut step.op {
            Op::Load(access, _) | Op::Store(access, _) | Op::Atomic(access, _) => {
                access.number = count
            }
            Op::Compound(compound) => compound.access_number = count,
            _ => continue,
        }
        count += 1;
    }
    count
}
