//! The CUDA backend. The driver and NVRTC are loaded at run time, so it builds with no toolkit.

// The whole crate is a driver boundary.
#![allow(unsafe_code)]

mod arguments;
mod backend;
mod devices;
mod graph;
mod module;
mod objects;
mod signatures;
mod strided;

use coincide_core::backend::{Backend, DeviceError, Driver, FoundDevice, Unavailable};
use cudarc::driver::DriverError;

/// The driver `cuda`. A selector is a device's index, or part of its name.
#[derive(Debug, Default)]
pub struct CudaDriver;

impl Driver for CudaDriver {
    fn name(&self) -> &str {
        "cuda"
    }

    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        FoundDevice::pick(devices::list()?, selector)
    }

    fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        // Without the library the calls below would panic.
        devices::check_library().map_err(|missing| DeviceError::Driver(missing.to_string()))?;
        Ok(Box::new(backend::Cuda::open(device.index()?, device.info.clone())?))
    }
}

/// Says what was being done when the driver failed.
trait During<T> {
    fn during(self, action: &str) -> Result<T, DeviceError>;
}

impl<T> During<T> for Result<T, DriverError> {
    fn during(self, action: &str) -> Result<T, DeviceError> {
        self.map_err(|error| DeviceError::Driver(format!("CUDA failed to {action}: {:?}", error.0)))
    }
}
