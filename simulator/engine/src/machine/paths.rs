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

/// The paths of a warp that can run, with the next one last.
#[derive(Default)]
pub struct ReadyPaths(Vec<(Rank, Path)>);

impl ReadyPaths {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lanes of them all.
    #[inline]
    pub fn lanes(&self) -> Lanes {
        Lanes(self.0.iter().fold(0, |all, (_, path)| all | path.lanes.0))
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Path> {
        self.0.pop().map(|(_, path)| path)
    }

    /// Adds `path`, or merges it with the one that has the same `rank`.
    #[inline(always)]
    pub fn insert(&mut self, rank: Rank, path: Path) {
        match self.0.last_mut() {
            Some((next, other)) if *next == rank => other.lanes |= path.lanes,
            Some((next, _)) if *next < rank => self.insert_behind(rank, path),
            _ => self.0.push((rank, path)),
        }
    }

    #[inline(never)]
    fn insert_behind(&mut self, rank: Rank, path: Path) {
        match self.0.iter().rposition(|(other, _)| *other >= rank) {
            Some(same) if self.0[same].0 == rank => self.0[same].1.lanes |= path.lanes,
            later => self.0.insert(later.map_or(0, |later| later + 1), (rank, path)),
        }
    }

    /// Lines `path` up, and takes the first in line. If that is in another frame, or if the warp
    /// `must_stop`, it stays in line too.
    #[inline(always)]
    pub fn take_turns(&mut self, rank: Rank, path: Path, must_stop: bool) -> Option<Path> {
        let (first_rank, first) = match self.0.last() {
            _ if must_stop => return self.insert_and_stop(rank, path),
            Some(&(first_rank, first)) if first_rank <= rank => (first_rank, first),
            _ => return Some(path),
        };
        if first.frame != path.frame {
            return self.insert_and_stop(rank, path);
        }
        self.0.pop();
        if first_rank == rank {
            return Some(Path { lanes: Lanes(path.lanes.0 | first.lanes.0), ..path });
        }
        self.insert(rank, path);
        Some(first)
    }

    #[cold]
    fn insert_and_stop(&mut self, rank: Rank, path: Path) -> Option<Path> {
        self.insert(rank, path);
        None
    }
}
