//! Tells a warp that waits in a loop from one that does work in a loop.
//!
//! A loop is waiting if one iteration leaves the registers and the memory as they were. Comparing them is
//! costly, so we do it at growing intervals, and sooner in a loop that polls memory.
//!
//! A loop that waits and also counts its iterations can only be recognised by how long it runs. That
//! limit is high, because lanes that are set aside no longer reconverge with the others.

use std::iter::successors;

use super::frames::Frame;
use super::group::Turn;
use super::paths::Path;
use super::progress::Progress;
use crate::lanes::Row;
use crate::registers::Registers;

/// Effort is counted in blocks. One that polls counts as this many.
const POLL: u64 = 256;
const FIRST_LOOK: u64 = 4 * POLL;
const TURN: u64 = 1 << 20;

#[derive(Default)]
pub struct SpinWatch {
    /// Since the last turn ended.
    effort: u64,
    has_polled: bool,
    last_look: u64,
    seen: Option<Snapshot>,
}

/// All that one iteration of a loop can hand on to the next.
#[derive(PartialEq)]
struct Snapshot {
    /// It is at the head of the loop.
    path: Path,
    lasting_registers: Vec<Row>,
    /// That of the path's frame and of its callers.
    private_memory: Vec<u8>,
    /// How often memory that threads share has changed.
    changes: u64,
}

impl SpinWatch {
    #[inline]
    pub fn count_block(&mut self, has_polled: bool) {
        self.effort += if has_polled { POLL } else { 1 };
        self.has_polled |= has_polled;
    }

    /// For blocks that only compute.
    #[inline]
    pub fn count_blocks(&mut self, count: u64) {
        self.effort += count;
    }

    /// Whether `path`, which is back at the head of a loop, should make way for others.
    #[inline(always)]
    pub fn ends_turn(
        &mut self,
        progress: &mut Progress,
        path: Path,
        (registers, frames): (&Registers, &[Frame<'_>]),
    ) -> Option<Turn> {
        if progress.cuts_turn_short() {
            return Some(Turn::Polled);
        }
        let is_due =
            self.seen.is_some() || self.effort >= (4 * self.last_look).clamp(FIRST_LOOK, TURN);
        if !is_due {
            return None;
        }
        // Passing a copy lets the caller keep its own path in the host's registers.
        self.look(
            Path { frame: path.frame, block: path.block, lanes: path.lanes },
            progress.changes,
            registers,
            frames,
        )
    }

    #[cold]
    fn look(
        &mut self,
        path: Path,
        changes: u64,
        registers: &Registers,
        frames: &[Frame<'_>],
    ) -> Option<Turn> {
        let own = &frames[path.frame];
        let stack = successors(Some(own), |frame| frame.caller.map(|(caller, ..)| &frames[caller]));
        let private_memory = Vec::from_iter(stack.map(|frame| &frame.private[..])).concat();
        let now = Snapshot {
            path,
            lasting_registers: registers.first_rows(own.lasting_rows).to_vec(),
            private_memory,
            changes,
        };
        let turn = match self.seen.take() {
            Some(before) if before == now => Turn::Polled,
            _ if self.effort >= TURN && self.has_polled => Turn::Polled,
            _ if self.effort >= TURN => Turn::Interrupted,
            Some(_) => return None,
            None => {
                (self.seen, self.last_look) = (Some(now), self.effort);
                return None;
            }
        };
        *self = Self::default();
        Some(turn)
    }
}
