//! One warp: which of its lanes run next, and where each block sends them.
//!
//! A path that spins is set aside until the others have run, so it cannot starve the lane that it
//! waits for.

use super::access::MemoryAccessor;
use super::barriers::AtBarrier;
use super::exchange::Exchanges;
use super::frames::{Frame, Frames};
use super::group::Turn;
use super::paths::{Path, Rank, ReadyPaths};
use super::spin::SpinWatch;
use super::steps::BlockRunner;
use super::storage::Storage;
use super::sub_groups::AtSubGroup;
use super::{Cause, Event, LaunchFailure, Machine, Observer, Threads};
use crate::executable::{PlainBarrier, Shortcut};
use crate::lanes::Lanes;
use crate::limits::MAX_CALL_DEPTH;
use coincide_ptx::program::{Block, BlockId, End, Exchange, ExchangeKind, Site};

pub struct Warp<'p> {
    /// With the lanes that have not exited.
    pub threads: Threads,
    pub stack: Frames<'p>,
    is_mirrored: bool,
    ready: ReadyPaths,
    /// Each with the end of its loop.
    set_aside: Vec<(Path, Site)>,
    watch: SpinWatch,
    /// If warps are kept in step, the block of the kernel at which it has last come to a barrier.
    last_barrier: BlockId,
    /// The barrier of the kernel itself at which all lanes have just arrived together. They are in no
    /// list, and the group must take this.
    pub gathered_at: Option<&'p PlainBarrier>,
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
            ready: ReadyPaths::default(),
            set_aside: Vec::new(),
            watch: SpinWatch::default(),
            last_barrier: 0,
            gathered_at: None,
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
        self.last_barrier = 0;
        let site = machine.grid.program().functions[0].blocks[0].end_site;
        self.enter(machine, site, 0, self.threads.lanes, None)
    }

    #[inline]
    pub fn can_run(&self) -> bool {
        !self.ready.is_empty() || !self.set_aside.is_empty()
    }

    /// How far it has come since its last barrier, unless it waits. Going round a loop takes it furthest.
    pub fn lead(&self) -> Option<usize> {
        Some(self.kernel_block(self.ready.first()?).wrapping_sub(self.last_barrier))
    }

    fn kernel_block(&self, path: Path) -> BlockId {
        self.stack.frames[path.frame].kernel_block.unwrap_or(path.block)
    }

    /// The rank of the first block of a frame.
    #[inline]
    fn first_rank(&self, frame: usize) -> Rank {
        // One number compares faster than a tuple. A warp has at most 32 frames at each depth.
        u64::from(MAX_CALL_DEPTH - self.stack.frames[frame].depth) << 52 | (frame as u64) << 32
    }

    #[inline(always)]
    pub fn make_ready(&mut self, path: Path) {
        let place = if self.is_mirrored {
            self.stack.frames[path.frame].mirrored[path.block]
        } else {
            path.block
        };
        self.ready.insert(self.first_rank(path.frame) | place as u64, path);
    }

    /// Runs until every lane waits, spins or has exited, or the schedule says that others are next. If
    /// there is a `start`, all lanes are at that block of the kernel, and are in no list.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        shared: &mut [u8],
        mut start: Option<BlockId>,
    ) -> Result<Turn, Box<LaunchFailure>> {
        machine.scheduler.begin_turn();
        loop {
            while let Some((path, _)) = self.set_aside.pop() {
                self.make_ready(path);
            }
            let mut turn = Turn::Over;
            let runnable = if start.is_some() { self.threads.lanes } else { self.ready.lanes() };
            loop {
                let whole = start.take().map(|block| self.whole_at(block));
                let Some(path) = whole.or_else(|| self.ready.pop()) else { break };
                turn = turn.max(self.run_paths(machine, shared, path)?);
                if self.gathered_at.is_some() {
                    return Ok(turn);
                }
                if turn == Turn::Interrupted && self.set_aside.is_empty() {
                    return Ok(turn);
                }
            }
            // While lanes get past their loop, as they do at a lock, the rest may be next.
            let waiting = self.set_aside.iter().map(|(path, _)| path.lanes.len());
            if self.set_aside.is_empty() || waiting.sum::<usize>() >= runnable.len() {
                return Ok(turn);
            }
        }
    }

    /// Runs `path`, and then the other paths of its frame that are first in line, until one of them
    /// waits, spins or leaves the frame.
    #[inline(always)]
    fn run_paths(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        shared: &mut [u8],
        mut path: Path,
    ) -> Result<Turn, Box<LaunchFailure>> {
        let frame = &self.stack.frames[path.frame];
        let Frame { blocks, code, call_site: call, .. } = *frame;
        let (first_rank, places) =
            (self.first_rank(path.frame), self.is_mirrored.then_some(frame.mirrored));
        let rank =
            |block: BlockId| first_rank | places.map_or(block, |places| places[block]) as u64;
        let threads = Threads { lanes: path.lanes, ..self.threads };
        machine.observer.see(&call, &threads, Event::Entered(frame.id));
        let mut runner = BlockRunner::new(machine, shared, &mut self.stack, path.frame, threads);
        let (block, site, ended) = loop {
            runner.accessor.threads.lanes = path.lanes;
            let block = &blocks[path.block];
            let (effects, site) =
                (runner.run(block, &code[path.block].items, &call)?, block.end_site.or(&call));
            let BlockRunner {
                registers,
                accessor: MemoryAccessor { machine, threads, frames, .. },
            } = &mut runner;
            self.watch.count_block(effects.has_polled);
            let is_preempted = effects.has_atomics
                && self.set_aside.is_empty()
                && machine.scheduler.preempts()
                && !machine.progress.is_suspected()
                || machine.observer.ends_turn() && self.set_aside.is_empty();
            let ended = if is_preempted { Turn::Interrupted } else { Turn::Over };
            machine.observer.see(site, threads, Event::End(&block.end));
            if let Shortcut::Fork(fork) = &code[path.block].shortcut
                && !(is_preempted
                    || machine.observer.watches(fork.row_bits)
                    || machine.progress.is_watching())
            {
                self.watch.count_blocks(runner.run_fork(fork, blocks, &call));
                path.block = fork.join;
                if !self.ready.take_turns(rank(path.block), &mut path, false) {
                    return Ok(ended);
                }
                continue;
            }
            let (last, mut has_parted) = (path.block, false);
            path.block = match block.end {
                End::Jump(next) => next,
                End::Branch { predicate, if_true, if_false } => {
                    let taken = registers.true_lanes(predicate) & path.lanes;
                    let others = path.lanes.without(taken);
                    if taken.is_empty() {
                        if_false
                    } else if others.is_empty() {
                        if_true
                    } else {
                        let (sooner, later) = match rank(if_true) < rank(if_false) {
                            true => (path.at(if_true, taken), path.at(if_false, others)),
                            false => (path.at(if_false, others), path.at(if_true, taken)),
                        };
                        self.ready.insert(rank(later.block), later);
                        (path.lanes, has_parted) = (sooner.lanes, true);
                        sooner.block
                    }
                }
                _ => break (block, site, ended),
            };
            if path.block <= last
                && !has_parted
                && let Some(turn) =
                    self.watch.ends_turn(&mut machine.progress, path, (registers, frames))
            {
                self.set_aside.push((path, *site));
                return Ok(turn);
            }
            if !self.ready.take_turns(rank(path.block), &mut path, is_preempted) {
                return Ok(ended);
            }
        };
        if machine.observer.keeps_warps_in_step() && matches!(block.end, End::Barrier(..)) {
            self.last_barrier = self.kernel_block(path) + usize::from(path.frame == 0);
        }
        match block.end {
            // Observers tell barriers apart by their addresses, so they get the block's own.
            End::Barrier(ref barrier, _)
                if let Shortcut::Barrier(plain) = &code[path.block].shortcut
                    && path == self.whole_at(path.block) =>
            {
                let &PlainBarrier { id, fences, .. } = plain;
                machine.observer.see(site, &self.threads, Event::Arrived { id, barrier, fences });
                self.gathered_at = Some(plain);
            }
            End::Barrier(ref barrier, next) => {
                self.arrive(machine, site, path.at(next, path.lanes), barrier)?;
            }
            _ => {
                return self
                    .follow(machine, shared, *site, path, block)
                    .map(|turn| turn.max(ended));
            }
        }
        Ok(ended)
    }

    /// Carries out a rarer end of a block.
    #[inline(never)]
    fn follow(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        shared: &mut [u8],
        site: Site,
        path: Path,
        block: &'p Block,
    ) -> Result<Turn, Box<LaunchFailure>> {
        let (registers, lanes) = (&self.stack.registers[path.frame], path.lanes);
        match &block.end {
            End::Jump(_) | End::Branch { .. } | End::Barrier(..) => {
                unreachable!("`run_paths` handles it")
            }
            End::Switch { index, targets } => {
                let indices = registers.values(*index);
                for (index, some) in lanes.by_key(|lane| indices[lane] as usize) {
                    let beyond =
                        || self.halt(site, some, format!("there is no branch target {index}"));
                    let target = *targets.get(index).ok_or_else(beyond)?;
                    let next = path.at(target, some);
                    if some == lanes
                        && target <= path.block
                        && let Some(turn) = self.watch.ends_turn(
                            &mut machine.progress,
                            next,
                            (&self.stack.registers[path.frame], &self.stack.frames),
                        )
                    {
                        self.set_aside.push((next, site));
                        return Ok(turn);
                    }
                    self.make_ready(next);
                }
            }
            End::Call(call, next) => {
                self.call(machine, shared, site, path.at(*next, lanes), call)?
            }
            End::SubGroup(instruction, next) => {
                let path = path.at(*next, lanes);
                self.at_sub_group.push(AtSubGroup { path, site, instruction });
            }
            End::Exchange(Exchange { kind: ExchangeKind::Converge, .. }, next)
                if lanes == Lanes::ALL =>
            {
                self.make_ready(path.at(*next, lanes));
            }
            End::Yield(next) => {
                self.set_aside.push((path.at(*next, lanes), site));
                return Ok(Turn::Interrupted);
            }
            End::Abort(problem) => return Err(self.halt(site, lanes, (*problem).into())),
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
                let threads = self.with(lanes);
                return Err(Box::new(LaunchFailure { site, threads, cause: Cause::Trapped }));
            }
            End::NoDoubles => {
                let threads = self.with(lanes);
                return Err(Box::new(LaunchFailure { site, threads, cause: Cause::NoDoubles }));
            }
        }
        Ok(Turn::Over)
    }

    /// Some lanes that are set aside, and the end of their loop.
    pub fn spinning(&self) -> Option<(Site, Threads)> {
        self.set_aside.first().map(|&(path, site)| (site, self.with(path.lanes)))
    }

    /// All its lanes, at a block of the kernel itself.
    #[inline(always)]
    pub fn whole_at(&self, block: BlockId) -> Path {
        Path { frame: 0, block, lanes: self.threads.lanes }
    }

    #[inline(always)]
    pub fn with(&self, lanes: Lanes) -> Threads {
        Threads { lanes, ..self.threads }
    }

    pub fn halt(&self, site: Site, lanes: Lanes, problem: String) -> Box<LaunchFailure> {
        LaunchFailure::new(site, self.with(lanes), problem)
    }
}
