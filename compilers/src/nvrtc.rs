//! NVRTC, NVIDIA's compiler library. It needs no GPU.

use std::ffi::{CStr, CString, c_char};
use std::sync::LazyLock;

use coincide_core::backend::{DeviceError, Unavailable};
use coincide_core::program::{CompileOptions, Coverage};
use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

use crate::{Build, Request, nvidia_flags, templates, wheels};

/// Proof that the library is there. Without it, every call into it would panic.
#[derive(Debug, Clone, Copy)]
pub struct Nvrtc(());

/// What to compile for, by compute capability, such as 90.
#[derive(Debug, Clone, Copy)]
pub enum Target {
    /// PTX alone.
    Ptx(i32),
    /// Also machine code, if NVRTC knows the GPU.
    Gpu(i32),
}

impl Nvrtc {
    /// Looks for the library on the library path, and then where it comes with coincide's wheel.
    pub fn find() -> Result<Self, Unavailable> {
        // SAFETY: loading runs the initialisers of NVIDIA's own library, which is trusted.
        static IS_PRESENT: LazyLock<bool> =
            LazyLock::new(|| unsafe { sys::is_culib_present() } || load_from_wheel());
        IS_PRESENT.then_some(Self(())).ok_or_else(|| {
            Unavailable::new(
                "CUDA source needs NVRTC, and libnvrtc.so was not found",
                "install the CUDA toolkit or PyPI's nvidia-cuda-nvrtc, and add its folder to \
                 LD_LIBRARY_PATH",
            )
        })
    }

    /// Such as `NVRTC 12.0`.
    pub fn version(self) -> String {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both numbers outlive the call, which fails only for null pointers.
        unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) };
        format!("NVRTC {major}.{minor}")
    }

    /// Fails if a GPU of this compute capability, such as 70, is too old for this NVRTC.
    pub fn check_gpu(self, capability: i32) -> Result<(), Unavailable> {
        check_gpu(&self.version(), capability, &known_architectures())
    }

    /// Compiles CUDA C++.
    pub fn build(
        self,
        text: &str,
        options: &CompileOptions,
        target: Target,
    ) -> Result<Build, DeviceError> {
        let architecture = match target {
            Target::Ptx(capability) => format!("--gpu-architecture=compute_{capability}"),
            Target::Gpu(capability) => for_gpu(capability, &known_architectures()),
        };
        let flags = nvidia_flags(&[&architecture, "--device-as-default-execution-space"], options);
        let version = self.version();
        let request = Request::new(text, options, &flags, &version);
        // NVRTC has no folders of its own in which it could find a header that we did not.
        let is_known = request.headers.coverage() <= Coverage::ExceptSystemHeaders;
        request.cached(is_known.then(String::new), || compile(text, &flags))
    }
}

/// Once these libraries are loaded, the dynamic loader also finds them by their bare names.
fn load_from_wheel() -> bool {
    let load = |name| {
        let path = wheels::toolkit()?.join("lib").join(name);
        // SAFETY: loading runs the initialisers of NVIDIA's own library, which is trusted.
        unsafe { libloading::Library::new(path) }.ok().map(std::mem::forget)
    };
    ["libnvrtc-builtins.so.13.0", "libnvrtc.so.13"].into_iter().try_for_each(load).is_some()
}

fn check_gpu(compiler: &str, capability: i32, known: &[i32]) -> Result<(), Unavailable> {
    let Some(&oldest) = known.iter().min().filter(|&&oldest| oldest > capability) else {
        return Ok(());
    };
    let [oldest, own] = [oldest, capability].map(|both| format!("{}.{}", both / 10, both % 10));
    Err(Unavailable::new(
        format!(
            "{compiler} compiles for compute capability {oldest} or later, and the GPU has {own}"
        ),
        "put an older NVRTC first in LD_LIBRARY_PATH, such as PyPI's nvidia-cuda-nvrtc-cu12",
    ))
}

/// Machine code also loads on a driver older than NVRTC, which its PTX does not. A GPU newer than
/// NVRTC gets PTX for the newest one known.
fn for_gpu(architecture: i32, known: &[i32]) -> String {
    match known.iter().filter(|&&known| known <= architecture).max() {
        Some(&older) if older < architecture => format!("--gpu-architecture=compute_{older}"),
        _ => format!("--gpu-architecture=sm_{architecture}"),
    }
}

