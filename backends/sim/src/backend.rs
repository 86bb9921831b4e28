//! The simulator behind the [`Backend`] trait. Work that is enqueued runs only when something needs it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use coincide_checks::{QueueState, counters};
use coincide_compilers::templates;
use coincide_core::backend::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Download, Event, Finding, Handle,
    HostMemory, KernelInfo, Mark, MetricGroup, MetricStream, Schedule, Transfer, Upload,
};
use coincide_core::coverage::Coverage;
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Source};
use coincide_engine::memory::Kind;
use coincide_ptx::debug::SourceVariable;

use crate::Profile;
use crate::code::{Code, say_unchecked};
use crate::compile::compile;
use crate::destination::Destination;
use crate::device::{Device, Goal};
use crate::handles::{Buffer, HostBuffer, Queue, span_of};
use crate::kernel;
use crate::module::{Module, kernel_info};
use crate::tasks::Task;

/// A simulated GPU. Its clones are the same device.
#[derive(Clone)]
pub struct Simulator {
    profile: Profile,
    info: DeviceInfo,
    device: Arc<Device>,
    /// If coverage is counted, all that it has compiled.
    codes: Arc<Mutex<Vec<Arc<Code>>>>,
}

/// A module, and one of its kernels.
struct Kernel(Arc<Module>, Arc<kernel::Kernel>);

impl Simulator {
    /// One that is the hardware of `profile`, which must have passed [`Profile::check`].
    pub fn new(profile: Profile) -> Self {
        Self {
            info: profile.describe(),
            device: Device::new(&profile).into(),
            profile,
            codes: Arc::default(),
        }
    }

    /// What the source says about the parameters of one of a simulator's kernels, and about the variables
    /// that it uses. Only an unoptimised build has any of that.
    pub fn declarations(
        kernel: &Handle,
    ) -> Option<(Vec<Option<SourceVariable>>, Vec<SourceVariable>)> {
        let program = kernel.get::<Kernel>().ok()?.1.program();
        let variables = program.variables.iter().map(|(_, variable)| variable.clone());
        Some((program.functions[0].source_parameters.clone(), variables.collect()))
    }

    /// If its profile counts that, the coverage of all that it has compiled.
    pub fn coverage(&self) -> Option<Coverage> {
        self.device.advance(Goal::Finish(None));
        let codes = self.codes.lock().unwrap_or_else(PoisonError::into_inner);
        self.device.state().coverage(codes.iter().map(|code| &**code))
    }

    fn load(&self, code: Arc<Code>) -> Result<Handle, DeviceError> {
        Ok(Handle::new(Arc::new(Module::new(&self.device, code)?)))
    }
}

fn enqueue(queue: &Handle, task: Task) -> Result<(), DeviceError> {
    queue.get::<Queue>().map(|queue| queue.enqueue(task))
}

impl Backend for Simulator {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError> {
        Buffer::allocate(&self.device, bytes, Kind::Device, 0).map(Handle::new)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        HostBuffer::allocate(&self.device, bytes)
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        Ok(Handle::new(Queue::create(&self.device)))
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        enqueue(queue, Task::Upload(from.clone(), offset, span_of(to)?))?;
        Ok(Transfer::new(self.record(queue)?, from))
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        let (queue, span) = (queue.get::<Queue>()?, span_of(from)?);
        Ok(Destination::lend(to, offset..offset + from.len(), |destination| {
            queue.enqueue(Task::Download(span, destination));
            queue.record()
        }))
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Result<(), DeviceError> {
        enqueue(queue, Task::Copy(span_of(from)?, span_of(to)?))
    }

    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Result<(), DeviceError> {
        enqueue(queue, Task::Fill(span_of(view)?, byte))
    }

    fn discard(&self, queue: &Handle, view: &View) -> Result<(), DeviceError> {
        enqueue(queue, Task::Discard(span_of(view)?))
    }

