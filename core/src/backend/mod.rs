//! The interface that a vendor implements: a GPU runtime, reduced to a dozen required calls.
//!
//! The interface uses OpenCL's words. A queue is a CUDA stream, a group is a thread block, a
//! work-item is a thread, and local memory is shared memory.
//!
//! A backend only executes work, and never judges the results. [`Device`](crate::device::Device)
//! validates the arguments of each call first. A backend therefore never sees an empty copy or
//! grid, a range that is out of bounds, a misaligned kernel argument or another device's buffer,
//! and a caller's mistake gets the same message on every backend.
//!
//! A backend returns its objects as [`Handle`]s. A handle releases its object when its last clone
//! is dropped. Host memory is passed by ownership: a [`Transfer`] keeps the memory until the copy
//! has ended.

mod cache;
mod checks;
mod driver;
mod finding;
mod graph;
mod info;
mod launch;
// For coincide's own layers, and no stable interface.
#[doc(hidden)]
pub mod layer;
mod metrics;
mod one_by_one;
pub(crate) mod pieces;
mod transfer;
pub(crate) mod view;

use std::any::{Any, type_name};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use cache::ProgramCache;
pub use checks::CheckSet;
pub use driver::{Driver, FoundDevice, Unavailable};
pub use finding::{Finding, FindingKind, Mark};
pub use graph::{Command, Graph, GraphLaunch};
pub use info::{DeviceInfo, DeviceKind};
pub use launch::{Arg, CheckedLaunch, KernelInfo, Parameter, Schedule, Slice};
pub use metrics::{Metric, MetricGroup, MetricKind, MetricStream, MetricValue, Sample};
pub use one_by_one::{download_each, upload_each};
pub use transfer::{Download, HeapMemory, HostMemory, Transfer, Upload};

pub use crate::error::DeviceError;

use crate::program::{CompileOptions, Source};
pub use view::Permission;
use view::View;

/// A device that runs kernels: real, simulated or loaded from a plug-in.
///
/// A queue runs its work in order. Every method that takes a queue enqueues its work, and may
/// return before the work is done. A method fails only for a reason that the caller cannot foresee,
/// such as exhausted memory, a compile error or a lost device.
pub trait Backend: Send + Sync {
    /// The device's properties and limits.
    fn info(&self) -> &DeviceInfo;

    /// Allocates device memory with undefined contents. Dropping the handle must not disturb work
    /// that is already enqueued.
    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError>;

    /// Allocates the kind of host memory that this device copies to and from fastest.
    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError>;

    /// Creates a queue that runs independently of all others.
    fn create_queue(&self) -> Result<Handle, DeviceError>;

    /// Fills `to` from the bytes of `from` that start at `offset`. `from` need not be pinned.
    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError>;

