//! A plug-in's device behind the [`Backend`] trait.

use std::sync::Arc;
use std::time::Duration;
use std::{mem, ptr};

use coincide_core::backend::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Download, Event, Finding,
    FindingKind, Graph, Handle, HostMemory, KernelInfo, Mark, MetricGroup, MetricStream, Schedule,
    Transfer, Upload, download_each, upload_each,
};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Source};

use super::objects::{Connection, Object, Pinned, call};
use super::reply::Failure;
use super::{encode, metrics};
use crate::abi::{CoincideEvent, CoincideQueue, CoincideView};
use crate::codes;
use crate::record::Strings;
use crate::violation::Violation;

pub struct PluginBackend {
    pub connection: Arc<Connection>,
    pub info: DeviceInfo,
}

/// Calls a function whose last argument, before the reply, is the place for a new object.
macro_rules! create {
    ($backend:expr, $parent:expr, $function:ident($($argument:expr),*)) => {
        $backend.connection.create(stringify!($function), $parent, |object| {
            call!($backend.connection, $function($($argument,)* object))
        })
    };
}

impl PluginBackend {
    /// A queue and a view as the plug-in knows them.
    fn raw(
        &self,
        queue: &Handle,
        view: &View,
        strings: &mut Strings,
    ) -> Result<(*mut CoincideQueue, CoincideView), DeviceError> {
        Ok((self.connection.raw(queue)?, encode::view(&self.connection, view, strings)?))
    }
}

fn require_room(host: &[u8], offset: usize, view: &View) -> Result<(), DeviceError> {
    let room = host.get(offset..).filter(|rest| rest.len() >= view.len());
    let too_small = || DeviceError::Driver(format!("`{}` exceeds the host memory", view.name()));
    room.map(drop).ok_or_else(too_small)
}

fn transfer<Memory, Answers>(
    started: Result<(Object<CoincideEvent>, Answers), Failure>,
    memory: Memory,
) -> Result<Transfer<Memory>, DeviceError> {
    match started {
        Ok((event, _)) => Ok(Transfer::new(Arc::new(event), memory)),
        Err(failure) => {
            if failure.claims_success() {
                // The copy may be running, and nothing will say when it is over.
                mem::forget(memory);
            }
            Err(failure.into())
        }
    }
}

#[deny(clippy::missing_trait_methods)]
impl Backend for PluginBackend {
    // The plug-in interface has neither graphs nor strided copies.
    fn launch_graph(&self, _: &Handle, _: &Graph) -> Result<bool, DeviceError> {
        Ok(false)
    }

    fn upload_strided(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        copies: &[(usize, View)],
    ) -> Result<Vec<Upload>, DeviceError> {
        upload_each(self, queue, &from, copies)
    }

