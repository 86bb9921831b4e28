//! The simulator behind the [`Backend`] trait. Work is done by the time it is enqueued.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use coincide_compilers::templates;
use coincide_core::backend::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Download, Event, Finding, Handle,
    HeapMemory, HostMemory, KernelInfo, Mark, MetricGroup, MetricStream, Schedule, Transfer,
    Upload,
};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Source};

use crate::Profile;
use crate::checks::Checks;
use crate::checks::Queue;
use crate::compile::{NO_DOUBLES, compile};
use crate::counters::{self, Streams};
use crate::machine::{Cause, Direction, Machine};
use crate::module::{Code, Module};
use crate::program::Program;
use crate::storage::{State, Storage, span_of};

/// A simulated GPU.
pub struct Simulator {
    profile: Profile,
    info: DeviceInfo,
    storage: Storage,
    streams: Streams,
}

/// A module, and the program of one of its kernels.
struct Kernel(Arc<Module>, Arc<Program>);

impl Simulator {
    /// One that is the hardware of `profile`, which must have passed [`Profile::check`].
    pub fn new(profile: Profile) -> Self {
        let (storage, streams) = (Storage::new(profile.global_memory), Streams::default());
        Self { info: profile.describe(), storage, streams, profile }
    }

    /// Does the part of a copy or a fill that `action` does with the bytes of `view`.
    fn transfer<T>(
        &self,
        queue: &mut Queue,
        (view, direction): (&View, Direction),
        action: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T, DeviceError> {
        let (span, mut state) = (span_of(view)?, self.storage.lock());
        state.history.transfer(queue, span, direction);
        Ok(action(&mut state.memory.bytes(span.allocation)[span.range()]))
    }

    fn load(&self, code: Arc<Code>) -> Result<Handle, DeviceError> {
        Ok(Handle::new(Arc::new(Module::new(&self.storage, code)?)))
    }
}

impl Backend for Simulator {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError> {
        self.storage.allocate(bytes, true).map(Handle::new)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        Ok(Box::new(HeapMemory::zeroed(bytes)?))
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        Ok(Queue::create())
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        let (mut queue, contents) = (Queue::advanced(queue)?, &from.bytes()[offset..][..to.len()]);
        self.transfer(&mut queue, (to, Direction::Write), |bytes| bytes.copy_from_slice(contents))?;
        Ok(Transfer::new(queue.record(), from))
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        mut to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        let (mut queue, room) =
            (Queue::advanced(queue)?, &mut to.bytes_mut()[offset..][..from.len()]);
        self.transfer(&mut queue, (from, Direction::Read), |bytes| room.copy_from_slice(bytes))?;
        Ok(Transfer::new(queue.record(), to))
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Result<(), DeviceError> {
        let mut queue = Queue::advanced(queue)?;
        let contents =
            self.transfer(&mut queue, (from, Direction::Read), |bytes| bytes.to_vec())?;
        self.transfer(&mut queue, (to, Direction::Write), |bytes| {
            bytes.copy_from_slice(&contents)
        })?;
        self.storage.lock().history.carry_over(span_of(from)?, span_of(to)?);
        Ok(())
    }

    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Result<(), DeviceError> {
        let mut queue = Queue::advanced(queue)?;
        self.transfer(&mut queue, (view, Direction::Write), |bytes| bytes.fill(byte))
    }

    fn discard(&self, _: &Handle, view: &View) -> Result<(), DeviceError> {
        let span = span_of(view)?;
        self.storage.lock().history.overwrite(
            (span.allocation, span.allocation_bytes),
            span.range(),
            false,
        );
        Ok(())
    }

