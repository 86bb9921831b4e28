//! One warp: which of its lanes run next, and where each block sends them.
//!
//! Lanes that are at the same place form a path and run together. The path in the deepest call and
//! at the earliest block runs first, so that it catches up with the others and merges. One that
//! spins is set aside until the others have run, so it cannot starve the lane that it waits for.

use super::barriers::AtBarrier;
use super::exchange::Exchanges;
use super::frames::Frames;
use super::group::Turn;
use super::spin::SpinWatch;
use super::steps::BlockRunner;
use super::storage::Storage;
use super::sub_groups::AtSubGroup;
use super::{Cause, Event, LaunchFailure, Machine, Observer, Threads};
use crate::lanes::Lanes;
use crate::limits::MAX_CALL_DEPTH;
use coincide_ptx::program::Reg;
use coincide_ptx::program::{Block, BlockId, End, Site};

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
type Rank = u64;

pub struct Warp<'p> {
    /// With the lanes that have not exited.
    pub threads: Threads,
    pub stack: Frames<'p>,
    is_mirrored: bool,
    /// The next to run is the last.
    ready: Vec<(Rank, Path)>,
    /// Each with the end of its loop.
    set_aside: Vec<(Path, Site)>,
    watch: SpinWatch,
    pub at_barrier: Vec<AtBarrier<'p>>,
    pub at_sub_group: Vec<AtSubGroup<'p>>,
    pub exchanges: Exchanges<'p>,
}

impl<'p> Warp<'p> {
    /// One that has nothing to run yet.
    pub fn new(threads: Threads) -> Self {
        Self {
            threads,
            stack: Frames::default(),
            is_mirrored: false,
            ready: Vec::new(),
            set_aside: Vec::new(),
            watch: SpinWatch::default(),
            at_barrier: Vec::new(),
            at_sub_group: Vec::new(),
            exchanges: Exchanges::default(),
        }
    }

    /// Sends its threads into the kernel.
    pub(super) fn start(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
    ) -> Result<(), Box<LaunchFailure>> {
        (self.is_mirrored, self.watch) = (machine.scheduler.mirrors(), SpinWatch::default());
        self.stack.reset();
        let site = machine.grid.program().functions[0].blocks[0].end_site;
        self.enter(machine, site, 0, self.threads.lanes, None)
    }

    #[inline]
    pub fn can_run(&self) -> bool {
        !self.ready.is_empty() || !self.set_aside.is_empty()
    }

    #[inline]
    fn rank(&self, path: Path) -> Rank {
        let frame = &self.stack.frames[path.frame];
        let place = if self.is_mirrored { frame.mirrored[path.block] } else { path.block };
        // One number compares faster than a tuple. A warp has at most 32 frames at each depth.
        u64::from(MAX_CALL_DEPTH - frame.depth) << 52 | (path.frame as u64) << 32 | place as u64
    }

    #[inline]
    pub fn make_ready(&mut self, path: Path) {
        let rank = self.rank(path);
        match self.ready.iter().rposition(|(other, _)| *other >= rank) {
            Some(same) if self.ready[same].0 == rank => self.ready[same].1.lanes |= path.lanes,
            later => match later.map_or(0, |later| later + 1) {
                end if end == self.ready.len() => self.ready.push((rank, path)),
                position => self.ready.insert(position, (rank, path)),
            },
        }
    }

