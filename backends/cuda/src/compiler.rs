//! NVRTC, behind the disk cache.

use std::ffi::{CStr, CString, c_char};

use coincide_core::backend::{DeviceError, ProgramCache};
use coincide_core::program::{CompileOptions, Math};
use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

/// A compiled program.
pub struct Build {
    /// Where the kernels' signatures are read from.
    pub ptx: String,
    /// What the driver loads: machine code if NVRTC knows the GPU, and otherwise the PTX.
    pub image: Vec<u8>,
    pub from_cache: bool,
}

pub fn is_present() -> bool {
    // SAFETY: loading runs the initialisers of NVIDIA's own library, which is trusted.
    unsafe { sys::is_culib_present() }
}

pub fn version() -> String {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: both numbers outlive the call, which fails only for null pointers.
    unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) };
    format!("NVRTC {major}.{minor}")
}

/// NVRTC's flags for a GPU whose compute capability is `architecture`, such as 90.
pub fn flags(architecture: i32, options: &CompileOptions) -> Vec<String> {
    let mut flags = vec![target(architecture, &known_architectures())];
    let mut add = |words: &[&str]| flags.extend(words.iter().map(|&word| word.to_owned()));
    add(&["--std=c++17", "--device-as-default-execution-space"]);
    add(match options.math {
        Math::Strict => &["--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"],
        Math::Native => &[],
        Math::Fast => &["--use_fast_math"],
    });
    add(if options.optimise { &["--generate-line-info"] } else { &["--device-debug"] });
    flags.extend(options.flags.iter().cloned());
    flags
}

/// Machine code also loads on a driver older than NVRTC, which its PTX does not. A GPU newer than
/// NVRTC gets PTX for the newest one known.
fn target(architecture: i32, known: &[i32]) -> String {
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

pub fn build(source: &str, flags: &[String], device: &str) -> Result<Build, DeviceError> {
    let cache = ProgramCache::entry(source, &flags.join("\n"), &version(), device);
    if let Some((ptx, image)) = cache.load() {
        return Ok(Build { ptx, image, from_cache: true });
    }
    let build = compile(source, flags)?;
    cache.store(&build.ptx, &build.image);
    Ok(build)
}

fn compile(source: &str, flags: &[String]) -> Result<Build, DeviceError> {
    let failed = |error: NvrtcError| DeviceError::Driver(format!("NVRTC failed: {:?}", error.0));
    let source = CString::new(source).ok().filter(|_| !flags.concat().contains('\0'));
    let source = source.ok_or_else(|| DeviceError::Compile("it holds a NUL byte".into()))?;
    let unit = Unit(result::create_program(&source, None).map_err(failed)?);

    // SAFETY: the program is live, and `source` outlives it.
    if unsafe { result::compile_program(unit.0, flags) }.is_err() {
        let log = unit.output(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog);
        return Err(DeviceError::Compile(text(&log.map_err(failed)?).trim().to_owned()));
    }
    let ptx = unit.output(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX).map_err(failed)?;
    let cubin = unit.output(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN).map_err(failed)?;
    Ok(Build {
        ptx: text(&ptx),
        image: if cubin.is_empty() { ptx } else { cubin },
        from_cache: false,
    })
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
    use super::target;

    #[test]
    fn a_gpu_newer_than_the_compiler_gets_ptx() {
        assert_eq!(target(90, &[75, 80, 90]), "--gpu-architecture=sm_90");
        assert_eq!(target(120, &[75, 80, 90]), "--gpu-architecture=compute_90");
    }
}
