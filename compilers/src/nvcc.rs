//! nvcc, for CUDA that needs standard headers or has host code. It needs no GPU.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use coincide_core::backend::{DeviceError, Unavailable};
use coincide_core::program::CompileOptions;

use crate::{Build, Request, nvidia_flags, tool};

/// An installation of nvcc.
#[derive(Debug, Clone)]
pub struct Nvcc(PathBuf);

impl Nvcc {
    /// Takes `COINCIDE_NVCC`, or looks on the path and in the toolkit's usual place.
    pub fn find() -> Result<Self, Unavailable> {
        tool::find_nvcc().map(Self).ok_or_else(|| {
            Unavailable::new(
                "the case needs nvcc, which was not found",
                "install the CUDA toolkit or PyPI's nvidia-cuda-nvcc, and add it to PATH or set \
                 COINCIDE_NVCC",
            )
        })
    }

    /// Compiles CUDA C++ to PTX for Turing, the oldest GPU that every current nvcc knows.
    pub fn build(&self, text: &str, options: &CompileOptions) -> Result<Build, DeviceError> {
        let flags = nvidia_flags(&["--ptx", "--gpu-architecture=compute_75"], options);
        let further = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(env::var_os);
        let compiler = format!("{} {further:?}", tool::stamp(&self.0));
        let request = Request::new(text, options, &flags, &compiler);
        // Many cases may share one source, and even nvcc's preprocessor is slow.
        static BUILT: Mutex<BTreeMap<[String; 4], Build>> = Mutex::new(BTreeMap::new());
        let key = [&compiler, &flags.join("\n"), text, request.headers.hash()].map(str::to_owned);
        let built = || BUILT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(build) = built().get(&key) {
            return Ok(build.clone());
        }
        // nvcc includes the toolkit's and the host compiler's headers in every source.
        let other_inputs = tool::preprocessed(&self.0, &flags, "unit.cu", text);
        let compile = || Ok((tool::run(&self.0, &flags, "unit.cu", text)?, Vec::new()));
        let build = request.cached(other_inputs, compile)?;
        built().insert(key, build.clone());
        Ok(build)
    }
}
