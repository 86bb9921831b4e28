//! Telling a volatile store that raises a flag from one that writes data.

use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::machine::Threads;

/// The threads of a group whose volatile stores raise flags: those that have fenced, or have just
/// passed a barrier with one that has, and have not read volatile data since.
#[derive(Default)]
pub struct Flags {
    raising: [Lanes; LANES],
    has_fenced: bool,
}

impl Flags {
    pub fn fence(&mut self, threads: Threads) {
        self.raising[threads.warp] |= threads.lanes;
        self.has_fenced = true;
    }

    pub fn pass_barrier(&mut self) {
        self.raising.fill(if std::mem::take(&mut self.has_fenced) { Lanes::ALL } else { Lanes(0) });
    }

    pub fn read_data(&mut self, threads: Threads) {
        self.raising[threads.warp] = self.raising[threads.warp].without(threads.lanes);
    }

    pub fn raising(&self, warp: usize) -> Lanes {
        self.raising[warp]
    }
}
