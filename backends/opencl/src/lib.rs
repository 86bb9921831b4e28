//! The OpenCL backend, for any driver of version 1.2 or later.
//!
//! The ICD loader is opened at run time. This crate's build script shadows the real `libOpenCL`
//! at link time, so a crate that links OpenCL itself must not depend on this one.

// The whole crate is a driver boundary.
#![allow(unsafe_code)]

mod backend;
mod devices;
mod loader;
mod memory;
mod options;
mod pocl;
mod program;

use std::sync::{Mutex, MutexGuard, PoisonError};

use coincide_core::backend::{Backend, DeviceError, Driver, FoundDevice, Unavailable};

/// The driver `opencl`. A selector is a device's index, or part of its name or its platform's.
#[derive(Debug, Default)]
pub struct OpenClDriver;

impl Driver for OpenClDriver {
    fn name(&self) -> &str {
        "opencl"
    }

    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        let devices = devices::all()?.iter().map(|device| device.info.clone());
        FoundDevice::pick(devices.collect(), selector)
    }

    fn open(&self, device: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        let index = device.index()?;
        let device = (devices::all().ok().and_then(|devices| devices.get(index)))
            .ok_or_else(|| DeviceError::Driver(format!("there is no OpenCL device {index}")))?;
        // Some drivers are not safe to initialise from two threads.
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = lock(&OPENING);
        Ok(Box::new(backend::OpenCl::open(device)?))
    }
}

/// Turns an error of `ocl`, whose text is a banner of many lines, into one line.
trait During<T> {
    fn during(self, action: &str) -> Result<T, DeviceError>;
}

impl<T> During<T> for ocl::core::Result<T> {
    fn during(self, action: &str) -> Result<T, DeviceError> {
        self.map_err(|error| {
            let status = error.api_status().map(|status| format!("{status:?}"));
            let cause = status.unwrap_or_else(|| error.to_string());
            DeviceError::Driver(format!("OpenCL failed to {action}: {cause}"))
        })
    }
}

/// The payload of the answer to an information query, where `ocl` returns an enum.
macro_rules! answer {
    ($query:expr, $variant:path) => {
        match $query {
            Ok($variant(value)) => Ok(value),
            Ok(_) => Err(ocl::core::Error::from(concat!("no ", stringify!($variant)))),
            Err(error) => Err(error),
        }
    };
}
use answer;

/// Locks driver objects, which a panic elsewhere cannot have left inconsistent.
fn lock<T>(objects: &Mutex<T>) -> MutexGuard<'_, T> {
    objects.lock().unwrap_or_else(PoisonError::into_inner)
}
