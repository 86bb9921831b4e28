//! A backend that does nothing until the host waits, and then only what that needs. The contract
//! allows this, and it makes every missing order show.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use coincide::Error;
use coincide::backend::{
    Arg, Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Download, Event, Finding,
    Handle, HostMemory, KernelInfo, Schedule, Transfer, Upload,
};
use coincide::device::{Device, Kernel, Launch, Module, Queue, View};
use coincide::program::{CompileOptions, Program, Source};

use crate::faults::Fault;

type Reply<T> = Result<T, DeviceError>;
type Work = Box<dyn FnOnce(&Queue) -> Result<(), Error> + Send>;

/// It defers to a whole device, since only that takes launches which own their arguments.
pub struct Lazy {
    device: Device,
    fault: Fault,
}

impl Lazy {
    pub fn new(inner: Box<dyn Backend>, fault: Fault) -> Self {
        Self { device: Device::new(inner), fault }
    }
}

fn reported(error: Error) -> DeviceError {
    match error {
        Error::Device(error) => error,
        other => DeviceError::Driver(other.to_string()),
    }
}

/// The inner device's view for one of ours.
fn inner(view: &View) -> Reply<View> {
    let whole: &View = view.allocation().get()?;
    whole.part(view.name(), view.range().start, view.len()).map_err(reported)
}

/// A queue, and what has been put off on it.
struct Backlog {
    queue: Queue,
    waiting: Mutex<VecDeque<Work>>,
}

impl Backlog {
    fn of(queue: &Handle) -> Reply<&Arc<Self>> {
        queue.get()
    }

    fn push(&self, work: impl FnOnce(&Queue) -> Result<(), Error> + Send + 'static) {
        self.waiting.lock().unwrap().push_back(Box::new(work));
    }

    /// Does the oldest work.
    fn step(&self) -> Reply<()> {
        let work = self.waiting.lock().unwrap().pop_front();
        let work = work.ok_or_else(|| DeviceError::Driver("an event has lost its work".into()))?;
        work(&self.queue).map_err(reported)
    }

    fn mark(self: &Arc<Self>) -> Marker {
        let marker = Marker { backlog: self.clone(), reached: Arc::default(), is_early: false };
        let reached = marker.reached.clone();
        self.push(move |queue| {
            let _ = reached.set(queue.record()?);
            Ok(())
        });
        marker
    }
}

#[derive(Clone)]
struct Marker {
    backlog: Arc<Backlog>,
    reached: Arc<OnceLock<Arc<dyn Event>>>,
    /// Whether it tells the host that it has fired as soon as it is enqueued.
    is_early: bool,
}

impl Marker {
    fn reach(&self) -> Reply<&dyn Event> {
        loop {
            match self.reached.get() {
                Some(event) => return Ok(&**event),
                None => self.backlog.step()?,
            }
        }
    }
}

impl Event for Marker {
    fn wait(&self) -> Reply<()> {
        if self.is_early { Ok(()) } else { self.reach()?.wait() }
    }

    fn has_fired(&self) -> Reply<bool> {
        match self.reached.get() {
            _ if self.is_early => Ok(true),
            Some(event) => event.has_fired(),
            // A host that only polls must get there too.
            None => self.backlog.step().map(|()| false),
        }
    }

    fn since(&self, earlier: &dyn Event) -> Reply<Duration> {
        self.reach()?.since(earlier.get::<Self>()?.reach()?)
    }
}

/// Stands in for a download's memory, which the deferred work has until it is done.
struct Arriving(Arc<OnceLock<Box<dyn HostMemory>>>);

impl HostMemory for Arriving {
    fn bytes(&self) -> &[u8] {
        self.0.get().map_or(&[], |memory| memory.bytes())
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        let memory = Arc::get_mut(&mut self.0).and_then(OnceLock::get_mut);
        memory.map_or(&mut [], |memory| memory.bytes_mut())
    }
}

