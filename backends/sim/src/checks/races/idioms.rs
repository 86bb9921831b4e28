//! Two idioms that are races by the letter, and that GPU code is full of.

use coincide_core::backend::Finding;
use rustc_hash::FxHashSet;

use crate::machine::Threads;
use crate::program::Site;
use crate::registers::{LANES, Lanes};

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

/// Plain loads that only give a compare-and-swap its first guess, which it then checks.
#[derive(Default)]
pub struct Guesses {
    sites: FxHashSet<Site>,
    /// Each race of a plain load with an atomic: its place among the findings, and the load's site.
    races: Vec<(usize, Site)>,
}

impl Guesses {
    pub fn add_site(&mut self, load: Site) {
        self.sites.insert(load);
    }

    pub fn add_race(&mut self, finding: usize, load: Site) {
        self.races.push((finding, load));
    }

    /// Makes notes of their races, once the launch has shown which loads they are.
    pub fn excuse(&self, findings: &mut [Finding]) {
        for &(index, _) in self.races.iter().filter(|(_, load)| self.sites.contains(load)) {
            let help = "this is harmless while the value only starts a compare-and-swap; a volatile load would be legal";
            (findings[index].is_note, findings[index].help) = (true, Some(help.into()));
        }
    }
}
