//! Loaded programs, and their kernels and variables, each of which keeps its program loaded.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use coincide_compilers::templates;
use coincide_core::backend::{DeviceError, KernelInfo};
use cudarc::driver::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
};
use cudarc::driver::sys::CUjit_option::{
    CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
};
use cudarc::driver::sys::CUresult::{CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_INVALID_PTX};
use cudarc::driver::{CudaContext, DriverError, result, sys};

use crate::objects::enter;
use crate::{During, signatures};

/// What the driver loads.
pub struct Image {
    /// What messages call the PTX.
    pub path: String,
    pub ptx: String,
    /// Machine code. Where it is empty, the driver compiles the PTX.
    pub cubin: Vec<u8>,
}

pub struct Module {
    context: Arc<CudaContext>,
    loaded: sys::CUmodule,
    pub image: Arc<Image>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}
// SAFETY: the driver's calls are thread-safe.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(context: &Arc<CudaContext>, image: Arc<Image>) -> Result<Arc<Self>, DeviceError> {
        enter(context)?;
        let text = Vec::from_iter(coincide_compilers::in_ascii(&image.ptx).chain([0]));
        let bytes = if image.cubin.is_empty() {
            // The driver guesses the format, and would follow offsets in what looks like a binary.
            if !image.ptx.trim_start().starts_with(['.', '/']) {
                let problem = "PTX starts with `.version`";
                return Err(DeviceError::Compile(format!("{}:1: {problem}", image.path)));
            }
            &text
        } else {
            &image.cubin
        };
        let (mut loaded, mut log) = (ptr::null_mut(), vec![0_u8; 16 << 10]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the bytes are a whole cubin, or text with its closing NUL, and the log has the
        // size that the driver is told.
        let outcome = unsafe {
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            sys::cuModuleLoadDataEx(&raw mut loaded, bytes.as_ptr().cast(), 2, options, values)
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        match outcome.result() {
            Ok(()) => Ok(Arc::new(Self { context: context.clone(), loaded, image })),
            Err(DriverError(status))
                if !log.is_empty()
                    || matches!(status, CUDA_ERROR_INVALID_PTX | CUDA_ERROR_INVALID_IMAGE) =>
            {
                let place = format!("{}:", image.path);
                let log = log.replace("ptxas application ptx input, line ", &place);
                Err(DeviceError::Compile(format!("{}\n{place} {status:?}", log.trim())))
            }
            Err(error) => Err(error).during("load a program"),
        }
    }

    /// `local_memory` is the most that a group may have on this device.
    pub fn kernel(
        self: &Arc<Self>,
        name: &str,
        local_memory: usize,
    ) -> Result<(Kernel, KernelInfo), DeviceError> {
        let symbol = templates::symbol(&self.image.ptx, name).unwrap_or(name);
        let mut signatures = signatures::kernels(&self.image.ptx);
        let (Some(parameters), Ok(symbol)) = (signatures.remove(symbol), CString::new(symbol))
        else {
            return Err(DeviceError::no_such_kernel(name, signatures.keys()));
        };
        enter(&self.context)?;
        // SAFETY: the module is loaded.
        let function = unsafe { result::module::get_function(self.loaded, symbol) };
        let function = function.during("load a kernel")?;
        let ask = |attribute| {
            // SAFETY: the function's module is loaded.
            let value = unsafe { result::function::get_function_attribute(function, attribute) };
            value.map(i32::unsigned_abs).during("read a kernel's limits")
        };
        let info = KernelInfo::new(
            parameters,
            ask(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
        );
        // A launch gets more than 48 KiB only if its kernel has asked for that.
        let dynamic = local_memory.saturating_sub(info.local_memory).try_into().unwrap_or(0);
        let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function's module is loaded.
        unsafe { result::function::set_function_attribute(function, attribute, dynamic) }
            .during("raise a kernel's limit of shared memory")?;
        Ok((Kernel { function, _module: self.clone() }, info))
    }

    /// A variable, and its size in bytes.
    pub fn variable(self: &Arc<Self>, name: &str) -> Result<(Variable, usize), DeviceError> {
        let known = signatures::variables(&self.image.ptx);
        let symbol = CString::new(name).ok().filter(|_| known.iter().any(|known| known == name));
        let symbol = symbol.ok_or_else(|| DeviceError::no_such_variable(name, &known))?;
        enter(&self.context)?;
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is loaded, and the name and both results outlive the call.
        unsafe {
            sys::cuModuleGetGlobal_v2(
                &raw mut address,
                &raw mut bytes,
                self.loaded,
                symbol.as_ptr(),
            )
        }
        .result()
        .during("find a variable")?;
        Ok((Variable { address, _module: self.clone() }, bytes))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if self.context.synchronize().is_ok() {
            // SAFETY: the context is current and idle, and no kernel or variable is left.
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

pub struct Variable {
    pub address: sys::CUdeviceptr,
    _module: Arc<Module>,
}