impl Backend for Lazy {
    fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    fn allocate(&self, bytes: usize) -> Reply<Handle> {
        self.device.allocate("deferred", bytes).map(Handle::new).map_err(reported)
    }

    fn allocate_pinned(&self, bytes: usize) -> Reply<Box<dyn HostMemory>> {
        self.device.pinned(bytes).map_err(reported)
    }

    fn create_queue(&self) -> Reply<Handle> {
        let queue = self.device.queue().map_err(reported)?;
        Ok(Handle::new(Arc::new(Backlog { queue, waiting: Mutex::default() })))
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Reply<Upload> {
        let (backlog, source, to) = (Backlog::of(queue)?, from.clone(), inner(to)?);
        backlog.push(move |queue| Ok(queue.upload(source, offset, &to)?.finish().map(drop)?));
        Ok(Transfer::new(Arc::new(backlog.mark()), from))
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Reply<Download> {
        let (backlog, from, arrived) =
            (Backlog::of(queue)?, inner(from)?, Arc::new(OnceLock::new()));
        let arriving = Arriving(arrived.clone());
        backlog.push(move |queue| {
            let _ = arrived.set(queue.download(&from, to, offset)?.finish()?);
            Ok(())
        });
        Ok(Transfer::new(Arc::new(backlog.mark()), Box::new(arriving)))
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Reply<()> {
        let (backlog, from, to) = (Backlog::of(queue)?, inner(from)?, inner(to)?);
        if self.fault == Fault::OvertakingCopy {
            return backlog.queue.copy(&from, &to).map_err(reported);
        }
        backlog.push(move |queue| queue.copy(&from, &to));
        Ok(())
    }

    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Reply<()> {
        let view = inner(view)?;
        Backlog::of(queue)?.push(move |queue| queue.fill(&view, byte));
        Ok(())
    }

    fn record(&self, queue: &Handle) -> Reply<Arc<dyn Event>> {
        let is_early = self.fault == Fault::EarlyEvent;
        Ok(Arc::new(Marker { is_early, ..Backlog::of(queue)?.mark() }))
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> Reply<()> {
        let marker = event.get::<Marker>()?.clone();
        if self.fault != Fault::IgnoredWait {
            Backlog::of(queue)?.push(move |queue| queue.wait(marker.reach()?));
        }
        Ok(())
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Reply<Compiled> {
        let mut program = Program::new(vec![source.clone()]);
        program.options = options.clone();
        let module = self.device.compile(&program).map_err(reported)?;
        let options = module.compile_options().to_owned();
        Ok(Compiled::new(Handle::new(module), options, false))
    }

    fn kernel(&self, module: &Handle, name: &str) -> Reply<(Handle, KernelInfo)> {
        let kernel = module.get::<Module>()?.kernel(name).map_err(reported)?;
        let info = kernel.info().clone();
        Ok((Handle::new(kernel), info))
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Reply<()> {
        let args = launch.args.iter().map(|arg| match arg {
            Arg::Buffer(view) => inner(view).map(Arg::Buffer),
            other => Ok(other.clone()),
        });
        let mut own = Launch::new(launch.groups, launch.group_size, args.collect::<Reply<_>>()?);
        (own.shared_bytes, own.slice) = (launch.shared_bytes, Some(launch.slice));
        (own.dimensions, own.global_offset) = (launch.dimensions, launch.global_offset);
        let kernel = launch.kernel.get::<Kernel>()?.clone();
        Backlog::of(queue)?.push(move |queue| queue.launch(&kernel, own));
        Ok(())
    }

    fn set_schedule(&self, queue: &Handle, schedule: Schedule) -> Reply<()> {
        Backlog::of(queue)?.push(move |queue| queue.set_schedule(schedule));
        Ok(())
    }

    fn take_findings(&self, queue: &Handle) -> Vec<Finding> {
        Backlog::of(queue).map(|backlog| backlog.queue.take_findings()).unwrap_or_default()
    }
}