    /// Copies all of `from` into `to`, starting at `offset`. `to` need not be pinned.
    fn download(
        &self,
        queue: &Handle,
        from: &View,
        to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError>;

    /// Does several uploads from one block, each given by its offset and its view. The views have one
    /// length and lie in one allocation, and both sides are evenly spaced in ascending order. So a backend
    /// may do them as one two-dimensional copy.
    fn upload_strided(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        copies: &[(usize, View)],
    ) -> Result<Vec<Upload>, DeviceError> {
        upload_each(self, queue, &from, copies)
    }

    /// Like [`Backend::upload_strided`] in the other direction. Each view fills a piece of one block.
    fn download_strided(
        &self,
        queue: &Handle,
        copies: Vec<(View, Box<dyn HostMemory>)>,
    ) -> Result<Vec<Download>, DeviceError> {
        download_each(self, queue, copies)
    }

    /// Copies between two views that have one length and do not overlap.
    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Result<(), DeviceError>;

    /// Sets every byte of `view`.
    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Result<(), DeviceError>;

    /// Tells the backend that the contents of `view` are undefined from this point in the queue on.
    /// Only a backend that tracks uninitialised memory needs to implement this.
    fn discard(&self, _queue: &Handle, _view: &View) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Returns an event that fires once the work enqueued so far is done. The event records the
    /// device's time at that moment.
    fn record(&self, queue: &Handle) -> Result<Arc<dyn Event>, DeviceError>;

    /// Holds back the queue's later work until `event` has fired. The host does not wait.
    fn wait(&self, queue: &Handle, event: &dyn Event) -> Result<(), DeviceError>;

    /// Compiles a source that is in one of [`DeviceInfo::languages`].
    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError>;

    /// Looks up a kernel of a compiled program.
    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError>;

    /// Loads a second copy of a compiled program, whose variables are its own and have their
    /// initial values. Only a backend whose programs have variables needs to implement this.
    fn reload(&self, module: &Handle) -> Result<Handle, DeviceError> {
        Ok(module.clone())
    }

    /// Looks up a `__device__` or `__constant__` variable, and returns its allocation and its size
    /// in bytes.
    fn variable(&self, _module: &Handle, name: &str) -> Result<(Handle, usize), DeviceError> {
        Err(DeviceError::no_such_variable(name, [""; 0]))
    }

    /// Returns the address at which kernels find `view`. It is called only on a device that sets
    /// [`DeviceInfo::addresses`].
    fn address(&self, view: &View) -> Result<u64, DeviceError> {
        Err(DeviceError::Driver(format!("the backend has no address for `{}`", view.name())))
    }

    /// Runs a kernel over a grid of groups.
    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError>;

    /// Enqueues all of `graph` as one unit, and returns true. If it returns false, it has enqueued
    /// nothing, and the commands then arrive one by one.
    fn launch_graph(&self, _queue: &Handle, _graph: &Graph) -> Result<bool, DeviceError> {
        Ok(false)
    }

    /// Sets the order in which the queue's later launches run their groups and work-items. Only a
    /// simulator can choose that order.
    fn set_schedule(&self, _queue: &Handle, _schedule: Schedule) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Tells the backend that `view` holds a result, so that any uninitialised byte in it should be
    /// reported as a [`Finding`]. The call is guaranteed only for a simulator.
    fn require_defined(&self, _queue: &Handle, _view: &View) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Returns the source location at which a kernel last wrote the start of `view`, followed by
    /// any atomic operation whose order may have decided the value. The list is empty if the
    /// backend does not know.
    fn last_write(&self, _view: &View) -> Vec<Mark> {
        Vec::new()
    }

    /// Returns the faults that the backend has seen in the queue's work since the last call.
    fn take_findings(&self, _queue: &Handle) -> Vec<Finding> {
        Vec::new()
    }

    /// Runs the queue's work now, if the backend puts work off until it is needed. Unlike a wait, this
    /// orders nothing, and returns if a kernel waits for work that is yet to come.
    fn flush(&self, _queue: &Handle) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Tells the backend which stage of a chain, if any, the queue's later work belongs to. A
    /// profiler can use the name as a label.
    fn set_stage(&self, _queue: &Handle, _stage: Option<&str>) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Lists the metric groups that the backend itself can measure, with the most useful first.
    fn metric_groups(&self) -> Vec<MetricGroup> {
        Vec::new()
    }

    /// Starts to measure one of [`Backend::metric_groups`], with a sample about once every
    /// `period`.
    fn open_metrics(
        &self,
        group: &str,
        _period: Duration,
    ) -> Result<Box<dyn MetricStream>, DeviceError> {
        Err(DeviceError::Unsupported(format!("the backend has no metric group `{group}`")))
    }
}

/// A point in a queue that the host or another queue can wait for, like a CUDA event.
pub trait Event: Any + Send + Sync {
    /// Blocks until the work before this point is done and its writes are visible.
    fn wait(&self) -> Result<(), DeviceError>;

    /// Whether [`Event::wait`] would return at once.
    fn has_fired(&self) -> Result<bool, DeviceError>;

    /// The device time since `earlier`. Both must come from [`Backend::record`] and have fired.
    fn since(&self, earlier: &dyn Event) -> Result<Duration, DeviceError>;
}

impl dyn Event {
    /// Downcasts the event to the backend's own type. It fails for another backend's event.
    pub fn get<T: Event>(&self) -> Result<&T, DeviceError> {
        downcast(self)
    }
}

/// The event of a backend whose work is done by the time it is enqueued.
#[derive(Debug)]
pub struct Fired(Instant);

impl Fired {
    /// An event that fires at this moment.
    pub fn now() -> Arc<dyn Event> {
        Arc::new(Self(Instant::now()))
    }
}

impl Event for Fired {
    fn wait(&self) -> Result<(), DeviceError> {
        Ok(())
    }

    fn has_fired(&self) -> Result<bool, DeviceError> {
        Ok(true)
    }

    fn since(&self, earlier: &dyn Event) -> Result<Duration, DeviceError> {
        Ok(self.0.saturating_duration_since(earlier.get::<Self>()?.0))
    }
}

/// A shared, opaque reference to one of a backend's own objects.
#[derive(Debug, Clone)]
pub struct Handle(Arc<dyn Any + Send + Sync>);

impl Handle {
    /// Wraps a backend's object.
    pub fn new(object: impl Any + Send + Sync) -> Self {
        Self(Arc::new(object))
    }

    /// Returns the wrapped object. It fails if the object is not a `T`.
    pub fn get<T: Any>(&self) -> Result<&T, DeviceError> {
        downcast(&*self.0)
    }

    /// Returns a number that identifies this handle and its clones for as long as they live.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

fn downcast<T: Any>(object: &dyn Any) -> Result<&T, DeviceError> {
    let foreign = || format!("expected a `{}`, not another backend's object", type_name::<T>());
    object.downcast_ref().ok_or_else(|| DeviceError::Driver(foreign()))
}

/// A program as a backend has compiled it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Compiled {
    /// The handle that is later passed to [`Backend::kernel`].
    pub module: Handle,
    /// The options that the compiler really received, for reports.
    pub options: String,
    /// Whether it came from a [`ProgramCache`], so that the compiler did not run.
    pub from_cache: bool,
}

impl Compiled {
    /// Pairs a module with the facts about how it was compiled.
    pub fn new(module: Handle, options: impl Into<String>, from_cache: bool) -> Self {
        Self { module, options: options.into(), from_cache }
    }
}
