//! Implements the `Backend` trait with OpenCL 1.2.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use coincide_core::backend::{
    Arg, Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Download, Event, Handle,
    HostMemory, KernelInfo, Transfer, Upload, download_each,
};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Source};
use ocl::core::{
    self, ArgVal, CommandExecutionStatus, CommandQueue, CommandQueueProperties, Context, Mem,
    ProfilingInfo,
};

use crate::devices::{self, ListedDevice};
use crate::memory::{Buffer, Pinned};
use crate::options::flags;
use crate::program::{Kernel, Program};
use crate::{During, loader, lock, pocl};

/// NVIDIA's driver fails in a fill that ends 2 GiB or more into its buffer, so further ones go
/// through sub-buffers.
const FILL_REACH: usize = 1 << 30;
const NO_WAITS: Option<()> = None;
const NO_EVENT: Option<()> = None;

pub struct OpenCl {
    device: &'static ListedDevice,
    /// Maps pinned memory, without waiting behind anyone's work.
    mapping_queue: CommandQueue,
    context: Context,
    /// Held from a launch's first argument to its enqueueing: arguments are state of the kernel.
    launching: Mutex<()>,
}

impl OpenCl {
    pub fn open(device: &'static ListedDevice) -> Result<Self, DeviceError> {
        let context =
            devices::create_context(device.platform, device.id).during("create a context")?;
        let mapping_queue =
            core::create_command_queue(&context, device.id, None).during("create a queue")?;
        Ok(Self { device, mapping_queue, context, launching: Mutex::default() })
    }
}

struct Queue(CommandQueue);

impl Queue {
    fn of(handle: &Handle) -> Result<&CommandQueue, DeviceError> {
        Ok(&handle.get::<Self>()?.0)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // A CPU driver's threads must not still be at work when the process exits.
        let _ = core::finish(&self.0);
    }
}

struct ClEvent(core::Event);

impl ClEvent {
    /// Enqueues a command and submits it, so that its event fires without anyone waiting for it.
    fn of_command(
        queue: &CommandQueue,
        action: &str,
        enqueue: impl FnOnce(&mut core::Event) -> core::Result<()>,
    ) -> Result<Arc<dyn Event>, DeviceError> {
        let mut event = core::Event::null();
        enqueue(&mut event).during(action)?;
        // The command may be using host memory, so its event must reach the caller, and waiting
        // for it will report whatever went wrong here.
        let _ = core::flush(queue);
        Ok(Arc::new(Self(event)))
    }

    fn nanoseconds(&self) -> Result<u64, DeviceError> {
        let end = core::get_event_profiling_info(&self.0, ProfilingInfo::End);
        end.and_then(core::ProfilingInfoResult::time).during("read an event's time")
    }
}

impl Event for ClEvent {
    fn wait(&self) -> Result<(), DeviceError> {
        core::wait_for_event(&self.0).during("finish the queue's work")
    }

    fn has_fired(&self) -> Result<bool, DeviceError> {
        let status = core::event_status(&self.0).during("finish the queue's work")?;
        Ok(status == CommandExecutionStatus::Complete)
    }

    fn since(&self, earlier: &dyn Event) -> Result<Duration, DeviceError> {
        let start = earlier.get::<Self>()?.nanoseconds()?;
        Ok(Duration::from_nanos(self.nanoseconds()?.saturating_sub(start)))
    }
}

