//! Lanes that are at the same place form a path, and run together. The path in the deepest call and
//! at the earliest block runs first, so that it catches up with the others and merges.

use coincide_ptx::program::BlockId;

use crate::lanes::Lanes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Path {
    pub frame: usize,
    pub block: BlockId,
    pub lanes: Lanes,
}

impl Path {
    #[inline]
    pub fn at(self, block: BlockId, lanes: Lanes) -> Self {
        Self { block, lanes, ..self }
    }
}

/// The lowest runs first: the deepest call, then the first frame, then the earliest block.
pub type Rank = u64;

/// A path in line. Its fields are as the host has just stored them, so that reading it does not stall.
#[derive(Clone, Copy)]
struct Entry {
    rank: Rank,
    frame: u16,
    block: u32,
    lanes: Lanes,
}

impl Entry {
    #[inline(always)]
    fn new(rank: Rank, path: Path) -> Self {
        Self { rank, frame: path.frame as u16, block: path.block as u32, lanes: path.lanes }
    }

    #[inline(always)]
    fn path(&self) -> Path {
        Path { frame: self.frame.into(), block: self.block as usize, lanes: self.lanes }
    }
}

/// The paths of a warp that can run, with the next one last.
#[derive(Default)]
pub struct ReadyPaths(Vec<Entry>);

impl ReadyPaths {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lanes of them all.
    #[inline]
    pub fn lanes(&self) -> Lanes {
        match &self.0[..] {
            [only] => only.lanes,
            entries => Lanes(entries.iter().fold(0, |all, entry| all | entry.lanes.0)),
        }
    }

    /// The one that runs next.
    pub fn first(&self) -> Option<Path> {
        self.0.last().map(Entry::path)
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Path> {
        self.0.pop().map(|entry| entry.path())
    }

    /// Adds `path`, or merges it with the one that has the same `rank`.
    #[inline(always)]
    pub fn insert(&mut self, rank: Rank, path: Path) {
        match self.0.last_mut() {
            Some(next) if next.rank == rank => next.lanes |= path.lanes,
            Some(next) if next.rank < rank => {
                self.insert_behind(rank, path.frame, path.block, path.lanes)
            }
            _ => self.0.push(Entry::new(rank, path)),
        }
    }

    #[inline(never)]
    fn insert_behind(&mut self, rank: Rank, frame: usize, block: BlockId, lanes: Lanes) {
        match self.0.iter().rposition(|other| other.rank >= rank) {
            Some(same) if self.0[same].rank == rank => self.0[same].lanes |= lanes,
            later => self.0.insert(
                later.map_or(0, |later| later + 1),
                Entry::new(rank, Path { frame, block, lanes }),
            ),
        }
    }

    /// Lines `path` up, and replaces it by the first in line. If that is in another frame, or if the
    /// warp `must_stop`, it stays in line too, and this returns false.
    #[inline(always)]
    pub fn take_turns(&mut self, rank: Rank, path: &mut Path, must_stop: bool) -> bool {
        match self.0.last() {
            _ if must_stop => {}
            Some(first) if first.rank == rank => {
                path.lanes |= first.lanes;
                self.0.pop();
                return true;
            }
            Some(first) if first.rank < rank && usize::from(first.frame) == path.frame => {
                let (block, lanes) = (first.block as usize, first.lanes);
                self.0.pop();
                self.insert(rank, *path);
                (path.block, path.lanes) = (block, lanes);
                return true;
            }
            Some(first) if first.rank < rank => {}
            _ => return true,
        }
        self.insert(rank, *path);
        false
    }
}
