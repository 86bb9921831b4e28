//! The simulator as the front ends of `coincide run` drive it: by addresses, and one step at a time.
//!
//! One [`Gpu`] holds the memory and the queues of all devices that a program sees, since those share
//! one space of addresses. Nothing runs until the front end asks for a [step](Gpu::step).

pub mod capture;
mod launch;
mod opencl;
mod operations;
mod region;

use coincide_checks::counters::Streams;
use coincide_checks::{Circumstances, Progress};
use coincide_core::backend::{DeviceError, FindingKind, Permission};
use coincide_core::coverage::Coverage;
use coincide_engine::memory::{Kind, Span};
use coincide_engine::queues::{Queues, Turn};
use coincide_ptx::address::{CONSTANT_MEMORY, DEVICE_MEMORY};

pub use crate::code::{Code, say_unchecked};
pub use crate::kernel::{DEFAULT_STACK_BYTES, Kernel};
pub use crate::module::variable_name;
pub use crate::occupancy::Multiprocessor;
pub use crate::opencl::{build as build_opencl, has_open_maths, interface as opencl_interface};
pub use coincide_checks::{Footprint, Found, HostUse, LaunchError, Tried, Writer, interrupt};
pub use coincide_engine::limits::{DEFAULT_HEAP_BYTES, MAX_GROUPS, MAX_PRINTED_BYTES};
pub use coincide_engine::lines::LINE_BYTES;
pub use coincide_engine::memory::{AllocationId, HostMapping, Object, WIDEST_ACCESS};
pub use coincide_engine::queues::{Point, QueueId, Work};
pub use coincide_engine::textures;
pub use coincide_ptx::program::{Parameter, ProgramId};
pub use coincide_ptx::types::Class;
pub use coincide_ptx::{Variable, is_installed};
pub use launch::{LaunchShape, Placement};
pub use opencl::{Argument, Range as OpenClRange, link as link_opencl};
pub use operations::{Operation, Staging};
pub use region::Region;

use crate::Profile;
use crate::module::initialise;
use crate::tasks::State;
use capture::Interceptor;
use operations::Task;

/// Whether `address` lies where device memory does, so that the host has nothing there.
pub fn is_device_address(address: u64) -> bool {
    CONSTANT_MEMORY.contains(&address) || DEVICE_MEMORY.contains(&address)
}

/// The simulated devices of one process. `J` is a job that a queue leaves to the host.
pub struct Gpu<J> {
    state: State,
    queues: Queues<Task<J>>,
    profile: Profile,
    threads: usize,
    streams: Streams,
    interceptor: Option<Box<dyn Interceptor>>,
    /// What the steps have given since it was last taken.
    pub output: Output,
}

/// What running work gives, apart from changes to memory.
#[derive(Default)]
pub struct Output {
    /// Each finding, with the work that has found it.
    pub findings: Vec<(Work, Found)>,
    /// What kernels have printed.
    pub printed: Vec<u8>,
    /// What launches have done to the host's memory.
    pub host_uses: Vec<(Work, HostUse)>,
    /// A launch that has ended early.
    pub failure: Option<(Work, LaunchError)>,
}

/// What a step is taken for.
#[derive(Clone, Copy)]
pub struct Aim<'a> {
    /// The work up to this point goes first. Without one, the oldest does.
    pub point: Option<&'a Point>,
    /// Whether the host waits for that point.
    pub is_awaited: bool,
    /// Whether the host will not help a launch that waits, so that an endless wait is a hang.
    pub may_give_up: bool,
    /// Whether launches and copies are left out, as they are after a failure.
    pub skips_work: bool,
}

/// What a step has done.
pub enum Step<J> {
    /// No work can run.
    Idle,
    /// Some work has ended.
    Ran,
    /// A launch waits for memory to change.
    Suspended {
        /// Whether it has waited so long that only other work, or the host, can still help it.
        is_stuck: bool,
    },
    /// A queue has come to a job for the host, and goes on after [`Gpu::end_job`].
    Host(J, Point),
}

