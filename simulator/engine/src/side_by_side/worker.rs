//! Shares the groups of a launch among host threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use coincide_core::backend::Schedule;

use super::Options;
use crate::draft::Drafting;
use crate::machine::{Grid, GroupState, Observer, OneByOne};

/// A thread takes this part of its share of the remaining groups at a time.
const PORTIONS: u64 = 8;

/// One host thread's share of an attempt.
pub struct Worker<'a, O> {
    pub groups: OneByOne<'a, Drafting<'a>, O>,
    /// The places in the schedule that it has taken, and not yet started.
    places: Range<u64>,
    state: GroupState,
}

/// What the workers of an attempt agree on.
pub struct Board<'a> {
    grid: &'a Grid,
    options: Options,
    /// How many of the schedule's places have been taken.
    taken: AtomicU64,
    /// Whether all should stop after their turn, so that their drafts can be compared.
    is_paused: AtomicBool,
}

impl<'a> Board<'a> {
    pub fn new(grid: &'a Grid, options: Options) -> Self {
        Self { grid, options, taken: AtomicU64::new(0), is_paused: AtomicBool::new(false) }
    }

    /// Lets the workers go on. Returns whether they have paused.
    pub fn end_pause(&self) -> bool {
        self.is_paused.swap(false, Relaxed)
    }

    /// The index of the next group for a worker that has these `places` left.
    fn next_group(&self, places: &mut Range<u64>) -> Option<u64> {
        let count = self.grid.group_count();
        if places.is_empty() {
            let end = |start: u64| {
                start + ((count - start) / (PORTIONS * self.options.threads as u64)).max(1)
            };
            let start = self
                .taken
                .fetch_update(Relaxed, Relaxed, |start| (start < count).then(|| end(start)))
                .ok()?;
            *places = start..end(start);
        }
        let place = places.next()?;
        Some(if self.grid.schedule == Schedule::Reverse { count - 1 - place } else { place })
    }
}

impl<'a, O: Observer> Worker<'a, O> {
    pub fn new(groups: OneByOne<'a, Drafting<'a>, O>) -> Self {
        Self { groups, places: 0..0, state: GroupState::Finished }
    }

    /// Runs groups until none is left or all pause. It asks for a pause once one group has needed more
    /// turns than its `patience`.
    pub fn work(&mut self, board: &Board<'_>, patience: u64) {
        let (is_alone, mut turns) = (board.options.is_alone && board.grid.group_count() == 1, 0);
        while !board.is_paused.load(Relaxed) {
            (self.state, turns) = match self.state {
                GroupState::Running if turns >= patience => {
                    return board.is_paused.store(true, Relaxed);
                }
                GroupState::Running => (self.groups.resume(is_alone), turns + 1),
                GroupState::Finished => match board.next_group(&mut self.places) {
                    Some(index) => (self.groups.start(index, is_alone), 1),
                    None => return,
                },
                GroupState::GivenUp => return self.groups.storage().attempt.abandon(),
            };
        }
    }
}
