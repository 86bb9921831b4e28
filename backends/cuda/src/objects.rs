//! Owners of the driver's objects. Each keeps its context alive and frees itself when dropped;
//! that fails only on a lost device, which has nothing left to free.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use coincide_core::backend::{DeviceError, Event, HostMemory, KernelInfo, Parameter};
use coincide_core::device::View;
use cudarc::driver::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
};
use cudarc::driver::{CudaContext, CudaEvent, DriverError, result, sys};

use crate::compiler::Build;
use crate::{During, signatures};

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
    address: sys::CUdeviceptr,
}

impl Buffer {
    pub fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self, DeviceError> {
        enter(context)?;
        // SAFETY: the context is current, and the host never dereferences the address.
        let address = allocated(unsafe { result::malloc_sync(bytes) }, bytes)?;
        Ok(Self { context: context.clone(), address })
    }

    /// The device address of the first byte of `view`.
    pub fn address(view: &View) -> Result<sys::CUdeviceptr, DeviceError> {
        Ok(view.allocation().get::<Self>()?.address + view.range().start as u64)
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

pub struct Module {
    context: Arc<CudaContext>,
    loaded: sys::CUmodule,
    signatures: BTreeMap<String, Vec<Parameter>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}
// SAFETY: the driver's calls are thread-safe.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(context: &Arc<CudaContext>, build: &Build) -> Result<Arc<Self>, DeviceError> {
        enter(context)?;
        // SAFETY: the image is NVRTC's: a whole cubin, or PTX with its closing NUL.
        let loaded = unsafe { result::module::load_data(build.image.as_ptr().cast()) };
        Ok(Arc::new(Self {
            context: context.clone(),
            loaded: loaded.during("load a program")?,
            signatures: signatures::read(&build.ptx),
        }))
    }

    pub fn kernel(self: &Arc<Self>, name: &str) -> Result<(Kernel, KernelInfo), DeviceError> {
        let (Some(parameters), Ok(c_name)) = (self.signatures.get(name), CString::new(name)) else {
            return Err(DeviceError::no_such_kernel(name, self.signatures.keys()));
        };
        enter(&self.context)?;
        // SAFETY: the module is loaded.
        let function = unsafe { result::module::get_function(self.loaded, c_name) };
        let function = function.during("load a kernel")?;
        let ask = |attribute| {
            // SAFETY: the function's module is loaded.
            let value = unsafe { result::function::get_function_attribute(function, attribute) };
            value.map(i32::unsigned_abs).during("read a kernel's limits")
        };
        let info = KernelInfo::new(
            parameters.clone(),
            ask(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
        );
        Ok((Kernel { function, _module: self.clone() }, info))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if self.context.synchronize().is_ok() {
            // SAFETY: the context is current and idle, and each `Kernel` holds its module.
            let _ = unsafe { result::module::unload(self.loaded) };
        }
    }
}

pub struct Kernel {
    pub function: sys::CUfunction,
    _module: Arc<Module>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Kernel {}
// SAFETY: the driver's calls are thread-safe.
unsafe impl Sync for Kernel {}

pub struct Marker(pub CudaEvent);

impl Event for Marker {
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