impl<J> Gpu<J> {
    /// Devices with this `profile`. The front end sees that each stays within its memory.
    ///
    /// An `interceptor` needs to know of races and undefined bytes, so those checks are then always on.
    pub fn new(mut profile: Profile, interceptor: Option<Box<dyn Interceptor>>) -> Self {
        let (queues, streams, output) = Default::default();
        if interceptor.is_some() {
            profile.checks = profile.checks.with([FindingKind::Race, FindingKind::Uninitialized]);
        }
        let mut state = State::new(usize::MAX, &profile);
        interceptor.iter().for_each(|_| state.history.keep_journal());
        Self {
            state,
            interceptor,
            queues,
            threads: profile.host_threads(),
            profile,
            streams,
            output,
        }
    }

    /// Allocates device memory that messages call `name`, and returns its address. It is laid out as
    /// the `variable` would be on a GPU, if it is for one.
    pub fn allocate(
        &mut self,
        len: usize,
        variable: Option<&Variable>,
        name: String,
    ) -> Result<u64, DeviceError> {
        let memory = &mut self.state.memory;
        let (is_constant, lead) = variable.map_or((false, 0), |it| (it.is_constant, it.skew));
        let allocation =
            memory.allocate(lead + len, if is_constant { Kind::Constant } else { Kind::Device })?;
        let span = Span {
            allocation,
            allocation_bytes: lead + len,
            range: lead..lead + len,
            origin: lead,
            name: name.into(),
            element_size: None,
        };
        memory.address(&span).inspect_err(|_| memory.free(allocation))
    }

    /// Lets kernels reach the end of `mapping` at the host's `address`. Its start stands for the bytes
    /// of the first line that lie before that address.
    pub fn adopt(&mut self, mapping: HostMapping, address: u64, name: String) {
        let (lead, len) = (address as usize % LINE_BYTES, mapping.bytes().len());
        let allocation = self.state.memory.adopt(mapping, lead..len, address, name.into());
        self.state.history.watch(allocation, address - lead as u64);
    }

    /// Says which `devices` can reach the allocation at `address`, and gives it a `tag` for findings.
    pub fn label(&mut self, address: u64, devices: u64, tag: u64) {
        self.state.memory.label(address, devices, tag);
    }

    /// Says how kernels may use the allocation or the block at `address`.
    pub fn permit(&mut self, address: u64, permission: Permission) {
        self.state.memory.permit(address, permission);
    }

    /// Says whether the host has the allocation or the block at `address` mapped for reading.
    pub fn lend(&mut self, address: u64, is_lent: bool) {
        self.state.memory.lend(address, is_lent);
    }

    /// Gives the first `bytes` to an allocation that no work has used yet.
    pub fn set_contents(&mut self, address: u64, bytes: &[u8]) {
        if let Some(span) = self.state.memory.span_at(address, bytes.len()) {
            self.state.history.overwrite(&span, true);
            self.state.memory.write(span.allocation, span.range.start, bytes);
        }
    }

    /// Gives so many bytes at `address` a second address, which is returned, and a `name`. If they `are_fresh`,
    /// they count as uninitialised.
    pub fn open_block(
        &mut self,
        (address, len): (u64, usize),
        name: String,
        are_fresh: bool,
    ) -> Option<u64> {
        let span = Span { name: name.into(), ..self.state.memory.span_at(address, len)? };
        if are_fresh {
            self.state.history.overwrite(&span, false);
        }
        self.state.memory.open_block(span)
    }

    /// Takes away an address that [`Self::open_block`] has given.
    pub fn close_block(&mut self, address: u64) {
        self.state.memory.close_block(address);
    }

    /// The devices that can reach the memory at `address`.
    pub fn devices_of(&self, address: u64) -> u64 {
        self.state.memory.object_at(address).map_or(0, |object| object.devices)
    }

    /// Frees the allocation at `address` now. Pending work that uses it is a finding.
    pub fn free(&mut self, address: u64) {
        if let Some(span) = self.state.memory.span_at(address, 0) {
            self.state.free(span.allocation);
        }
    }

