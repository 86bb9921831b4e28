//! One warp: which of its lanes run next, and where each block sends them.
//!
//! Lanes that are at the same place form a path and run together. The path in the deepest call and
//! at the earliest block runs first, so that it catches up with the others and merges. One that
//! spins is set aside until the others have run, so it cannot starve the lane that it waits for.

use std::cmp::Reverse;
use std::ops::Range;

use super::barriers::{AtBarrier, BARRIERS};
use super::exchange::Exchanges;
use super::frames::Frames;
use super::group::Turn;
use super::spin::SpinWatch;
use super::steps::Place;
use super::{Event, Halt, Machine, Observer, Threads};
use crate::address;
use crate::program::{Block, BlockId, Call, Callee, End, Site};
use crate::registers::Lanes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Path {
    pub depth: u32,
    pub frame: usize,
    pub block: BlockId,
    pub lanes: Lanes,
}

impl Path {
    fn rank(&self) -> (Reverse<u32>, usize, BlockId) {
        (Reverse(self.depth), self.frame, self.block)
    }

    pub fn at(self, block: BlockId, lanes: Lanes) -> Self {
        Self { block, lanes, ..self }
    }
}

pub struct Warp<'p> {
    /// With the lanes that have not exited.
    pub threads: Threads,
    pub stack: Frames<'p>,
    /// The next to run is the last.
    ready: Vec<Path>,
    set_aside: Vec<Path>,
    watch: SpinWatch,
    pub at_barrier: Vec<AtBarrier<'p>>,
    pub exchanges: Exchanges<'p>,
}

impl<'p> Warp<'p> {
    pub fn start(
        machine: &mut Machine<'p, impl Observer>,
        threads: Threads,
    ) -> Result<Self, Box<Halt>> {
        let mut warp = Self {
            threads,
            stack: Frames::default(),
            ready: Vec::new(),
            set_aside: Vec::new(),
            watch: SpinWatch::default(),
            at_barrier: Vec::new(),
            exchanges: Exchanges::default(),
        };
        let kernel = machine.grid.kernel.function;
        let site = machine.grid.program.functions[kernel].blocks[0].end_site;
        warp.enter(machine, site, kernel, threads.lanes, None)?;
        Ok(warp)
    }

    pub fn can_run(&self) -> bool {
        !self.ready.is_empty() || !self.set_aside.is_empty()
    }

    pub fn make_ready(&mut self, path: Path) {
        match self.ready.iter().rposition(|other| other.rank() >= path.rank()) {
            Some(same) if self.ready[same].rank() == path.rank() => {
                self.ready[same].lanes |= path.lanes;
            }
            later => self.ready.insert(later.map_or(0, |later| later + 1), path),
        }
    }

    /// Runs until every lane waits, spins or has exited.
    pub fn run(
        &mut self,
        machine: &mut Machine<'p, impl Observer>,
        shared: &mut [u8],
    ) -> Result<Turn, Box<Halt>> {
        let count =
            |paths: &[Path]| paths.iter().map(|path| path.lanes.0.count_ones()).sum::<u32>();
        loop {
            while let Some(path) = self.set_aside.pop() {
                self.make_ready(path);
            }
            let (mut turn, runnable) = (Turn::Over, count(&self.ready));
            while let Some(path) = self.ready.pop() {
                turn = turn.max(self.run_path(machine, shared, path)?);
            }
            // While lanes get past their loop, as they do at a lock, the rest may be next.
            if !(1..runnable).contains(&count(&self.set_aside)) {
                return Ok(turn);
            }
        }
    }

    /// Runs `path` until it parts, waits, spins, or is no longer the first in line.
    fn run_path(
        &mut self,
        machine: &mut Machine<'p, impl Observer>,
        shared: &mut [u8],
        mut path: Path,
    ) -> Result<Turn, Box<Halt>> {
        let function = &machine.grid.program.functions[self.stack.frames[path.frame].function];
        let (threads, rival) = (self.with(path.lanes), self.ready.last().map(Path::rank));
        loop {
            let block = &function.blocks[path.block];
            let mut place = Place::new(machine, shared, &mut self.stack, path.frame, threads);
            self.watch.count_block(place.run(block)?);
            let Some(next) = self.follow(machine, shared, path, block)? else {
                return Ok(Turn::Over);
            };
            let is_looping = next <= std::mem::replace(&mut path.block, next);
            if is_looping
                && let Some(turn) = self.watch.ends_turn(path, &self.stack.registers[path.frame])
            {
                self.set_aside.push(path);
                return Ok(turn);
            }
            if rival.is_some_and(|rival| rival <= path.rank()) {
                self.make_ready(path);
                return Ok(Turn::Over);
            }
        }
    }

