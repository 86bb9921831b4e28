//! Ends a block before each store that follows a load. Warps change places only between blocks, and so
//! all of them can then finish reading before any one overwrites what they read.

use std::mem;

use super::order;
use crate::program::{Block, BlockLines, End, Function, Op, Step};
use crate::types::Space;

pub fn split_at_stores(function: &mut Function) {
    for index in 0..function.blocks.len() {
        for cut in cuts(&function.blocks[index].steps).into_iter().rev() {
            let next = function.blocks.len();
            let block = &mut function.blocks[index];
            let steps = block.steps.split_off(cut);
            let lines = mem::take(&mut block.lines.lines);
            let rest = Block {
                end: mem::replace(&mut block.end, End::Jump(next)),
                end_site: mem::replace(&mut block.end_site, steps[0].site),
                steps,
                instructions: 0,
                lines: mem::replace(
                    &mut block.lines,
                    BlockLines { lines, ..BlockLines::default() },
                ),
            };
            function.blocks.push(rest);
        }
    }
    order::order_blocks(function);
    order::mirror_blocks(function);
}

fn cuts(steps: &[Step]) -> Vec<usize> {
    let mut has_loaded = false;
    let is_cut = |index: &usize| match &steps[*index].op {
        Op::Load(access, _) if !matches!(access.space, Space::Param | Space::Local) => {
            has_loaded = true;
            false
        }
        Op::Store(access, _) if !matches!(access.space, Space::Param | Space::Local) => {
            mem::take(&mut has_loaded)
        }
        _ => false,
    };
    (0..steps.len()).filter(is_cut).collect()
}
