//! What a vendor implements: a GPU runtime reduced to a dozen calls.
//!
//! A backend executes and never judges. [`Device`](crate::device::Device) validates arguments
//! before each call, so a backend never sees an empty copy or grid, a range out of bounds, a
//! misaligned kernel argument or another device's buffer, and a mistake reads the same everywhere.
//!
//! Objects cross the trait as [`Handle`]s, which release their object when the last clone drops.
//! Host memory crosses it by ownership: a [`Transfer`] keeps the memory until its copy has ended.

mod cache;
mod driver;
mod finding;
mod info;
mod launch;
// For coincide's own layers, and no stable interface.
#[doc(hidden)]
pub mod layer;
mod metrics;
mod transfer;

use std::any::{Any, type_name};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use cache::ProgramCache;
pub use driver::{Driver, FoundDevice, Unavailable};
pub use finding::{Finding, FindingKind, Mark};
pub use info::{DeviceInfo, DeviceKind};
pub use launch::{Arg, CheckedLaunch, KernelInfo, Parameter, Schedule, Slice};
pub use metrics::{Metric, MetricGroup, MetricKind, MetricStream, MetricValue, Sample};
pub use transfer::{Download, HeapMemory, HostMemory, Transfer, Upload};

use crate::device::View;
use crate::program::{CompileOptions, Source};

/// A device that runs kernels: real, simulated or loaded from a plug-in.
///
/// Queues are in order. Every method that takes a queue enqueues its work and may return before
/// the work is done. Methods fail only with what the caller cannot foresee, such as exhausted
/// memory, a compile error or a lost device.
pub trait Backend: Send + Sync {
    /// The device's properties and limits.
    fn info(&self) -> &DeviceInfo;

    /// Allocates device memory with undefined contents. Dropping the handle must not disturb work
    /// that is already enqueued.
    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError>;

    /// Allocates the host memory that this device copies to and from fastest.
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

    /// Copies between two views that have one length and do not overlap.
    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Result<(), DeviceError>;

    /// Sets every byte of `view`.
    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Result<(), DeviceError>;

    /// Learns that the contents of `view` are undefined from this point of the queue on. Only a
    /// backend that tracks uninitialised memory has anything to do.
    fn discard(&self, _queue: &Handle, _view: &View) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Returns an event that fires, with the device's time, once the queue's work so far is done.
    fn record(&self, queue: &Handle) -> Result<Arc<dyn Event>, DeviceError>;

    /// Holds back the queue's later work until `event` has fired. The host does not wait.
    fn wait(&self, queue: &Handle, event: &dyn Event) -> Result<(), DeviceError>;

    /// Compiles a source that is in one of [`DeviceInfo::languages`].
    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError>;

    /// Looks up a kernel of a compiled program.
    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError>;

    /// Loads a compiled program once more, with variables of its own that have their initial
    /// values. Only a backend whose programs have variables has anything to do.
    fn reload(&self, module: &Handle) -> Result<Handle, DeviceError> {
        Ok(module.clone())
    }

    /// Looks up a `__device__` or `__constant__` variable: an allocation, and its size in bytes.
    fn variable(&self, _module: &Handle, name: &str) -> Result<(Handle, usize), DeviceError> {
        Err(DeviceError::no_such_variable(name, [""; 0]))
    }

    /// The address at which kernels find `view`. Only a device with [`DeviceInfo::addresses`] is
    /// asked.
    fn address(&self, view: &View) -> Result<u64, DeviceError> {
        Err(DeviceError::Driver(format!("the backend has no address for `{}`", view.name())))
    }

    /// Runs a kernel over a grid of groups.
    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError>;

    /// Sets the order of the queue's later launches. Only a simulator has the choice.
    fn set_schedule(&self, _queue: &Handle, _schedule: Schedule) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Learns that `view` is a result, so that any uninitialised byte in it is a finding. Only a
    /// simulator can count on being told.
    fn require_defined(&self, _queue: &Handle, _view: &View) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Where a kernel last wrote the start of `view`, and then any atomic whose order may have
    /// decided what it wrote. Empty if the backend does not know.
    fn last_write(&self, _view: &View) -> Vec<Mark> {
        Vec::new()
    }

