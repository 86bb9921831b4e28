//! A plug-in for a device that has no compiler at run time: an "accelerator" on the CPU.
//!
//! `compile_kernels.py` compiles what `coincide kernels` exports, under `prelude.hpp`. The folder
//! that it writes is named by the environment variable [`KERNELS_VARIABLE`], and a program is
//! found there by the hash of its source.

mod activity;
mod backend;
mod catalogue;
mod grid;
mod memory;

use std::env;

use coincide_core::backend::{Backend, DeviceError, Driver, FoundDevice, Unavailable};

use backend::Accelerator;
use catalogue::Catalogue;

/// Names the folder of compiled kernels.
pub const KERNELS_VARIABLE: &str = "ACCELERATOR_KERNELS";

/// The driver `accelerator`, which has one device.
pub struct AcceleratorDriver;

impl Driver for AcceleratorDriver {
    fn name(&self) -> &str {
        "accelerator"
    }

    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        catalogue()?;
        FoundDevice::pick(vec![backend::describe()], selector)
    }

    fn open(&self, _: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        let catalogue = catalogue().map_err(|why| DeviceError::Driver(why.to_string()))?;
        Ok(Box::new(Accelerator::new(catalogue)))
    }
}

fn catalogue() -> Result<Catalogue, Unavailable> {
    let remedy = format!("run compile_kernels.py, and set {KERNELS_VARIABLE} to its output");
    let folder = env::var_os(KERNELS_VARIABLE).ok_or_else(|| "no kernels are named".to_owned());
    let catalogue = folder.and_then(|folder| Catalogue::read(folder.as_ref()));
    catalogue.map_err(|reason| Unavailable::new(reason, remedy))
}

coincide_plugin::export!(AcceleratorDriver);