    fn download_strided(
        &self,
        queue: &Handle,
        copies: Vec<(View, Box<dyn HostMemory>)>,
    ) -> Result<Vec<Download>, DeviceError> {
        download_each(self, queue, copies)
    }

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError> {
        // SAFETY: the device is open.
        let created = unsafe { create!(self, None, allocate(bytes)) };
        Ok(Handle::new(created.map_err(|failure| failure.into_error("", bytes))?.0))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        if isize::try_from(bytes).is_err() {
            return Err(DeviceError::OutOfMemory(bytes));
        }
        let mut start = ptr::null_mut();
        // SAFETY: the device is open, and the plug-in is trusted to give as many bytes as it says.
        let pinned = unsafe {
            let created = self.connection.create("allocate_pinned", None, |owner| {
                call!(self.connection, allocate_pinned(bytes.max(1), owner, &raw mut start))
            });
            created.and_then(|(owner, _)| Pinned::new(owner, start.cast(), bytes))
        };
        Ok(Box::new(pinned.map_err(|failure| failure.into_error("", bytes))?))
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        // SAFETY: the device is open.
        Ok(Handle::new(unsafe { create!(self, None, create_queue()) }?.0))
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        require_room(from.bytes(), offset, to)?;
        let mut strings = Strings::default();
        let ((raw, to), host) = (self.raw(queue, to, &mut strings)?, from.bytes().as_ptr().cast());
        // SAFETY: the bytes are there, and the transfer keeps them until the event has fired.
        transfer(unsafe { create!(self, Some(queue), upload(raw, host, offset, &to)) }, from)
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        mut to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        require_room(to.bytes(), offset, from)?;
        let mut strings = Strings::default();
        let (raw, from) = self.raw(queue, from, &mut strings)?;
        let host = to.bytes_mut().as_mut_ptr().cast();
        // SAFETY: the bytes are there, and the transfer keeps them out of reach until the event
        // has fired.
        transfer(unsafe { create!(self, Some(queue), download(raw, &from, host, offset)) }, to)
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Result<(), DeviceError> {
        let mut strings = Strings::default();
        let (queue, from) = self.raw(queue, from, &mut strings)?;
        let to = encode::view(&self.connection, to, &mut strings)?;
        // SAFETY: the objects are this device's, and alive.
        unsafe { call!(self.connection, copy(queue, &from, &to)) }?;
        Ok(())
    }

    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Result<(), DeviceError> {
        let mut strings = Strings::default();
        let (queue, view) = self.raw(queue, view, &mut strings)?;
        // SAFETY: the objects are this device's, and alive.
        unsafe { call!(self.connection, fill(queue, &view, byte)) }?;
        Ok(())
    }

    fn discard(&self, queue: &Handle, view: &View) -> Result<(), DeviceError> {
        let mut strings = Strings::default();
        let (queue, view) = self.raw(queue, view, &mut strings)?;
        // SAFETY: the objects are this device's, and alive.
        unsafe { call!(self.connection, discard(queue, &view)) }?;
        Ok(())
    }

    fn record(&self, queue: &Handle) -> Result<Arc<dyn Event>, DeviceError> {
        let raw = self.connection.raw(queue)?;
        // SAFETY: the queue is this device's, and alive.
        Ok(Arc::new(unsafe { create!(self, Some(queue), record(raw)) }?.0))
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> Result<(), DeviceError> {
        let (queue, event) = (self.connection.raw(queue)?, self.connection.raw_event(event)?);
        // SAFETY: the objects are this device's, and alive.
        unsafe { call!(self.connection, queue_wait(queue, event)) }?;
        Ok(())
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        // SAFETY: the source outlives the call.
        let compile = |source: &_| unsafe { create!(self, None, compile(source)) };
        let (module, answers) = encode::with_source(source, options, compile)??;
        let (options, from_cache) = answers.module;
        Ok(Compiled::new(Handle::new(module), options, from_cache))
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        let (raw, mut strings) = (self.connection.raw(module)?, Strings::default());
        // SAFETY: the module is this device's, and it and the name are alive.
        let created = unsafe { create!(self, Some(module), kernel(raw, strings.add(name))) };
        let (kernel, answers) = created.map_err(|failure| failure.into_error(name, 0))?;
        let undescribed = || Failure::malformed("kernel", Violation::KernelNotDescribed);
        Ok((Handle::new(kernel), answers.kernel.ok_or_else(undescribed)?))
    }

    fn reload(&self, module: &Handle) -> Result<Handle, DeviceError> {
        let raw = self.connection.raw(module)?;
        if self.connection.table.0.reload.is_none() {
            return Ok(module.clone());
        }
        // SAFETY: the module is this device's, and alive.
        Ok(Handle::new(unsafe { create!(self, Some(module), reload(raw)) }?.0))
    }

    fn variable(&self, module: &Handle, name: &str) -> Result<(Handle, usize), DeviceError> {
        let (raw, mut strings, mut bytes) = (self.connection.raw(module)?, Strings::default(), 0);
        if self.connection.table.0.variable.is_none() {
            return Err(DeviceError::no_such_variable(name, [""; 0]));
        }
        // SAFETY: the module is this device's, and it and the name are alive.
        let created = self.connection.create("variable", Some(module), |buffer| unsafe {
            call!(self.connection, variable(raw, strings.add(name), buffer, &raw mut bytes))
        });
        let (buffer, _) = created.map_err(|failure| failure.into_error(name, 0))?;
        if bytes > self.info.max_allocation {
            let problem = Violation::VariableTooLarge { name: name.into(), bytes };
            return Err(Failure::malformed("variable", problem).into());
        }
        Ok((Handle::new(buffer), bytes))
    }

    fn address(&self, view: &View) -> Result<u64, DeviceError> {
        let (mut strings, mut address) = (Strings::default(), 0);
        let view = encode::view(&self.connection, view, &mut strings)?;
        if self.connection.table.0.address.is_none() {
            return Err(DeviceError::Unsupported("the device does not reveal addresses".into()));
        }
        // SAFETY: the buffer is this device's, and alive.
        unsafe { call!(self.connection, address(&view, &raw mut address)) }?;
        Ok(address)
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let queue = self.connection.raw(queue)?;
        // SAFETY: the objects are this device's, and alive. What a kernel does with its arguments
        // is trusted, like any native code.
        let enqueue = |launch: &_| unsafe { call!(self.connection, launch(queue, launch)) };
        encode::with_launch(&self.connection, launch, enqueue)??;
        Ok(())
    }

    fn set_schedule(&self, queue: &Handle, schedule: Schedule) -> Result<(), DeviceError> {
        let unknown = || DeviceError::Unsupported(format!("no plug-in runs in {schedule}"));
        let (kind, seed) = codes::of_schedule(schedule).ok_or_else(unknown)?;
        let queue = self.connection.raw(queue)?;
        // SAFETY: the queue is this device's, and alive.
        unsafe { call!(self.connection, set_schedule(queue, kind as u32, seed)) }?;
        Ok(())
    }

    fn require_defined(&self, queue: &Handle, view: &View) -> Result<(), DeviceError> {
        let mut strings = Strings::default();
        let (queue, view) = self.raw(queue, view, &mut strings)?;
        // SAFETY: the objects are this device's, and alive.
        unsafe { call!(self.connection, require_defined(queue, &view)) }?;
        Ok(())
    }

    fn last_write(&self, view: &View) -> Vec<Mark> {
        let mut strings = Strings::default();
        let view = encode::view(&self.connection, view, &mut strings).ok();
        // SAFETY: the buffer is this device's, and alive.
        let answers =
            view.and_then(|view| unsafe { call!(self.connection, last_write(&view)) }.ok());
        // The marks only adorn a failure that is reported in any case.
        answers.map(|answers| answers.marks).unwrap_or_default()
    }

    fn take_findings(&self, queue: &Handle) -> Vec<Finding> {
        let answers = self.connection.raw(queue).and_then(|queue| {
            // SAFETY: the queue is this device's, and alive.
            Ok(unsafe { call!(self.connection, take_findings(queue)) }?)
        });
        // Findings that are lost must not pass for none.
        answers.map(|answers| answers.findings).unwrap_or_else(|error| {
            vec![Finding::new(FindingKind::Mismatch, format!("cannot take the findings: {error}"))]
        })
    }

    /// The interface has no such call, so a plug-in must not put work off.
    fn flush(&self, _: &Handle) -> Result<(), DeviceError> {
        Ok(())
    }

    fn set_stage(&self, queue: &Handle, stage: Option<&str>) -> Result<(), DeviceError> {
        let (queue, mut strings) = (self.connection.raw(queue)?, Strings::default());
        let stage = stage.map_or(ptr::null(), |stage| strings.add(stage));
        // SAFETY: the queue is this device's, and it and the name are alive.
        unsafe { call!(self.connection, set_stage(queue, stage)) }?;
        Ok(())
    }

    fn metric_groups(&self) -> Vec<MetricGroup> {
        // Whoever asks for a group by its name is told what is wrong.
        metrics::groups(&self.connection).unwrap_or_default()
    }

    fn open_metrics(
        &self,
        group: &str,
        period: Duration,
    ) -> Result<Box<dyn MetricStream>, DeviceError> {
        Ok(Box::new(metrics::Stream::open(&self.connection, group, period)?))
    }
}
