//! Wrappers that own the driver's objects. Each keeps its context alive, and frees its object when
//! it is dropped. Freeing fails only on a lost device, where nothing is left to free.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use coincide_core::backend::{DeviceError, Event, HostMemory};
use cudarc::driver::{CudaContext, CudaEvent, DriverError, result, sys};

use crate::During;

/// Makes `context` current on this thread, as every raw driver call needs.
pub fn enter(context: &CudaContext) -> Result<(), DeviceError> {
    context.bind_to_thread().during("enter its context")
}

fn allocated<T>(outcome: Result<T, DriverError>, bytes: usize) -> Result<T, DeviceError> {
    match outcome {
        Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
            Err(DeviceError::OutOfMemory(bytes))
        }
        other => other.during("allocate memory"),
    }
}

pub struct Buffer {
    context: Arc<CudaContext>,
    pub address: sys::CUdeviceptr,
}

impl Buffer {
    pub fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self, DeviceError> {
        enter(context)?;
        // SAFETY: the context is current, and the host never dereferences the address.
        let address = allocated(unsafe { result::malloc_sync(bytes) }, bytes)?;
        Ok(Self { context: context.clone(), address })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.context.synchronize().is_ok() {
            // SAFETY: the context is current and idle, so no work uses the memory.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}

pub struct Pinned {
    context: Arc<CudaContext>,
    start: *mut u8,
    len: usize,
}

// SAFETY: it owns plain bytes, like a `Box<[u8]>`.
unsafe impl Send for Pinned {}
// SAFETY: through `&Pinned` they are only read.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub fn new(context: &Arc<CudaContext>, len: usize) -> Result<Self, DeviceError> {
        enter(context)?;
        // SAFETY: the context is current.
        let start = allocated(unsafe { result::malloc_host(len, 0) }, len)?.cast::<u8>();
        // SAFETY: `len` bytes were just allocated. Rust may only read initialised ones.
        unsafe { start.write_bytes(0, len) };
        Ok(Self { context: context.clone(), start, len })
    }
}

impl HostMemory for Pinned {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes live until `drop`, and a copy into them owns `self`.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if enter(&self.context).is_ok() {
            // SAFETY: a copy that used the memory would still own it.
            let _ = unsafe { result::free_host(self.start.cast()) };
        }
    }
}

pub struct StreamEvent(pub CudaEvent);

impl Event for StreamEvent {
    fn wait(&self) -> Result<(), DeviceError> {
        self.0.synchronize().during("finish the queue's work")
    }

    fn has_fired(&self) -> Result<bool, DeviceError> {
        self.0.try_is_complete().during("finish the queue's work")
    }

    fn since(&self, earlier: &dyn Event) -> Result<Duration, DeviceError> {
        // cudarc would call this function's second version, which drivers before 12.8 lack.
        type Elapsed = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> sys::CUresult;
        // SAFETY: the driver is loaded, and this is the signature in `cuda.h`.
        let elapsed = unsafe { sys::culib().get::<Elapsed>(b"cuEventElapsedTime") }
            .map_err(|error| DeviceError::Driver(error.to_string()))?;
        let (start, end) = (earlier.get::<Self>()?.0.cu_event(), self.0.cu_event());
        enter(self.0.context())?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are live, and `milliseconds` outlives the call.
        unsafe { elapsed(&raw mut milliseconds, start, end) }.result().during("time two events")?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}
