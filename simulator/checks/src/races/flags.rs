//! Telling a volatile store that raises a flag from one that writes data.

use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::machine::Threads;
use rustc_hash::FxHashMap;

use super::clocks::AtomicLocation;

/// The threads of a group whose volatile stores may raise flags: those that have fenced, or have just
/// passed a barrier with one that has, and have not read volatile data since.
///
/// A fence straight after a successful compare-and-swap only completes the taking of a lock, so it
/// does not count. Neither does one that giving the lock back has used up.
#[derive(Default)]
pub struct Flags {
    raising: [Lanes; LANES],
    has_fenced: bool,
    /// The threads whose latest access has taken a lock.
    entering: [Lanes; LANES],
    /// The lock that each thread has taken last, until it writes there again.
    held: FxHashMap<usize, AtomicLocation>,
}

impl Flags {
    pub fn fence(&mut self, threads: Threads) {
        let publishing = threads.lanes.without(self.entering[threads.warp]);
        self.raising[threads.warp] |= publishing;
        self.has_fenced |= !publishing.is_empty();
        self.leave_entry(threads);
    }

    /// `threads` do something after taking a lock, if they have taken one.
    #[inline]
    pub fn leave_entry(&mut self, threads: Threads) {
        self.entering[threads.warp] = self.entering[threads.warp].without(threads.lanes);
    }

    /// One `thread` changes a word with an atomic or a volatile write. Returns whether that gives a
    /// lock back.
    pub fn signal(&mut self, thread: Threads, location: AtomicLocation, is_swap: bool) -> bool {
        let unlocks = self.held.get(&thread.first()) == Some(&location);
        if unlocks {
            self.held.remove(&thread.first());
            self.lower(thread);
        } else if is_swap {
            self.held.insert(thread.first(), location);
            self.entering[thread.warp] |= thread.lanes;
        }
        unlocks
    }

    #[inline]
    pub fn has_locks(&self) -> bool {
        !self.held.is_empty()
    }

    /// The lock that a thread holds, as far as that can be told.
    #[inline]
    pub fn held_by(&self, thread: usize) -> Option<AtomicLocation> {
        self.held.get(&thread).copied()
    }

    pub fn pass_barrier(&mut self) {
        self.raising.fill(if std::mem::take(&mut self.has_fenced) { Lanes::ALL } else { Lanes(0) });
    }

    /// `threads` raise no flag before their next fence.
    pub fn lower(&mut self, threads: Threads) {
        self.raising[threads.warp] = self.raising[threads.warp].without(threads.lanes);
    }

    pub fn raising(&self, warp: usize) -> Lanes {
        self.raising[warp]
    }
}
