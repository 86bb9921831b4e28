//! Views and launch arguments in the form that the driver takes them.

use std::ffi::c_void;

use coincide_core::backend::{Arg, DeviceError};
use coincide_core::device::View;
use cudarc::driver::sys;

use crate::module::Variable;
use crate::objects::Buffer;

/// The device address of the first byte of `view`, which lies in a buffer or in a variable.
pub fn device_address(view: &View) -> Result<sys::CUdeviceptr, DeviceError> {
    let start = match view.allocation().get::<Buffer>() {
        Ok(buffer) => buffer.address,
        Err(_) => view.allocation().get::<Variable>()?.address,
    };
    Ok(start + view.range().start as u64)
}

/// Lends `call` a pointer to the value of each argument.
pub fn with_parameters<T>(
    args: &[Arg],
    call: impl FnOnce(&mut [*mut c_void]) -> T,
) -> Result<T, DeviceError> {
    let address = |arg: &Arg| match arg {
        Arg::Buffer(view) if !view.is_empty() => device_address(view),
        Arg::Address(address) => Ok(*address),
        _ => Ok(0),
    };
    let addresses = args.iter().map(address).collect::<Result<Vec<_>, _>>()?;
    let mut pointers =
        Vec::from_iter(args.iter().zip(&addresses).map(|(arg, address)| match arg {
            Arg::Value(bytes) => bytes.as_ptr().cast_mut().cast(),
            _ => std::ptr::from_ref(address).cast_mut().cast(),
        }));
    Ok(call(&mut pointers))
}
