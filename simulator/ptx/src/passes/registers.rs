//! Lets registers share rows, so that a warp's state stays in the host's cache.
//!
//! PTX has a new register for nearly every value. Two can share their rows if no thread needs both
//! at once. Lanes that have parted do not disturb each other, since each writes only its own part
//! of a row.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::liveness::{Lifetime, lifetimes};
use crate::program::{Function, Reg};

/// Registers share rows only within a pool. Wide ones and predicates lay their lanes out differently.
/// Floats stay apart because an idle lane is computed too, and a host is slow on integers that it takes for
/// denormals.
fn pool_of(life: &Lifetime) -> usize {
    if life.reg.is_predicate {
        4
    } else {
        2 * usize::from(life.reg.is_wide) + usize::from(life.holds_floats)
    }
}

pub fn allocate(function: &mut Function) {
    let mut lives = lifetimes(function);
    let (mut new_rows, mut rows) = (vec![0; function.rows], 0);
    let mut unused_row = |reg: Reg| {
        let row = rows;
        rows += 1 + u32::from(reg.is_wide);
        row
    };
    function.constants.retain(|(reg, _)| lives[reg.row as usize].take().is_some());
    for &(reg, _) in &function.constants {
        new_rows[reg.row as usize] = unused_row(reg);
    }

    let mut lives = Vec::from_iter(lives.into_iter().flatten());
    lives.sort_by_key(|life| *life.span.start());
    let mut free: [Vec<u32>; 5] = Default::default();
    let mut taken = BinaryHeap::<Reverse<(usize, usize, u32)>>::new();
    for life in &lives {
        while let Some(&Reverse((end, pool, row))) = taken.peek()
            && end < *life.span.start()
        {
            taken.pop();
            free[pool].push(row);
        }
        let row = free[pool_of(life)].pop().unwrap_or_else(|| unused_row(life.reg));
        taken.push(Reverse((*life.span.end(), pool_of(life), row)));
        new_rows[life.reg.row as usize] = row;
    }

    let unset = lives.iter().filter(|life| life.is_unset_at_entry);
    (function.unset_at_entry, function.rows) =
        (unset.map(|life| life.reg).collect(), rows as usize);
    let rename = |reg: &mut Reg| reg.row = new_rows[reg.row as usize];
    function.unset_at_entry.iter_mut().for_each(rename);
    function.constants.iter_mut().for_each(|(reg, _)| rename(reg));
    for block in &mut function.blocks {
        block.steps.iter_mut().flat_map(|step| step.op.registers_mut()).for_each(rename);
        block.end.registers_mut().into_iter().for_each(rename);
    }
}
