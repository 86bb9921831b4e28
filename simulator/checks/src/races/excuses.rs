//! Conflicts that are races in form only, because they are part of a known idiom. Whether they are may show
//! only later in the launch, so their findings are made first and withdrawn afterwards.

use rustc_hash::FxHashSet;

use super::clocks::AtomicLocation;
use super::guesses::Guesses;
use super::records::{Kind, Record};
use crate::report::Report;

/// Cooperative groups keep a few barriers for tiles of several warps, and after them a slot for each warp.
const TILE_BARRIER_BYTES: usize = 32;
const TILE_SLOT_BYTES: usize = 8;

/// What would excuse a conflict.
#[derive(Clone, Copy)]
pub enum Excuse {
    /// The plain load at the site with this number gives a compare-and-swap its first guess.
    Guess(usize),
    /// This word is a flag, which some thread tests.
    Flag(AtomicLocation),
    /// This offset in shared memory is a warp's slot in the memory of such tiles.
    TileSlot(usize),
}

/// Sites are given by their numbers.
#[derive(Default)]
pub struct Excuses {
    pub guesses: Guesses,
    /// The volatile stores that have followed a fence.
    pub after_fence: FxHashSet<usize>,
    /// The strong reads whose values are tested, and the words that they have read since the first such store.
    testing: FxHashSet<usize>,
    tested: FxHashSet<AtomicLocation>,
    /// The offsets of the tiles' barriers.
    pub tile_barriers: FxHashSet<usize>,
    /// The index of each finding that may yet be withdrawn.
    pending: Vec<(usize, Excuse)>,
}

impl Excuses {
    pub fn note_test(&mut self, site: usize, words: impl Iterator<Item = AtomicLocation>) {
        self.testing.insert(site);
        if !self.after_fence.is_empty() {
            self.tested.extend(words);
        }
    }

    /// What would excuse the conflict of two `records` of a `word`.
    pub fn for_conflict(
        &mut self,
        records: [Record; 2],
        word: AtomicLocation,
        is_one_warp: bool,
    ) -> Option<Excuse> {
        let of_kind = |kind: Kind| records.into_iter().filter(move |record| record.kind() == kind);
        if let Some(read) = of_kind(Kind::Read).next()
            && records.iter().any(|record| record.kind().is_atomic_write())
        {
            return Some(Excuse::Guess(read.site()));
        }
        let is_shared = word.0 == 0;
        let mut stores = of_kind(Kind::VolatileWrite).peekable();
        if stores.peek().is_some()
            && stores.all(|store| self.after_fence.contains(&store.site()))
            && records.iter().all(|record| {
                !record.kind().is_plain() && (is_shared || !record.kind().is_group_scoped())
            })
        {
            self.tested.extend(
                records.iter().any(|record| self.testing.contains(&record.site())).then_some(word),
            );
            return Some(Excuse::Flag(word));
        }
        (is_one_warp && is_shared).then_some(Excuse::TileSlot(word.1))
    }

    /// Whether `excuse` applies so far, in a group of so many `warps`.
    fn holds(&self, excuse: Excuse, warps: usize) -> bool {
        match excuse {
            Excuse::Guess(site) => self.guesses.has(site),
            Excuse::Flag(word) => self.tested.contains(&word),
            Excuse::TileSlot(offset) => {
                let reach = TILE_BARRIER_BYTES + TILE_SLOT_BYTES * warps;
                self.tile_barriers.iter().any(|&barrier| offset.wrapping_sub(barrier) < reach)
            }
        }
    }

    /// Whether it applies, and nothing later in the launch can change that.
    pub fn is_final(&self, excuse: Excuse, warps: usize) -> bool {
        !matches!(excuse, Excuse::Guess(_)) && self.holds(excuse, warps)
    }

    /// Notes that `excuse` would withdraw the finding with this `index` in the report.
    pub fn defer(&mut self, index: usize, excuse: Excuse) {
        self.pending.push((index, excuse));
    }

    /// Withdraws the findings whose excuses have turned out to apply.
    pub fn settle(&mut self, report: &mut Report<'_>) {
        while let Some((index, excuse)) = self.pending.pop() {
            if self.holds(excuse, report.grid.shape.warps()) {
                report.findings.remove(index);
            }
        }
    }
}
