//! Tells a launch that will never end from one that only takes long.
//!
//! A loop ends through a comparison. So we take the state of lanes that run together to be the latest
//! operands of each of their comparisons, and ignore whatever else they count or write. Threads that
//! make progress keep reaching states that they have not been in before.
//!
//! A launch is stuck if no thread reaches a new state for a long time. It is also stuck if, for a
//! longer time, it changes no memory and only threads that poll reach new states.
//!
//! Time is measured as effort, in which every simulated instruction costs about the same.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Threads;
use super::observer::FrameId;
use crate::registers::Registers;
use coincide_ptx::program::{Reg, Site};

/// The effort of one lane's access, where that of an instruction is 1.
pub const ACCESS_EFFORT: u64 = 4;

/// Remembering comparisons is costly, so it starts only this long after a thread has ended.
const FIRST_WATCH: u64 = 1 << 22;
/// So many different states are progress enough for a pause.
const MAX_REMEMBERED: usize = 1 << 19;
const PAUSE: u64 = 1 << 26;
/// So is this much steady news, and twice as much each time, for a far longer pause.
const FIRST_PATIENCE: u64 = 1 << 17;
const WITHOUT_NEWS: u64 = 1 << 24;
/// News that follows other news within this time is a loop at work.
const STEADY: u64 = 1 << 14;
const WITHOUT_CHANGE: u64 = 1 << 26;
const MANY_POLLS: u64 = 1 << 16;
/// A thread that has made so many comparisons since it last polled is at work.
const WORKING: u32 = 64;

#[derive(Default)]
pub struct Progress {
    pub effort: u64,
    watch_from: u64,
    seen: FxHashSet<u64>,
    /// By group slot and first thread, a hash of the state, and by comparison too, its part in that.
    states: FxHashMap<(usize, usize), u64>,
    parts: FxHashMap<((usize, usize), u32, u64), u64>,
    last_news: u64,
    /// The effort that has brought steady news. A loop that is run again takes as long, with none.
    steady: u64,
    pauses: u32,
    last_change: u64,
    polls: u64,
    /// By group slot and thread, the address that each has last read as if polling, and how many
    /// comparisons it has made since it read one twice running.
    pollers: FxHashMap<(usize, usize), (u64, u32)>,
    /// Whether a thread at work has had news since the last round of a loop ended.
    has_worked: bool,
    is_suspected: bool,
    /// How many accesses have changed memory that threads share.
    pub changes: u64,
}

impl Progress {
    pub fn new() -> Self {
        let mut progress = Self::default();
        progress.pause(FIRST_WATCH);
        progress
    }

    fn pause(&mut self, effort: u64) {
        self.watch_from = self.watch_from.max(self.effort + effort);
        (self.last_news, self.steady) = (self.watch_from, 0);
        if !self.seen.is_empty() {
            (self.seen, self.states, self.parts, self.pollers) = Default::default();
        }
    }

    pub fn thread_ends(&mut self) {
        self.pause(FIRST_WATCH);
        self.memory_changes();
        (self.is_suspected, self.pauses) = (false, 0);
    }

    #[inline]
    pub fn memory_changes(&mut self) {
        (self.last_change, self.polls) = (self.effort, 0);
    }

    #[inline]
    pub fn polls(&mut self, threads: Threads, address: u64) {
        self.polls += 1;
        if self.is_watching() {
            let (last, count) =
                self.pollers.entry((threads.group_slot, threads.first())).or_default();
            if std::mem::replace(last, address) == address {
                *count = 0;
            }
        }
    }

    #[inline]
    pub fn is_watching(&self) -> bool {
        self.effort >= self.watch_from
    }

    #[inline(never)]
    pub fn compares(
        &mut self,
        (site, frame): (Site, FrameId),
        threads: Threads,
        operands: &[Reg],
        registers: &Registers,
    ) {
        let (who, known) = ((threads.group_slot, threads.first()), self.seen.len());
        let mut hasher = FxBuildHasher.build_hasher();
        (site.ptx_line, frame.calls).hash(&mut hasher);
        for &operand in operands.iter().take(2) {
            let values = registers.values(operand);
            threads.lanes.iter().for_each(|lane| hasher.write_u64(values[lane]));
        }
        let part = scrambled(hasher.finish());
        let change = self.parts.insert((who, site.ptx_line, frame.calls), part).unwrap_or(0) ^ part;
        if change != 0 {
            let state = self.states.entry(who).or_default();
            *state ^= change;
            self.seen.insert(scrambled((who, *state)));
        }
        let since_poll = self.pollers.get_mut(&who);
        let is_working = since_poll.is_none_or(|(_, count)| {
            *count = count.saturating_add(1);
            *count > WORKING
        });
        if is_working && self.seen.len() > known {
            self.memory_changes();
            self.has_worked = true;
        }
        let is_full = self.seen.len() + self.parts.len() > MAX_REMEMBERED;
        if !is_working {
            // A polling loop that counts or reads the clock keeps reaching new states. That is no
            // progress, so it must not pause the watch.
            if self.seen.len() > known {
                self.last_news = self.effort;
            }
            if is_full {
                self.seen.clear();
            }
        } else if is_full {
            self.pause(PAUSE);
        } else if self.steady > FIRST_PATIENCE << self.pauses && !self.is_suspected {
            self.pause(24 * self.steady);
            self.pauses += 1;
        } else if self.seen.len() > known {
            self.steady += (self.effort - self.last_news).min(STEADY);
            self.last_news = self.effort;
        }
    }

    /// Whether it has been idle for a `part` of the time that makes it stuck.
    #[inline]
    fn is_idle_for(&self, part: u64) -> bool {
        self.effort > self.last_news + WITHOUT_NEWS.max(8 * self.steady) / part
            || self.polls > MANY_POLLS
                && self.is_watching()
                && self.effort > self.last_change + WITHOUT_CHANGE / part
    }

    /// Whether it may be stuck, so that all threads should take short turns and more groups start.
    #[inline]
    pub fn is_suspected(&mut self) -> bool {
        self.is_suspected |= self.is_watching() && self.is_idle_for(4);
        self.is_suspected
    }

    /// Whether threads that are back at the head of a loop should make way at once.
    #[inline]
    pub fn cuts_turn_short(&mut self) -> bool {
        self.is_suspected() && !std::mem::take(&mut self.has_worked)
    }

    pub fn is_stuck(&self) -> bool {
        self.is_idle_for(1)
    }
}

/// A hash of which several can be combined by exclusive or.
fn scrambled(value: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(value);
    FxBuildHasher.hash_one(hash ^ hash >> 32)
}
