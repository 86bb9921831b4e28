//! The ends of blocks that are common and simple enough for a warp to take a shortcut. A shortcut
//! gives the same results and the same events as the general way.

use coincide_ptx::program::{Barrier, BlockId, End, Fences, Function, Reg, Site};

use super::runs::{Run, computation, last_uses};
use crate::limits::BARRIERS;
use crate::vector::Layout;

/// Up to so many computations cost less than guessing wrongly whether any lane needs them.
const FEW: usize = 3;

#[repr(u8)]
pub(crate) enum Shortcut {
    None,
    Fork(Fork),
    Barrier(PlainBarrier),
}

/// A branch whose arms only compute, and then meet again. Its lanes need not part.
pub(crate) struct Fork {
    pub predicate: Reg,
    /// Where all lanes go on.
    pub join: BlockId,
    pub arms: Box<[Arm]>,
    /// The [`Run::row_bits`] of all its arms together.
    pub row_bits: u64,
}

/// A block that only one branch leads to.
pub(crate) struct Arm {
    pub block: BlockId,
    /// Turns the predicate's true lanes into those that come here, by an exclusive or.
    pub flip: u32,
    pub is_short: bool,
    pub run: Run,
}

/// A barrier for the whole group, with literal operands and no vote.
pub(crate) struct PlainBarrier {
    pub id: usize,
    pub fences: Fences,
    pub barrier: Barrier,
    pub site: Site,
    /// Where the warps go on.
    pub next: BlockId,
}

/// The shortcut for each block of `function`.
pub(super) fn find(function: &mut Function, layout: Layout<'_>) -> Vec<Shortcut> {
    let mut entries = vec![0_usize; function.blocks.len()];
    for block in &mut function.blocks {
        block.end.targets().into_iter().for_each(|target| entries[*target] += 1);
    }
    let shortcut = |index: usize| match &function.blocks[index].end {
        &End::Branch { predicate, if_true, if_false } => {
            fork((function, layout), &entries, index, predicate, [if_true, if_false])
                .map(Shortcut::Fork)
        }
        End::Barrier(barrier, next) => {
            plain(barrier, (function.blocks[index].end_site, *next), layout).map(Shortcut::Barrier)
        }
        _ => None,
    };
    (0..entries.len()).map(|index| shortcut(index).unwrap_or(Shortcut::None)).collect()
}

fn fork(
    (function, layout): (&Function, Layout<'_>),
    entries: &[usize],
    head: BlockId,
    predicate: Reg,
    targets: [BlockId; 2],
) -> Option<Fork> {
    let is_before = |first: BlockId, second: BlockId| {
        first < second && function.mirrored[first] < function.mirrored[second]
    };
    let beyond_arm = |target: BlockId| match function.blocks[target].end {
        End::Jump(next)
            if entries[target] == 1
                && is_before(head, target)
                && is_before(target, next)
                && function.blocks[target].steps.iter().all(|step| computation(step).is_some()) =>
        {
            Some(next)
        }
        _ => None,
    };
    let join = beyond_arm(targets[0]).or(beyond_arm(targets[1]))?;
    if targets.iter().any(|&target| target != join && beyond_arm(target) != Some(join)) {
        return None;
    }
    let arm = |(block, flip): (BlockId, u32)| {
        let own = &function.blocks[block];
        let run = Run::of_steps(own, 0..own.steps.len(), &last_uses(own, layout), layout);
        Arm { block, flip, is_short: own.steps.len() <= FEW, run }
    };
    let arms: Box<[_]> = targets
        .into_iter()
        .zip([0, u32::MAX])
        .filter(|&(block, _)| block != join)
        .map(arm)
        .collect();
    Some(Fork {
        predicate,
        join,
        row_bits: arms.iter().fold(0, |bits, arm| bits | arm.run.row_bits),
        arms,
    })
}

fn plain(
    barrier: &Barrier,
    (site, next): (Site, BlockId),
    layout: Layout<'_>,
) -> Option<PlainBarrier> {
    let fences = barrier
        .fences
        .map_or(Some(Fences::ALL), |reg| Some(Fences(layout.literal(reg)? as u32)))?;
    let id = layout.literal(barrier.id).filter(|&id| id < BARRIERS as u64)? as usize;
    (barrier.waits && barrier.threads.is_none() && barrier.vote.is_none()).then(|| PlainBarrier {
        id,
        fences,
        barrier: barrier.clone(),
        site,
        next,
    })
}
