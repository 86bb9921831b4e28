//! The simulated GPU: an interpreter of PTX.
//!
//! `ptx` parses the text, `program` decodes it once into blocks, and `machine` runs those a warp
//! at a time, with `arithmetic` for what each lane computes. The machine emits events, and each
//! check is an observer of them in a file of its own.

#![forbid(unsafe_code)]

mod address;
mod arithmetic;
mod backend;
mod bad_accesses;
mod limits;
mod machine;
mod memory;
mod module;
mod program;
mod ptx;
mod registers;
#[cfg(test)]
mod tests;

use coincide_compilers::clang::Clang;
use coincide_compilers::nvrtc::Nvrtc;
use coincide_core::backend::{
    Backend, DeviceError, DeviceInfo, DeviceKind, Driver, FoundDevice, Unavailable,
};
use coincide_core::program::Language;

// For the test that holds the simulator to a real GPU.
#[doc(hidden)]
pub use ptx::forms::instruction_forms;

const PROFILE: &str = "warp32";

/// The driver `sim`, whose device is always there.
#[derive(Debug, Default)]
pub struct SimDriver;

impl Driver for SimDriver {
    fn name(&self) -> &str {
        "sim"
    }

    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        match selector {
            None | Some(PROFILE) => Ok(vec![FoundDevice::new(Some(PROFILE.into()), describe())]),
            Some(other) => Err(Unavailable::new(
                format!("there is no profile `{other}`"),
                format!("write `sim` or `sim:{PROFILE}`"),
            )),
        }
    }

    fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        Ok(Box::new(backend::Simulator::new(device.info.clone())))
    }
}

/// A device with the limits of an H100.
fn describe() -> DeviceInfo {
    let driver = concat!("coincide ", env!("CARGO_PKG_VERSION"));
    let mut info = DeviceInfo::new("simulated GPU", driver, DeviceKind::Simulator);
    info.languages.push(Language::Ptx);
    let compilers =
        [(Language::Cuda, Nvrtc::find().err()), (Language::OpenCl, Clang::find().err())];
    for (language, missing) in compilers {
        match missing {
            None => info.languages.push(language),
            Some(why) => info.missing_compilers.push((language, why)),
        }
    }
    info.max_group_size = [1024, 1024, 64];
    info.max_groups = [i32::MAX.unsigned_abs(), 65_535, 65_535];
    info.local_memory = limits::MAX_SHARED_BYTES;
    info.max_allocation = limits::MAX_ALLOCATION;
    (info.slices_any_kernel, info.addresses) = (true, true);
    info
}
