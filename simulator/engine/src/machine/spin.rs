//! Tells a warp that waits in a loop from one that does work in a loop.
//!
//! A loop is waiting if one iteration leaves the registers as they were. Comparing the registers is
//! costly, so we do it at growing intervals, and sooner in a loop that polls memory.
//!
//! A loop that waits and also counts its iterations can only be recognised by how long it runs. That
//! limit is high, because lanes that are set aside no longer reconverge with the others.

use coincide_ptx::program::BlockId;

use super::group::Turn;
use super::paths::Path;
use super::progress::Progress;
use crate::lanes::{Lanes, Row};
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
    /// The head of a loop, and the lasting registers when a path was last there.
    seen: Option<(Path, Vec<Row>)>,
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
        (registers, lasting_rows): (&Registers, usize),
    ) -> Option<Turn> {
        if progress.cuts_turn_short() {
            return Some(Turn::Polled);
        }
        let is_due =
            self.seen.is_some() || self.effort >= (4 * self.last_look).clamp(FIRST_LOOK, TURN);
        if is_due {
            self.look(path.frame, path.block, path.lanes, registers.first_rows(lasting_rows))
        } else {
            None
        }
    }

    #[cold]
    fn look(
        &mut self,
        frame: usize,
        block: BlockId,
        lanes: Lanes,
        registers: &[Row],
    ) -> Option<Turn> {
        let path = Path { frame, block, lanes };
        let turn = match self.seen.take() {
            Some((head, before)) if head == path && before == registers => Turn::Polled,
            _ if self.effort >= TURN && self.has_polled => Turn::Polled,
            _ if self.effort >= TURN => Turn::Interrupted,
            Some(_) => return None,
            None => {
                (self.seen, self.last_look) = (Some((path, registers.to_vec())), self.effort);
                return None;
            }
        };
        *self = Self::default();
        Some(turn)
    }
}