    fn record(&self, queue: &Handle) -> Result<Arc<dyn Event>, DeviceError> {
        Ok(Queue::of(queue)?.record())
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> Result<(), DeviceError> {
        Queue::of(queue)?.wait(event)
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        let (build, outline) = compile(source, options, &self.profile)?;
        let module = self.load(Code::new(outline).into())?;
        Ok(Compiled::new(module, build.flags, build.from_cache))
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        let module = module.get::<Arc<Module>>()?;
        let outline = &module.code.outline;
        let symbol = templates::symbol(&outline.text, name).unwrap_or(name);
        let missing = || DeviceError::no_such_kernel(name, outline.kernels().map(|(_, name)| name));
        let (index, _) =
            outline.kernels().find(|(_, known)| *known == symbol).ok_or_else(missing)?;
        let program = module.code.program(index)?;
        let mut info = program.kernel.info.clone();
        info.max_group_size = info.max_group_size.min(self.profile.max_group_size);
        Ok((Handle::new(Kernel(module.clone(), program)), info))
    }

    fn reload(&self, module: &Handle) -> Result<Handle, DeviceError> {
        let module = module.get::<Arc<Module>>()?;
        self.load(module.code.clone())
    }

    fn variable(&self, module: &Handle, name: &str) -> Result<(Handle, usize), DeviceError> {
        let module = module.get::<Arc<Module>>()?;
        let variables = &module.code.outline.variables;
        let names = || variables.iter().map(|variable| &variable.name);
        let index = names().position(|known| known == name);
        let index = index.ok_or_else(|| DeviceError::no_such_variable(name, names()))?;
        Ok((module.variables[index].clone(), variables[index].bytes))
    }

    fn address(&self, view: &View) -> Result<u64, DeviceError> {
        self.storage.lock().address(view)
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let Kernel(module, program) = launch.kernel.get()?;
        let (mut queue, mut state) = (Queue::advanced(queue)?, self.storage.lock());
        let hardware = (&self.profile, queue.schedule);
        let (grid, parameters) = module.prepare(&mut state, hardware, program, launch)?;
        let State { memory, history, .. } = &mut *state;
        let checks = Checks::new(&grid, history, &mut queue);
        let mut machine =
            Machine::new(&grid, memory, parameters, (checks, self.streams.counters()));
        let start = Instant::now();
        let ended = machine.run();
        // As with a real driver, output that nobody reads is lost.
        let _ = io::stdout().write_all(&machine.printed);

        let (checks, counters) = machine.observer;
        if let Some(counters) = counters {
            self.streams.publish(start, counters);
        }
        let error = ended.as_ref().err().map(|halt| match &halt.cause {
            Cause::Trapped(problem) => {
                DeviceError::KernelAborted(checks.report.message(halt.site, halt.threads, problem))
            }
            Cause::Aborted(problem) => {
                DeviceError::Driver(checks.report.message(halt.site, halt.threads, problem))
            }
            Cause::NoDoubles => DeviceError::Unsupported(NO_DOUBLES.into()),
            _ => DeviceError::Driver(format!("`{}` cannot finish", launch.name)),
        });
        let limit = checks.finish(ended.err().as_deref()).err();
        let limit = limit.map(|limit| DeviceError::Driver(limit.to_string()));
        error.or(limit).map_or(Ok(()), Err)
    }

    fn set_schedule(&self, queue: &Handle, schedule: Schedule) -> Result<(), DeviceError> {
        Queue::of(queue)?.schedule = schedule;
        Ok(())
    }

    fn require_defined(&self, queue: &Handle, view: &View) -> Result<(), DeviceError> {
        let mut queue = Queue::of(queue)?;
        queue.add(self.storage.lock().history.undefined_results(span_of(view)?));
        Ok(())
    }

    fn last_write(&self, view: &View) -> Vec<Mark> {
        span_of(view).map(|span| self.storage.lock().history.last_write(span)).unwrap_or_default()
    }

    fn take_findings(&self, queue: &Handle) -> Vec<Finding> {
        Queue::of(queue).map(|mut queue| std::mem::take(&mut queue.findings)).unwrap_or_default()
    }

    fn metric_groups(&self) -> Vec<MetricGroup> {
        vec![counters::group()]
    }

    fn open_metrics(&self, group: &str, _: Duration) -> Result<Box<dyn MetricStream>, DeviceError> {
        let unknown = || format!("the simulator has no metric group `{group}`");
        let stream = (group == counters::GROUP).then(|| self.streams.open());
        stream.ok_or_else(|| DeviceError::Unsupported(unknown()))
    }
}