fn known_architectures() -> Vec<i32> {
    let mut count = 0;
    // SAFETY: `count` outlives the call.
    unsafe { sys::nvrtcGetNumSupportedArchs(&raw mut count) };
    let mut known = vec![0; count.try_into().unwrap_or(0)];
    if !known.is_empty() {
        // SAFETY: there is room for as many as NVRTC has just counted.
        unsafe { sys::nvrtcGetSupportedArchs(known.as_mut_ptr()) };
    }
    known
}

fn compile(source: &str, flags: &[String]) -> Result<(String, Vec<u8>), DeviceError> {
    let failed = |error: NvrtcError| DeviceError::Driver(format!("NVRTC failed: {:?}", error.0));
    let names: Vec<CString> = templates::requests(source).flat_map(CString::new).collect();
    let source = CString::new(source).ok().filter(|_| !flags.concat().contains('\0'));
    let source = source.ok_or_else(|| DeviceError::Compile("it holds a NUL byte".into()))?;
    let unit = Unit(result::create_program(&source, None).map_err(failed)?);
    for name in &names {
        // SAFETY: the program is live, and `name` outlives it.
        unsafe { sys::nvrtcAddNameExpression(unit.0, name.as_ptr()) }.result().map_err(failed)?;
    }

    // SAFETY: the program is live, and `source` outlives it.
    if unsafe { result::compile_program(unit.0, flags) }.is_err() {
        let log = unit.output(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog);
        return Err(DeviceError::Compile(with_help(text(&log.map_err(failed)?).trim())));
    }
    let ptx = unit.output(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX).map_err(failed)?;
    let cubin = unit.output(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN).map_err(failed)?;
    let mut ptx = text(&ptx);
    for name in &names {
        let mut symbol = std::ptr::null();
        // SAFETY: the program is compiled, and on success owns a string that `symbol` points to.
        let symbol = unsafe {
            sys::nvrtcGetLoweredName(unit.0, name.as_ptr(), &raw mut symbol)
                .result()
                .map_err(failed)?;
            CStr::from_ptr(symbol)
        };
        ptx += &templates::answer(&name.to_string_lossy(), &symbol.to_string_lossy());
    }
    Ok((ptx, cubin))
}

fn with_help(log: &str) -> String {
    let misses_a_header = log.contains("open source file");
    let help = "\nhelp: NVRTC has no standard headers. Write `compiler: nvcc` in the case, or for a \
                header of your own, list its folder under `include`";
    format!("{log}{}", if misses_a_header { help } else { "" })
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

struct Unit(sys::nvrtcProgram);

impl Unit {
    /// One of the compiler's outputs, through its pair of functions.
    fn output(
        &self,
        get_size: unsafe fn(sys::nvrtcProgram, *mut usize) -> sys::nvrtcResult,
        get: unsafe fn(sys::nvrtcProgram, *mut c_char) -> sys::nvrtcResult,
    ) -> Result<Vec<u8>, NvrtcError> {
        let mut size = 0;
        // SAFETY: the program is live, and `size` outlives the call.
        unsafe { get_size(self.0, &raw mut size) }.result()?;
        let mut bytes = vec![0_u8; size];
        if size > 0 {
            // SAFETY: there is room for as many bytes as NVRTC has just counted.
            unsafe { get(self.0, bytes.as_mut_ptr().cast()) }.result()?;
        }
        Ok(bytes)
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        // SAFETY: the program is live, and is not used again.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}

#[cfg(test)]
mod tests {
    use super::{check_gpu, for_gpu};

    #[test]
    fn only_a_gpu_older_than_all_that_the_compiler_knows_is_refused() {
        let check = |capability| check_gpu("NVRTC 13.0", capability, &[75, 80, 90]);
        assert_eq!(
            check(70).unwrap_err().reason,
            "NVRTC 13.0 compiles for compute capability 7.5 or later, and the GPU has 7.0"
        );
        assert_eq!([75, 86, 120].map(check), [Ok(()), Ok(()), Ok(())]);
    }

    #[test]
    fn a_gpu_newer_than_the_compiler_gets_ptx() {
        assert_eq!(for_gpu(90, &[75, 80, 90]), "--gpu-architecture=sm_90");
        assert_eq!(for_gpu(120, &[75, 80, 90]), "--gpu-architecture=compute_90");
    }
}