    /// Carries out the end of a block. Returns the next block if the path simply goes there.
    fn follow(
        &mut self,
        machine: &mut Machine<'p, impl Observer>,
        shared: &mut [u8],
        path: Path,
        block: &'p Block,
    ) -> Result<Option<BlockId>, Box<Halt>> {
        let (registers, lanes, site) =
            (&self.stack.registers[path.frame], path.lanes, block.end_site);
        match &block.end {
            End::Jump(next) => return Ok(Some(*next)),
            &End::Branch { predicate, if_true, if_false } => {
                let taken = registers.true_lanes(predicate) & lanes;
                if taken == lanes || taken.is_empty() {
                    return Ok(Some(if taken == lanes { if_true } else { if_false }));
                }
                self.make_ready(path.at(if_true, taken));
                self.make_ready(path.at(if_false, lanes.without(taken)));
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
            End::Barrier(barrier, next) => {
                let ids = registers.values(barrier.id);
                let counts = barrier.threads.map(|threads| registers.values(threads));
                let key = |lane| (ids[lane] as usize, counts.map(|counts| counts[lane] as usize));
                for ((id, threads), some) in lanes.by_key(key) {
                    if id >= BARRIERS {
                        return Err(self.halt(site, some, format!("there is no barrier {id}")));
                    }
                    machine.observer.see(site, self.with(some), Event::Arrived(id));
                    let path = path.at(*next, some);
                    self.at_barrier.push(AtBarrier { path, site, barrier, id, threads });
                }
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
                machine.observer.see(site, self.with(lanes), Event::Exited);
                self.threads.lanes = self.threads.lanes.without(lanes);
                self.complete_exchanges(&mut machine.observer);
            }
            End::Trap => return Err(self.halt(site, lanes, "the kernel trapped".into())),
        }
        Ok(None)
    }

    /// `after` is where the lanes go on once the call is over.
    fn call(
        &mut self,
        machine: &mut Machine<'p, impl Observer>,
        shared: &mut [u8],
        site: Site,
        after: Path,
        call: &'p Call,
    ) -> Result<(), Box<Halt>> {
        let (caller, lanes) = (Some((after.frame, call, after.block)), after.lanes);
        match call.callee {
            Callee::Function(index) => self.enter(machine, site, index, lanes, caller)?,
            Callee::Pointer(pointer) => {
                let (program, pointers) =
                    (machine.grid.program, self.stack.registers[after.frame].values(pointer));
                for (index, some) in lanes.by_key(|lane| address::function_at(pointers[lane])) {
                    let fits = program.functions.get(index).is_some_and(|function| {
                        let (parameters, results) =
                            (function.parameters.iter(), function.results.iter());
                        call.fits(parameters.map(Range::len), results.map(Range::len))
                    });
                    if !fits || program.kernels.iter().any(|kernel| kernel.function == index) {
                        let problem = "the pointer leads to no function that can be called so";
                        return Err(self.halt(site, some, problem.into()));
                    }
                    self.enter(machine, site, index, some, caller)?;
                }
            }
            Callee::Builtin(builtin) => {
                for lane in lanes.iter() {
                    let thread = self.with(Lanes::one(lane));
                    let mut place =
                        Place::new(machine, shared, &mut self.stack, after.frame, thread);
                    place.call(site, builtin, call, lane)?;
                }
                self.make_ready(after);
            }
        }
        Ok(())
    }

    fn enter(
        &mut self,
        machine: &mut Machine<'p, impl Observer>,
        site: Site,
        index: usize,
        lanes: Lanes,
        caller: Option<(usize, &'p Call, BlockId)>,
    ) -> Result<(), Box<Halt>> {
        let function = &machine.grid.program.functions[index];
        let frame = self.stack.push(&mut machine.pool, (index, function), lanes, caller);
        let frame = frame.map_err(|problem| self.halt(site, lanes, problem))?;
        if let Some((caller, call, _)) = caller {
            self.stack.pass(lanes, (caller, &call.arguments), (frame, &function.parameters));
        }
        machine.observer.see(site, self.with(lanes), Event::Called(index));
        self.make_ready(Path { depth: self.stack.frames[frame].depth, frame, block: 0, lanes });
        Ok(())
    }

    fn return_from(&mut self, machine: &mut Machine<'p, impl Observer>, site: Site, path: Path) {
        let (frame, lanes) = (&self.stack.frames[path.frame], path.lanes);
        let (caller, call, block) = frame.caller.expect("a kernel exits instead of returning");
        let results = &machine.grid.program.functions[frame.function].results;
        self.stack.pass(lanes, (path.frame, results), (caller, &call.results));
        self.stack.leave(&mut machine.pool, path.frame, lanes);
        machine.observer.see(site, self.with(lanes), Event::Returned);
        self.make_ready(Path { depth: path.depth - 1, frame: caller, block, lanes });
    }

    /// Where the warp waits, if all of its lanes are at one barrier.
    pub fn arrival(&self) -> Option<&AtBarrier<'p>> {
        let first = self.at_barrier.first()?;
        let there = self.at_barrier.iter().filter(|waiting| waiting.id == first.id);
        let absent =
            there.fold(self.threads.lanes, |rest, waiting| rest.without(waiting.path.lanes));
        absent.is_empty().then_some(first)
    }

    /// What the warp waits for, when nothing in its group can run.
    pub fn deadlock(&self) -> Option<Box<Halt>> {
        let mut halt = match self.exchanges.first_unmet(self.threads.lanes) {
            Some((site, lanes, absent)) => {
                let problem = format!(
                    "it waits for the lanes {:#010x} of its warp, which never come",
                    absent.0
                );
                self.halt(site, lanes, problem)
            }
            None => {
                let AtBarrier { site, path, id, .. } = self.at_barrier.first()?;
                let problem = format!("it waits at barrier {id} for threads that never come");
                self.halt(*site, path.lanes, problem)
            }
        };
        halt.is_deadlock = true;
        Some(halt)
    }

    pub fn with(&self, lanes: Lanes) -> Threads {
        Threads { lanes, ..self.threads }
    }

    fn halt(&self, site: Site, lanes: Lanes, problem: String) -> Box<Halt> {
        Halt::new(site, self.with(lanes), problem)
    }
}

impl Halt {
    pub(super) fn new(site: Site, threads: Threads, problem: String) -> Box<Self> {
        Box::new(Self { site, threads, problem, is_deadlock: false })
    }
}
