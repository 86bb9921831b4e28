//! Ordering a function's blocks so that lanes that have parted meet again.
//!
//! A warp always runs its lanes that are at the earliest block. They catch up with the others if
//! each block comes before those that it leads to, and a loop's blocks before its exits. Compilers
//! lay blocks out in other ways, for instance with rare ones at the end.

use crate::program::{Block, BlockId, Function};

/// Loops nested deeper are ordered as if they were none, which only costs speed.
const MAX_LOOP_DEPTH: usize = 16;

/// Keeps the blocks that the first can reach, and renumbers them.
pub fn order_blocks(function: &mut Function) {
    let mut blocks = std::mem::take(&mut function.blocks);
    let successors = successors(&mut blocks);
    let mut number = vec![None; blocks.len()];
    for (position, block) in sorted(&successors).into_iter().enumerate() {
        number[block] = Some(position);
    }
    let mut kept: Vec<_> = number.iter().zip(blocks).filter(|(new, _)| new.is_some()).collect();
    kept.sort_by_key(|(new, _)| **new);
    let renumber = |(_, mut block): (_, Block)| {
        for target in block.end.targets() {
            *target = number[*target].unwrap_or_default();
        }
        block
    };
    function.blocks = kept.into_iter().map(renumber).collect();
}

/// Finds the order that takes the targets of every branch the other way round.
pub fn mirror_blocks(function: &mut Function) {
    let blocks = &mut function.blocks;
    let (mut successors, mut places) = (successors(blocks), vec![0; blocks.len()]);
    successors.iter_mut().for_each(|targets| targets.reverse());
    for (position, block) in sorted(&successors).into_iter().enumerate() {
        places[block] = position;
    }
    function.mirrored = places;
}

pub fn successors(blocks: &mut [Block]) -> Vec<Vec<BlockId>> {
    let targets = |block: &mut Block| block.end.targets().into_iter().map(|next| *next).collect();
    blocks.iter_mut().map(targets).collect()
}

fn sorted(successors: &[Vec<BlockId>]) -> Vec<BlockId> {
    let mut order = reverse_postorder(successors);
    let mut rank = vec![0; successors.len()];
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (position, &block) in order.iter().enumerate() {
        rank[block] = position;
        successors[block].iter().for_each(|&next| predecessors[next].push(block));
    }
    // A block's key is the rank of each loop's head that it is in, outermost first, then its own.
    let mut keys: Vec<Vec<usize>> = vec![Vec::new(); successors.len()];
    for &head in &order {
        let mut pending = predecessors[head].clone();
        while let Some(block) = pending.pop() {
            let key = &mut keys[block];
            if rank[block] > rank[head]
                && key.last() != Some(&rank[head])
                && key.len() < MAX_LOOP_DEPTH
            {
                key.push(rank[head]);
                pending.extend(&predecessors[block]);
            }
        }
        keys[head].push(rank[head]);
    }
    order.sort_by_key(|&block| &keys[block]);
    order
}

fn reverse_postorder(successors: &[Vec<BlockId>]) -> Vec<BlockId> {
    let mut is_seen = vec![false; successors.len()];
    let (mut order, mut path) = (Vec::new(), vec![(0, successors[0].iter())]);
    is_seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !is_seen[next]) {
            Some(&next) => {
                is_seen[next] = true;
                path.push((next, successors[next].iter()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

#[cfg(test)]
mod tests {
    use super::sorted;

    #[test]
    fn a_rare_block_comes_before_the_join_and_a_loop_before_its_exit() {
        // 1 is the loop's head, 2 its latch, 3 its exit, 4 a rare part of it, and 5 unreachable.
        for head in [vec![2, 4], vec![4, 2]] {
            let successors = [vec![1], head, vec![1, 3], vec![], vec![2], vec![3]];
            assert_eq!(sorted(&successors), [0, 1, 4, 2, 3]);
        }
        assert_eq!(sorted(&[vec![1], vec![3, 2], vec![], vec![1]]), [0, 1, 3, 2]);
        assert_eq!(sorted(&[vec![1], vec![2, 3], vec![], vec![1]]), [0, 1, 3, 2]);
    }
}
