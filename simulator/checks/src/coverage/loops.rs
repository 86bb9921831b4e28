//! Finds out which loops with a barrier have run twice.

use coincide_engine::lanes::Lanes;
use coincide_ptx::program::{Block, End, Function};
use rustc_hash::{FxHashMap, FxHashSet};

use super::BlockKey;

/// The loops that have a barrier, each of which is named by its first block.
#[derive(Default)]
pub struct Loops {
    /// For each block that leads to a barrier, the loops around it.
    around: FxHashMap<BlockKey, Vec<BlockKey>>,
    /// For the first block of each loop, the loops inside it.
    inside: FxHashMap<BlockKey, Vec<BlockKey>>,
    /// Those in which a thread has passed a barrier in two rounds.
    repeated: FxHashSet<BlockKey>,
}

/// For a loop and the calls that lead to it, the lanes that have passed a barrier in the current round, and in an earlier one.
pub type Rounds = FxHashMap<(BlockKey, u64), [Lanes; 2]>;

impl Loops {
    pub fn add(&mut self, function: &Function, leads_to_barrier: impl Fn(&Block) -> bool) {
        let (blocks, mut ends) = (&function.blocks, FxHashMap::default());
        for (index, block) in blocks.iter().enumerate() {
            let targets = match block.end {
                End::Jump(next) | End::Barrier(_, next) | End::Call(_, next) => [next; 2],
                End::Branch { if_true, if_false, .. } => [if_true, if_false],
                _ => continue,
            };
            ends.extend(
                targets.into_iter().filter(|&head| head <= index).map(|head| (head, index)),
            );
        }
        let key = |index: usize| BlockKey::of(&blocks[index].end);
        for (&head, &last) in &ends {
            for index in (head..=last).filter(|&index| leads_to_barrier(&blocks[index])) {
                self.around.entry(key(index)).or_default().push(key(head));
                self.inside.entry(key(head)).or_insert_with(|| {
                    (head + 1..=last).filter(|inner| ends.contains_key(inner)).map(key).collect()
                });
            }
        }
    }

    /// Notes that some `lanes` have run a `block` after these `calls`.
    pub fn pass(&mut self, rounds: &mut Rounds, (block, calls): (BlockKey, u64), lanes: Lanes) {
        if let Some(inside) = self.inside.get(&block) {
            if let Some([current, earlier]) = rounds.get_mut(&(block, calls)) {
                *earlier |= *current & lanes;
            }
            for &inner in inside {
                rounds
                    .entry((inner, calls))
                    .and_modify(|both| *both = both.map(|it| it.without(lanes)));
            }
        }
        for &head in self.around.get(&block).into_iter().flatten() {
            let [current, earlier] = rounds.entry((head, calls)).or_insert([Lanes(0); 2]);
            *current |= lanes;
            self.repeated.extend((!(*earlier & lanes).is_empty()).then_some(head));
        }
    }

    /// If `block` leads to a barrier from within loops, whether each of those has run twice.
    pub fn have_repeated(&self, block: BlockKey) -> Option<bool> {
        Some(self.around.get(&block)?.iter().all(|head| self.repeated.contains(head)))
    }
}