    /// Hands over the faults that the backend has seen in the queue's work since the last call.
    fn take_findings(&self, _queue: &Handle) -> Vec<Finding> {
        Vec::new()
    }

    /// Learns which stage of a chain the queue's later work belongs to, if any, for a profiler.
    fn set_stage(&self, _queue: &Handle, _stage: Option<&str>) -> Result<(), DeviceError> {
        Ok(())
    }

    /// What the backend itself can measure, the most useful first.
    fn metric_groups(&self) -> Vec<MetricGroup> {
        Vec::new()
    }

    /// Starts to measure one of [`Backend::metric_groups`], about once a `period`.
    fn open_metrics(
        &self,
        group: &str,
        _period: Duration,
    ) -> Result<Box<dyn MetricStream>, DeviceError> {
        Err(DeviceError::Unsupported(format!("the backend has no metric group `{group}`")))
    }
}

/// A point in a queue.
pub trait Event: Any + Send + Sync {
    /// Blocks until the work before this point is done and its writes are visible.
    fn wait(&self) -> Result<(), DeviceError>;

    /// Whether [`Event::wait`] would return at once.
    fn has_fired(&self) -> Result<bool, DeviceError>;

    /// The device time since `earlier`. Both must come from [`Backend::record`] and have fired.
    fn since(&self, earlier: &dyn Event) -> Result<Duration, DeviceError>;
}

impl dyn Event {
    /// The backend's own type behind this event.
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

    /// The object that was wrapped.
    pub fn get<T: Any>(&self) -> Result<&T, DeviceError> {
        downcast(&*self.0)
    }

    /// A number that only this handle and its clones have, while they live.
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
    /// What [`Backend::kernel`] is given.
    pub module: Handle,
    /// The options that the compiler really received, for reports.
    pub options: String,
    /// Whether it came from a [`ProgramCache`], so that the compiler did not run.
    pub from_cache: bool,
}

impl Compiled {
    /// Describes a module.
    pub fn new(module: Handle, options: impl Into<String>, from_cache: bool) -> Self {
        Self { module, options: options.into(), from_cache }
    }
}

/// What a backend reports: failures that its caller could not foresee.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// An allocation of this many bytes failed.
    #[error("out of memory for {0} more bytes")]
    OutOfMemory(usize),
    /// The compiler refused the program, with this log.
    #[error("the program does not compile:\n{0}")]
    Compile(String),
    /// The program has no such kernel.
    #[error("the program has no kernel `{name}`; it has {}", listed(candidates))]
    NoSuchKernel {
        /// The name that was asked for.
        name: String,
        /// The kernels that there are.
        candidates: Vec<String>,
    },
    /// The program has no such variable.
    #[error("the program has no variable `{name}`; it has {}", listed(candidates))]
    NoSuchVariable {
        /// The name that was asked for.
        name: String,
        /// The variables that there are.
        candidates: Vec<String>,
    },
    /// The kernel needs something that the device lacks.
    #[error("{0}")]
    Unsupported(String),
    /// A kernel ended its own launch with a failed assertion or a trap. The text says where.
    /// A backend that cannot tell this from other failures reports [`DeviceError::Driver`].
    #[error("{0}")]
    KernelAborted(String),
    /// Any other failure of the driver or the device.
    #[error("{0}")]
    Driver(String),
}

impl DeviceError {
    /// The error for a failed lookup of `name` among a program's kernels.
    pub fn no_such_kernel(name: &str, kernels: impl IntoIterator<Item = impl ToString>) -> Self {
        let candidates = kernels.into_iter().map(|name| name.to_string()).collect();
        Self::NoSuchKernel { name: name.to_owned(), candidates }
    }

    /// The error for a failed lookup of `name` among a program's variables.
    pub fn no_such_variable(name: &str, known: impl IntoIterator<Item = impl ToString>) -> Self {
        let candidates = known.into_iter().map(|name| name.to_string()).collect();
        Self::NoSuchVariable { name: name.to_owned(), candidates }
    }
}

fn listed(names: &[String]) -> String {
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
