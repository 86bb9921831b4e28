//! A warp's calls and returns.

use std::iter::successors;
use std::ops::Range;

use super::paths::Path;
use super::steps::BlockRunner;
use super::storage::Storage;
use super::warp::Warp;
use super::{Event, LaunchFailure, Machine, Observer, StackLimit};
use crate::lanes::Lanes;
use coincide_ptx::program::{BlockId, Call, Callee, Function, Site};

impl<'p> Warp<'p> {
    /// `after` is where the lanes go on once the call is over.
    pub(super) fn call(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        shared: &mut [u8],
        site: Site,
        after: Path,
        call: &'p Call,
    ) -> Result<(), Box<LaunchFailure>> {
        let (caller, lanes) = (Some((after.frame, call, after.block)), after.lanes);
        match call.callee {
            Callee::Function(index) => self.enter(machine, site, index, lanes, caller)?,
            Callee::Pointer(pointer) => {
                let (program, pointers) =
                    (machine.grid.program(), self.stack.registers[after.frame].values(pointer));
                for (target, some) in lanes.by_key(|lane| pointers[lane]) {
                    let fits = |&index: &usize| {
                        let Function { parameters, results, .. } = &program.functions[index];
                        call.fits(parameters.iter().map(Range::len), results.iter().map(Range::len))
                    };
                    let Some(index) = program.pointer_targets.get(&target).copied().filter(fits)
                    else {
                        let problem = "the pointer leads to no function that can be called so";
                        return Err(self.halt(site, some, problem.into()));
                    };
                    self.enter(machine, site, index, some, caller)?;
                }
            }
            Callee::Builtin(builtin) => {
                for lane in lanes.iter() {
                    let thread = self.with(Lanes::one(lane));
                    let mut place =
                        BlockRunner::new(machine, shared, &mut self.stack, after.frame, thread);
                    place.call(site, builtin, call, lane)?;
                }
                self.make_ready(after);
            }
        }
        Ok(())
    }

    pub(super) fn enter(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        site: Site,
        index: usize,
        lanes: Lanes,
        caller: Option<(usize, &'p Call, BlockId)>,
    ) -> Result<(), Box<LaunchFailure>> {
        let (function, code) = machine.grid.executable.function(index);
        let frame =
            self.stack.push(&mut machine.pool, (index, function, code), lanes, caller, site);
        let frame = frame.map_err(|problem| self.halt(site, lanes, problem.to_string()))?;
        if let Some(limit) = &machine.grid.stack {
            self.check_stack(limit, frame).map_err(|problem| self.halt(site, lanes, problem))?;
        }
        let called = Event::Called(self.stack.frames[frame].id, function);
        machine.observer.see(&site, &self.with(lanes), called);
        if let Some((caller, call, _)) = caller {
            let (from, to) = ((caller, &call.arguments[..]), (frame, &function.parameters[..]));
            self.pass(&mut machine.observer, site, lanes, from, to);
        }
        self.make_ready(Path { frame, block: 0, lanes });
        Ok(())
    }

    /// Fails if the calls that have led to `frame` would overflow a GPU's stack.
    #[cold]
    fn check_stack(
        &self,
        StackLimit { bytes, frames: sizes }: &StackLimit,
        frame: usize,
    ) -> Result<(), String> {
        let frames = &self.stack.frames;
        let calls = successors(Some(&frames[frame]), |inner| Some(&frames[inner.caller?.0]));
        match calls.map(|call| sizes[call.function]).sum::<usize>() {
            used if used <= *bytes => Ok(()),
            used => Err(format!(
                "the stack overflows: calls that nest {} deep need {used} bytes, and a thread has {bytes}; \
                 a program can ask for more with `cudaDeviceSetLimit`",
                frames[frame].depth
            )),
        }
    }

    pub(super) fn return_from(
        &mut self,
        machine: &mut Machine<'p, impl Storage, impl Observer>,
        site: Site,
        path: Path,
    ) {
        let (frame, lanes) = (&self.stack.frames[path.frame], path.lanes);
        let (caller, call, block) = frame.caller.expect("a kernel exits instead of returning");
        let results = &machine.grid.program().functions[frame.function].results;
        let (from, to) = ((path.frame, &results[..]), (caller, &call.results[..]));
        self.pass(&mut machine.observer, site, lanes, from, to);
        self.stack.leave(&mut machine.pool, path.frame, lanes);
        self.make_ready(Path { frame: caller, block, lanes });
    }

    /// Copies `.param` variables from one frame to another.
    fn pass(
        &mut self,
        observer: &mut impl Observer,
        site: Site,
        lanes: Lanes,
        (from, sources): (usize, &[Range<usize>]),
        (to, targets): (usize, &[Range<usize>]),
    ) {
        let threads = self.with(lanes);
        let frames = self.stack.frames.get_disjoint_mut([from, to]);
        let [from, to] = frames.expect("no frame calls itself");
        for lane in lanes.iter() {
            for (source, target) in sources.iter().zip(targets) {
                to.parameter(lane, target).copy_from_slice(from.parameter(lane, source));
            }
        }
        observer.see(
            &site,
            &threads,
            Event::Passed { from: (from.id, sources), to: (to.id, targets) },
        );
    }
}
