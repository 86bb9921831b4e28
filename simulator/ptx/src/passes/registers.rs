//! Lets registers share rows, so that a warp's state stays in the host's cache.
//!
//! PTX has a new register for nearly every value. Two can share their rows if no thread needs both
//! at once. Lanes that have parted do not disturb each other, since each writes only its own part
//! of a row. Values that pass away within their block get rows of their own, which can be written
//! whole.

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
    let mut rows = Rows { renamed: vec![0; function.rows], count: 0 };
    function.constants.retain(|(reg, _)| lives[reg.row as usize].take().is_some());
    for &(reg, _) in &function.constants {
        rows.renamed[reg.row as usize] = rows.unused(reg);
    }
    function.constant_rows = rows.count as usize;

    let mut lives = Vec::from_iter(lives.into_iter().flatten());
    lives.sort_by_key(|life| *life.span.start());
    rows.share(lives.iter().filter(|life| life.is_lasting));
    function.lasting_rows = rows.count as usize;
    rows.share(lives.iter().filter(|life| !life.is_lasting));

    let unset = lives.iter().filter(|life| life.is_unset_at_entry);
    (function.unset_at_entry, function.rows) =
        (unset.map(|life| life.reg).collect(), rows.count as usize);
    let rename = |reg: &mut Reg| reg.row = rows.renamed[reg.row as usize];
    function.unset_at_entry.iter_mut().for_each(rename);
    function.constants.iter_mut().for_each(|(reg, _)| rename(reg));
    for block in &mut function.blocks {
        block.steps.iter_mut().flat_map(|step| step.op.registers_mut()).for_each(rename);
        block.end.registers_mut().into_iter().for_each(rename);
    }
}

/// The rows that have been given out.
struct Rows {
    /// The new row of each register, by its old one.
    renamed: Vec<u32>,
    count: u32,
}

impl Rows {
    fn unused(&mut self, reg: Reg) -> u32 {
        let row = self.count;
        self.count += 1 + u32::from(reg.is_wide);
        row
    }

    /// Gives as few new rows as possible to `lives`, which come in the order in which they start.
    fn share<'a>(&mut self, lives: impl Iterator<Item = &'a Lifetime>) {
        let mut free: [Vec<u32>; 5] = Default::default();
        let mut taken = BinaryHeap::<Reverse<(usize, usize, u32)>>::new();
        for life in lives {
            while let Some(&Reverse((end, pool, row))) = taken.peek()
                && end < *life.span.start()
            {
                taken.pop();
                free[pool].push(row);
            }
            let row = free[pool_of(life)].pop().unwrap_or_else(|| self.unused(life.reg));
            taken.push(Reverse((*life.span.end(), pool_of(life), row)));
            self.renamed[life.reg.row as usize] = row;
        }
    }
}