    fn record(&self, queue: &Handle) -> Result<Arc<dyn Event>, DeviceError> {
        queue.get().map(Queue::record)
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> Result<(), DeviceError> {
        queue.get::<Queue>()?.wait(event)
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        let (build, code) = compile(source, options, &self.profile)?;
        let code = Arc::new(code);
        if self.profile.counts_coverage {
            self.codes.lock().unwrap_or_else(PoisonError::into_inner).push(code.clone());
        }
        let module = self.load(code)?;
        Ok(Compiled::new(module, build.flags, build.from_cache))
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        let module = module.get::<Arc<Module>>()?;
        let outline = &module.code.outline;
        let symbol = outline.texts().find_map(|text| templates::symbol(text, name)).unwrap_or(name);
        let missing = || DeviceError::no_such_kernel(name, outline.kernels().map(|(_, name)| name));
        let (index, _) =
            outline.kernels().find(|(_, known)| *known == symbol).ok_or_else(missing)?;
        let kernel = module.code.kernel(index)?;
        module.code.unchecked().into_iter().for_each(say_unchecked);
        let info = kernel_info(&kernel, &self.profile);
        Ok((Handle::new(Kernel(module.clone(), kernel)), info))
    }

    fn reload(&self, module: &Handle) -> Result<Handle, DeviceError> {
        self.load(module.get::<Arc<Module>>()?.code.clone())
    }

    fn variable(&self, module: &Handle, name: &str) -> Result<(Handle, usize), DeviceError> {
        let module = module.get::<Arc<Module>>()?;
        let all = module.code.outline.variables.iter().zip(&module.variables);
        let used = all.filter(|(variable, _)| !variable.is_replaced);
        let missing = || {
            DeviceError::no_such_variable(name, used.clone().map(|(variable, _)| &variable.name))
        };
        let (variable, buffer) =
            used.clone().find(|(variable, _)| variable.name == name).ok_or_else(missing)?;
        Ok((buffer.clone(), variable.bytes))
    }

    fn address(&self, view: &View) -> Result<u64, DeviceError> {
        self.device.state().memory.address(&span_of(view)?)
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let (Kernel(module, kernel), schedule) =
            (launch.kernel.get()?, *queue.get::<Queue>()?.schedule());
        enqueue(queue, module.prepare((&self.profile, schedule), kernel, launch)?)?;
        // Whoever counts would otherwise miss the launches that nothing has waited for yet.
        if self.device.streams.are_open() { self.flush(queue) } else { Ok(()) }
    }

    fn set_schedule(&self, queue: &Handle, schedule: Schedule) -> Result<(), DeviceError> {
        *queue.get::<Queue>()?.schedule() = schedule;
        Ok(())
    }

    fn require_defined(&self, queue: &Handle, view: &View) -> Result<(), DeviceError> {
        enqueue(queue, Task::RequireDefined(span_of(view)?, view.padding().into()))
    }

    fn flush(&self, queue: &Handle) -> Result<(), DeviceError> {
        queue.get().map(Queue::flush)
    }

    fn last_write(&self, view: &View) -> Vec<Mark> {
        self.device.advance(Goal::Finish(None));
        span_of(view).map(|span| self.device.state().history.last_write(&span)).unwrap_or_default()
    }

    fn take_findings(&self, queue: &Handle) -> Vec<Finding> {
        // Another queue's work may race with this one's, which shows only once both have run.
        self.device.advance(Goal::Finish(None));
        let of_queue = |queue: &Queue| {
            self.device.state().queues.get_mut(&queue.id).map(QueueState::take_findings)
        };
        queue.get().ok().and_then(of_queue).unwrap_or_default()
    }

    fn metric_groups(&self) -> Vec<MetricGroup> {
        vec![counters::group()]
    }

    fn open_metrics(&self, group: &str, _: Duration) -> Result<Box<dyn MetricStream>, DeviceError> {
        let unknown = || format!("the simulator has no metric group `{group}`");
        let stream = (group == counters::GROUP).then(|| self.device.streams.open());
        stream.ok_or_else(|| DeviceError::Unsupported(unknown()))
    }
}
