//! One group: its warps in turn, and its shared memory.

use super::barriers::Barriers;
use super::warp::Warp;
use super::{Halt, Machine, Observer, Threads};
use crate::registers::{JUNK, LANES, Lanes};

/// How a turn of a warp or a group ended, from the least to the most pressing reason to let
/// another group in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    /// It has nothing to run: a warp waits or has exited, and a group has finished.
    Over,
    Interrupted,
    /// It was interrupted while it seemed to wait for memory to change.
    Polled,
}

pub struct Group<'p> {
    warps: Vec<Warp<'p>>,
    shared: Vec<u8>,
    barriers: Barriers,
}

impl<'p> Group<'p> {
    pub fn start(
        machine: &mut Machine<'p, impl Observer>,
        id: [u32; 3],
    ) -> Result<Self, Box<Halt>> {
        let grid = machine.grid;
        let threads = grid.group_size.iter().product::<u32>() as usize;
        let start = |warp| {
            let lanes = Lanes::ALL.such_that(|lane| warp * LANES + lane < threads);
            Warp::start(machine, Threads { group: id, warp, lanes })
        };
        let warps = (0..threads.div_ceil(LANES)).map(start).collect::<Result<_, _>>()?;
        let shared = vec![JUNK; grid.shared.last().map_or(0, |(_, range)| range.end)];
        Ok(Self { warps, shared, barriers: Barriers::default() })
    }

    /// Runs until the group has finished, or a warp has used up its turn.
    pub fn run(&mut self, machine: &mut Machine<'p, impl Observer>) -> Result<Turn, Box<Halt>> {
        loop {
            let (mut turn, mut has_run) = (Turn::Over, false);
            for index in 0..self.warps.len() {
                if self.warps[index].can_run() {
                    turn = turn.max(self.warps[index].run(machine, &mut self.shared)?);
                    self.barriers.update(machine, &mut self.warps, index);
                    has_run = true;
                }
            }
            if turn != Turn::Over {
                return Ok(turn);
            }
            if !has_run {
                return self.warps.iter().find_map(Warp::deadlock).map_or(Ok(Turn::Over), Err);
            }
        }
    }
}