    /// Runs until every lane waits, spins or has exited, or the schedule says that others are next.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        shared: &mut [u8],
    ) -> Result<Turn, Box<LaunchFailure>> {
        let count = |path: &Path| path.lanes.0.count_ones();
        machine.scheduler.begin_turn();
        loop {
            while let Some((path, _)) = self.set_aside.pop() {
                self.make_ready(path);
            }
            let mut turn = Turn::Over;
            let runnable: u32 = self.ready.iter().map(|(_, path)| count(path)).sum();
            while let Some((_, path)) = self.ready.pop() {
                turn = turn.max(self.run_path(machine, shared, path)?);
                if turn == Turn::Interrupted && self.set_aside.is_empty() {
                    return Ok(turn);
                }
            }
            // While lanes get past their loop, as they do at a lock, the rest may be next.
            if !(1..runnable).contains(&self.set_aside.iter().map(|(path, _)| count(path)).sum()) {
                return Ok(turn);
            }
        }
    }

    /// Runs `path` until it parts, waits, spins, or is no longer the first in line.
    #[inline(always)]
    fn run_path(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        shared: &mut [u8],
        mut path: Path,
    ) -> Result<Turn, Box<LaunchFailure>> {
        let frame = &self.stack.frames[path.frame];
        let ((function, code), call) =
            (machine.grid.executable.function(frame.function), frame.call_site);
        let (threads, rival) = (self.with(path.lanes), self.ready.last().map(|(rank, _)| *rank));
        machine.observer.see(&call, &threads, Event::Entered(frame.id));
        loop {
            let block = &function.blocks[path.block];
            let mut place = BlockRunner::new(machine, shared, &mut self.stack, path.frame, threads);
            let (effects, site) =
                (place.run(block, &code[path.block], &call)?, block.end_site.or(&call));
            self.watch.count_block(effects.has_polled);
            let is_preempted = effects.has_atomics
                && self.set_aside.is_empty()
                && machine.scheduler.preempts()
                && !machine.progress.is_suspected();
            let ended = if is_preempted { Turn::Interrupted } else { Turn::Over };
            machine.observer.see(site, &threads, Event::End(&block.end));
            // The common ends are handled here, so that the others need not be inlined.
            let next = match block.end {
                End::Jump(next) => Some(next),
                End::Branch { predicate, if_true, if_false } => {
                    self.branch(path, predicate, [if_true, if_false])
                }
                End::Barrier(ref barrier, next) => {
                    self.arrive(&mut machine.observer, *site, path.at(next, path.lanes), barrier)?;
                    None
                }
                _ => self.follow(machine, shared, *site, path, block)?,
            };
            let Some(next) = next else {
                return Ok(ended);
            };
            if next <= std::mem::replace(&mut path.block, next) {
                let turn = match machine.progress.cuts_turn_short() {
                    true => Some(Turn::Polled),
                    false => self.watch.ends_turn(path, &self.stack.registers[path.frame]),
                };
                if let Some(turn) = turn {
                    self.set_aside.push((path, *site));
                    return Ok(turn);
                }
            }
            if is_preempted || rival.is_some_and(|rival| rival <= self.rank(path)) {
                self.make_ready(path);
                return Ok(ended);
            }
        }
    }

    /// Returns the next block if all lanes of `path` go one way, and otherwise makes both ways ready.
    #[inline(always)]
    fn branch(
        &mut self,
        path: Path,
        predicate: Reg,
        [if_true, if_false]: [BlockId; 2],
    ) -> Option<BlockId> {
        let taken = self.stack.registers[path.frame].true_lanes(predicate) & path.lanes;
        if taken == path.lanes || taken.is_empty() {
            return Some(if taken == path.lanes { if_true } else { if_false });
        }
        self.make_ready(path.at(if_true, taken));
        self.make_ready(path.at(if_false, path.lanes.without(taken)));
        None
    }

    /// Carries out the end of a block. Returns the next block if the path simply goes there.
    #[inline(never)]
    fn follow(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        shared: &mut [u8],
        site: Site,
        path: Path,
        block: &'p Block,
    ) -> Result<Option<BlockId>, Box<LaunchFailure>> {
        let (registers, lanes) = (&self.stack.registers[path.frame], path.lanes);
        match &block.end {
            End::Jump(_) | End::Branch { .. } | End::Barrier(..) => {
                unreachable!("`run_path` handles it")
            }
            End::Switch { index, targets } => {
                let indices = registers.values(*index);
                for (index, some) in lanes.by_key(|lane| indices[lane] as usize) {
                    let beyond =
                        || self.halt(site, some, format!("there is no branch target {index}"));
                    let target = *targets.get(index).ok_or_else(beyond)?;
                    if some == lanes {
                        return Ok(Some(target));
                    }
                    self.make_ready(path.at(target, some));
                }
            }
            End::Call(call, next) => {
                self.call(machine, shared, site, path.at(*next, lanes), call)?
            }
            End::SubGroup(instruction, next) => {
                let path = path.at(*next, lanes);
                self.at_sub_group.push(AtSubGroup { path, site, instruction });
            }
            End::Exchange(exchange, next) => {
                self.exchanges.arrive(registers, site, path.at(*next, lanes), exchange);
                self.complete_exchanges(&mut machine.observer);
            }
            End::Return => self.return_from(machine, site, path),
            End::Exit => {
                let mut frame = Some(path.frame);
                while let Some(inner) = frame {
                    frame = self.stack.leave(&mut machine.pool, inner, lanes);
                }
                machine.observer.see(&site, &self.with(lanes), Event::Exited);
                machine.progress.thread_ends();
                self.threads.lanes = self.threads.lanes.without(lanes);
                self.complete_exchanges(&mut machine.observer);
            }
            End::Trap => {
                return Err(LaunchFailure::trapped(
                    site,
                    self.with(lanes),
                    "the kernel trapped".into(),
                ));
            }
            End::NoDoubles => {
                let threads = self.with(lanes);
                return Err(Box::new(LaunchFailure { site, threads, cause: Cause::NoDoubles }));
            }
        }
        Ok(None)
    }

    /// Some lanes that are set aside, and the end of their loop.
    pub fn spinning(&self) -> Option<(Site, Threads)> {
        self.set_aside.first().map(|&(path, site)| (site, self.with(path.lanes)))
    }

    #[inline]
    pub fn with(&self, lanes: Lanes) -> Threads {
        Threads { lanes, ..self.threads }
    }

    pub fn halt(&self, site: Site, lanes: Lanes, problem: String) -> Box<LaunchFailure> {
        LaunchFailure::new(site, self.with(lanes), problem)
    }
}