    /// Gives the `variable` at `address` its first value. `addresses` are those of all in its program.
    pub fn initialise(&mut self, variable: &Variable, address: u64, addresses: &[u64]) {
        if let Some(span) = self.state.memory.span_at(address, variable.bytes) {
            initialise(&mut self.state, variable, &span, addresses);
        }
    }

    /// If it is counted, the coverage of the launches so far, and of all other kernels in `codes`.
    pub fn coverage<'a>(&self, codes: impl Iterator<Item = &'a Code>) -> Option<Coverage> {
        self.state.coverage(codes)
    }

    /// Sets how much kernels can allocate with `malloc`.
    pub fn limit_heap(&mut self, bytes: usize) {
        self.state.memory.heap_limit = bytes;
    }

    /// Makes a new queue.
    pub fn create_queue(&mut self) -> QueueId {
        self.queues.create()
    }

    /// Takes no more work for a queue. What it has still runs.
    pub fn close_queue(&mut self, queue: QueueId) {
        self.queues.close(queue);
    }

    /// Adds `operation` to a queue, as work with this `tag`. Returns the point after it.
    pub fn enqueue(&mut self, queue: QueueId, operation: Operation<J>, tag: u64) -> Point {
        self.queues.enqueue(queue, Task::New(operation), tag)
    }

    /// Holds a queue's later work back until `point` is reached.
    pub fn make_wait(&mut self, queue: QueueId, point: &Point) {
        self.queues.wait(queue, point);
    }

    /// Notes that the host has seen `point` being reached.
    pub fn mark_awaited(&mut self, point: &Point) {
        self.queues.mark_awaited(point);
    }

    /// Whether the host has seen `work` end.
    pub fn is_awaited(&self, work: &Work) -> bool {
        self.queues.is_awaited(work)
    }

    /// How many operations have not ended.
    pub fn pending(&self) -> usize {
        self.queues.pending()
    }

    /// Gives one operation a turn.
    pub fn step(&mut self, aim: Aim<'_>) -> Step<J> {
        let Some(Turn { task, point, precedes_all, are_others_stuck, .. }) =
            self.queues.next(aim.point)
        else {
            return Step::Idle;
        };
        let task = match task {
            Task::New(Operation::Host(job)) => return Step::Host(job, point),
            _ if aim.skips_work => Task::New(Operation::Nothing),
            task => task,
        };
        // Whatever the host enqueues after a wait comes after all that it has waited for.
        let is_awaited =
            aim.is_awaited && aim.point.is_some_and(|goal| goal.follows(&point.latest));
        let circumstances = Circumstances {
            point: &point,
            may_be_raced: !(is_awaited && precedes_all),
            may_give_up: aim.may_give_up && are_others_stuck,
            threads: self.threads,
        };
        let (work, mut findings) = (&point.latest, Vec::new());
        let around = self.state.surroundings(
            work.queue(),
            &self.streams,
            &mut findings,
            &mut self.output.printed,
        );
        let progress = task.run(around, circumstances, self.interceptor.as_mut());
        // That state serves sliced launches and cases, and would stay behind for each queue.
        self.state.queues.clear();
        self.output.findings.extend(findings.into_iter().map(|found| (work.clone(), found)));
        self.output.host_uses.extend(
            self.state.history.take_host_uses().into_iter().map(|used| (work.clone(), used)),
        );
        match progress {
            Ok(Progress::Suspended { launch, is_stuck }) => {
                self.queues.suspend(&point, Task::Resume(launch), is_stuck);
                return Step::Suspended { is_stuck };
            }
            Ok(Progress::Finished) => {}
            Err(error) => self.output.failure = Some((work.clone(), error)),
        }
        self.end_job(&point);
        Step::Ran
    }

    /// Notes that the job which [`Step::Host`] gave with `point` is done.
    pub fn end_job(&mut self, point: &Point) {
        self.queues.end(point, None, |waiting| {
            if let Task::Resume(launch) = waiting {
                launch.wake();
            }
        });
    }
}