impl Backend for OpenCl {
    fn info(&self) -> &DeviceInfo {
        &self.device.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError> {
        // NVIDIA's driver accepts any size, and fails only when the buffer is used.
        if bytes > self.device.info.max_allocation {
            return Err(DeviceError::OutOfMemory(bytes));
        }
        Ok(Handle::new(Buffer::new(&self.context, bytes)?))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        Ok(Box::new(Pinned::new(&self.context, &self.mapping_queue, bytes)?))
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        let timed = Some(CommandQueueProperties::PROFILING_ENABLE);
        let queue = core::create_command_queue(&self.context, self.device.id, timed);
        Ok(Handle::new(Queue(queue.during("create a queue")?)))
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        let (queue, buffer, start) = (Queue::of(queue)?, Buffer::whole(to)?, to.range().start);
        let bytes = &from.bytes()[offset..][..to.len()];
        let event = ClEvent::of_command(queue, "start an upload", |event| {
            // SAFETY: the transfer keeps `from` alive and unchanged until the event has fired.
            unsafe {
                core::enqueue_write_buffer(
                    queue,
                    buffer,
                    false,
                    start,
                    bytes,
                    NO_WAITS,
                    Some(event),
                )
            }
        })?;
        Ok(Transfer::new(event, from))
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        mut to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        let (queue, buffer, start) = (Queue::of(queue)?, Buffer::whole(from)?, from.range().start);
        let bytes = &mut to.bytes_mut()[offset..][..from.len()];
        let event = ClEvent::of_command(queue, "start a download", |event| {
            // SAFETY: the transfer keeps `to` alive and out of reach until the event has fired.
            unsafe {
                core::enqueue_read_buffer(queue, buffer, false, start, bytes, NO_WAITS, Some(event))
            }
        })?;
        Ok(Transfer::new(event, to))
    }

    fn download_strided(
        &self,
        queue: &Handle,
        mut copies: Vec<(View, Box<dyn HostMemory>)>,
    ) -> Result<Vec<Download>, DeviceError> {
        let [(first, to), (second, second_to), ..] = &mut copies[..] else {
            return download_each(self, queue, copies);
        };
        let (queue, host) = (Queue::of(queue)?, to.bytes_mut().as_mut_ptr());
        let pitches = [
            second.range().start - first.range().start,
            second_to.bytes().as_ptr().addr() - host.addr(),
        ];
        let (first, rows) = (first.clone(), copies.len());
        let buffer = Buffer::whole(&first)?;
        let event = ClEvent::of_command(queue, "start a download", |event| {
            // SAFETY: the rows are the copies' own bytes, which the transfers keep alive and out of reach.
            unsafe { loader::read_rows(queue, (buffer, first.range()), rows, pitches, host, event) }
        })?;
        Ok(copies.into_iter().map(|(_, to)| Transfer::new(event.clone(), to)).collect())
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Result<(), DeviceError> {
        core::enqueue_copy_buffer::<u8, _, _, _>(
            Queue::of(queue)?,
            Buffer::whole(from)?,
            Buffer::whole(to)?,
            from.range().start,
            to.range().start,
            from.len(),
            NO_WAITS,
            NO_EVENT,
        )
        .during("start a copy")
    }

    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Result<(), DeviceError> {
        let (queue, version, range) = (Queue::of(queue)?, Some(&self.device.version), view.range());
        let fill = |buffer: &Mem, start, len| {
            core::enqueue_fill_buffer(queue, buffer, byte, start, len, NO_WAITS, NO_EVENT, version)
                .during("start a fill")
        };
        if range.end <= FILL_REACH {
            return fill(Buffer::whole(view)?, range.start, range.len());
        }
        let origin = range.start - range.start % self.device.info.alignment;
        (origin..range.end).step_by(FILL_REACH).try_for_each(|first| {
            let (start, end) = (first.max(range.start), range.end.min(first + FILL_REACH));
            Buffer::with_part(view, first..end, queue, |part| {
                fill(part, start - first, end - start)
            })?
        })
    }

    fn record(&self, queue: &Handle) -> Result<Arc<dyn Event>, DeviceError> {
        let (queue, version) = (Queue::of(queue)?, Some(&self.device.version));
        ClEvent::of_command(queue, "record an event", |event| {
            core::enqueue_marker_with_wait_list(queue, NO_WAITS, Some(event), version)
        })
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> Result<(), DeviceError> {
        let (event, version) = (&event.get::<ClEvent>()?.0, Some(&self.device.version));
        core::enqueue_barrier_with_wait_list(Queue::of(queue)?, Some(event), NO_EVENT, version)
            .during("make a queue wait")
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        let built = Program::build(&self.context, self.device, source, options)?;
        let from_cache = built.from_cache;
        Ok(Compiled::new(Handle::new(built), flags(options), from_cache))
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        let (kernel, info) = module.get::<Program>()?.kernel(self.device, name)?;
        Ok((Handle::new(kernel), info))
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let queue = Queue::of(queue)?;
        let kernel = &launch.kernel.get::<Kernel>()?.0;
        let _alone = lock(&self.launching);
        for arg in launch.args {
            if let Arg::Buffer(view) = arg {
                Buffer::trim(view)?;
            }
        }
        for (index, arg) in (0..).zip(launch.args) {
            let part;
            let (size, pointer) = match arg {
                Arg::Buffer(view) => {
                    part = Buffer::part(view, queue)?;
                    (size_of_val(&part), (&raw const part).cast())
                }
                Arg::Address(address) => (size_of_val(address), std::ptr::from_ref(address).cast()),
                Arg::Local(bytes) => (*bytes, std::ptr::null()),
                Arg::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            };
            // SAFETY: the pointer is null or leads to `size` bytes that outlive `value`, and the
            // lock keeps a sub-buffer from being trimmed before the launch retains it.
            let value = unsafe { ArgVal::from_raw(size, pointer, false) };
            if let Err(error) = core::set_kernel_arg(kernel, index, value) {
                return Err(error).during(&format!(
                    "set argument {} of `{}`",
                    index + 1,
                    launch.name
                ));
            }
        }
        let local = launch.group_size.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| launch.groups[axis] as usize * local[axis]);
        let offset = Some(launch.global_offset).filter(|offset| *offset != [0; 3]);
        let enqueue = |after: Option<&core::Event>, event: Option<&mut core::Event>| {
            // SAFETY: the arguments fit the signature. What a kernel does with them is trusted,
            // like any native code.
            unsafe {
                core::enqueue_kernel(
                    queue,
                    kernel,
                    launch.dimensions,
                    offset,
                    &global,
                    Some(local),
                    after,
                    event,
                )
            }
        };
        let enqueued = if pocl::needs_turns(&self.device.info.driver) {
            pocl::take_turn(launch.name, queue, enqueue)
        } else {
            enqueue(None, None)
        };
        enqueued.during(&format!("launch `{}`", launch.name))
    }
}
