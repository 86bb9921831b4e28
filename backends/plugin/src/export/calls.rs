//! The C functions that an exported plug-in offers for an open device. Each calls the method of the
//! same name on a [`Backend`](coincide_core::backend::Backend).

use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use coincide_core::backend::{CheckedLaunch, Transfer};

use super::decode::{self, Kind, Lent, Pending, get, give};
use super::reply::answer;
use crate::abi::*;
use crate::codes;
use crate::record::{Record, text};

/// Defines each function with its device and its reply, and the table of them all.
macro_rules! functions {
    ($backend:ident, $reply:ident; $(fn $name:ident($($argument:ident: $type:ty),*) $body:block)+) => {
        $(unsafe extern "C" fn $name(
            device: *mut CoincideDevice,
            $($argument: $type,)*
            reply: *mut CoincideReply,
        ) -> CoincideResult {
            // SAFETY: the host passes objects that we gave it and it has not released, and other
            // pointers that are valid during the call.
            unsafe {
                answer(reply, |#[allow(unused_variables)] $reply| {
                    #[allow(unused_variables)]
                    let $backend = get(device);
                    $body
                    Ok(())
                })
            }
        })+

        /// A table that lacks only the version, the context and the functions that take it.
        pub fn of_a_device() -> CoincidePlugin {
            CoincidePlugin {
                $($name: Some($name),)+
                close: Some(close),
                release_buffer: Some(release),
                release_pinned: Some(release),
                release_queue: Some(release),
                release_event: Some(release),
                release_module: Some(release),
                release_kernel: Some(release),
                release_metrics: Some(release),
                ..Record::blank()
            }
        }
    };
}

type Queue = *mut CoincideQueue;
type Event = *mut CoincideEvent;
type Module = *mut CoincideModule;
type Stream = *mut CoincideMetricStream;
type View = *const CoincideView;

functions! {
    backend, reply;

    fn allocate(bytes: usize, buffer: *mut *mut CoincideBuffer) {
        give(buffer, backend.allocate(bytes)?);
    }

    fn allocate_pinned(bytes: usize, pinned: *mut *mut CoincidePinned, memory: *mut *mut c_void) {
        let mut block = backend.allocate_pinned(bytes)?;
        // The host writes them all, so safe code must not be able to give too few.
        memory.write(block.bytes_mut()[..bytes].as_mut_ptr().cast());
        give(pinned, block);
    }

    fn create_queue(queue: *mut Queue) {
        give(queue, backend.create_queue()?);
    }

    fn upload(queue: Queue, host: *const c_void, offset: usize, to: View, done: *mut Event) {
        let to = decode::view(to)?;
        let from = Arc::new(Lent::new(host, offset, &to));
        give(done, pending(backend.upload(get(queue), from, offset, &to)?));
    }

    fn download(queue: Queue, from: View, host: *mut c_void, offset: usize, done: *mut Event) {
        let from = decode::view(from)?;
        let to = Box::new(Lent::new(host, offset, &from));
        give(done, pending(backend.download(get(queue), &from, to, offset)?));
    }

    fn copy(queue: Queue, from: View, to: View) {
        backend.copy(get(queue), &decode::view(from)?, &decode::view(to)?)?;
    }

    fn fill(queue: Queue, view: View, byte: u8) {
        backend.fill(get(queue), &decode::view(view)?, byte)?;
    }

    fn record(queue: Queue, event: *mut Event) {
        give(event, Pending { event: backend.record(get(queue))?, _transfer: None });
    }

    fn queue_wait(queue: Queue, event: Event) {
        backend.wait(get(queue), &*get(event).event)?;
    }

    fn event_wait(event: Event) {
        get(event).event.wait()?;
    }

    fn event_has_fired(event: Event, has_fired: *mut u32) {
        has_fired.write(get(event).event.has_fired()?.into());
    }

    fn event_since(event: Event, earlier: Event, nanoseconds: *mut u64) {
        let time = get(event).event.since(&*get(earlier).event)?;
        nanoseconds.write(time.as_nanos().try_into().unwrap_or(u64::MAX));
    }

    fn compile(source: *const CoincideSource, module: *mut Module) {
        let (source, options) = decode::source(source)?;
        let compiled = backend.compile(&source, &options)?;
        reply.module(&compiled);
        give(module, compiled.module);
    }

    fn kernel(module: Module, name: *const c_char, kernel: *mut *mut CoincideKernel) {
        let (handle, info) = backend.kernel(get(module), text("name", name)?)?;
        reply.kernel(&info);
        give(kernel, handle);
    }

    fn launch(queue: Queue, launch: *const CoincideLaunch) {
        let (kernel, name, launch) = decode::launch(launch)?;
        backend.launch(get(queue), &CheckedLaunch::validated_elsewhere(kernel, name, &launch))?;
        // The host times a simulator's launch by this call, and cannot ask for a flush itself.
        backend.flush(get(queue))?;
    }

    fn reload(module: Module, reloaded: *mut Module) {
        give(reloaded, backend.reload(get(module))?);
    }

    fn variable(module: Module, name: *const c_char, buffer: *mut *mut CoincideBuffer, bytes: *mut usize) {
        let (handle, size) = backend.variable(get(module), text("name", name)?)?;
        bytes.write(size);
        give(buffer, handle);
    }

    fn address(view: View, address: *mut u64) {
        address.write(backend.address(&decode::view(view)?)?);
    }

    fn discard(queue: Queue, view: View) {
        backend.discard(get(queue), &decode::view(view)?)?;
    }

    fn set_schedule(queue: Queue, schedule: u32, seed: u64) {
        backend.set_schedule(get(queue), codes::schedule(schedule, seed)?)?;
    }

    fn require_defined(queue: Queue, view: View) {
        backend.require_defined(get(queue), &decode::view(view)?)?;
    }

    fn last_write(view: View) {
        backend.last_write(&decode::view(view)?).iter().for_each(|mark| reply.mark(mark));
    }

    fn take_findings(queue: Queue) {
        backend.take_findings(get(queue)).into_iter().for_each(|finding| reply.finding(finding));
    }

    fn set_stage(queue: Queue, stage: *const c_char) {
        let stage = if stage.is_null() { None } else { Some(text("stage", stage)?) };
        backend.set_stage(get(queue), stage)?;
    }

    fn metric_groups() {
        backend.metric_groups().iter().for_each(|group| reply.metric_group(group));
    }

    fn open_metrics(group: *const c_char, period: u64, stream: *mut Stream) {
        let opened = backend.open_metrics(text("group", group)?, Duration::from_nanos(period))?;
        give(stream, Mutex::new(opened));
    }

    fn read_metrics(stream: Stream, lost: *mut u64) {
        let mut samples = Vec::new();
        lost.write(get(stream).lock().unwrap_or_else(PoisonError::into_inner).read(&mut samples)?);
        samples.iter().for_each(|sample| reply.sample(sample));
    }
}

fn pending<Memory: Send + Sync + 'static>(transfer: Transfer<Memory>) -> Pending {
    Pending { event: transfer.event().clone(), _transfer: Some(Box::new(transfer)) }
}

unsafe extern "C" fn close(device: *mut CoincideDevice) {
    // SAFETY: the host closes a device once, after releasing its objects.
    unsafe { decode::release(device) }
}

unsafe extern "C" fn release<T: Kind>(_: *mut CoincideDevice, object: *mut T) {
    // SAFETY: the host releases an object once, when no call is using it.
    unsafe { decode::release(object) }
}
