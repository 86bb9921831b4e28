//! The features of OpenCL 3.0 that a device may lack, and this one does. Each gives the error that is specified for that.

use opencl_sys::*;

use crate::call::{Call, Handler};
use crate::status::{Outcome, failure};

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clCreatePipe" => Handler::Gives(Some(5), lacking),
        "clCreateProgramWithIL" => Handler::Gives(Some(3), lacking),
        "clSVMAlloc" => Handler::Gives(None, lacking),
        "clCreateProgramWithBuiltInKernels" => Handler::Gives(Some(4), |_| {
            Err(failure(CL_INVALID_VALUE, "the device has no built-in kernels"))
        }),
        "clCreateSubDevices" => {
            Handler::Plain(|_| Err(failure(CL_INVALID_VALUE, "the device cannot be partitioned")))
        }
        "clGetPipeInfo" => {
            Handler::Plain(|_| Err(failure(CL_INVALID_MEM_OBJECT, "the device has no pipes")))
        }
        // A device without shared virtual memory is specified to ignore it.
        "clSVMFree" => Handler::Plain(|_| Ok(())),
        "clEnqueueNativeKernel"
        | "clSetCommandQueueProperty"
        | "clSetDefaultDeviceCommandQueue"
        | "clGetHostTimer"
        | "clGetDeviceAndHostTimer"
        | "clSetProgramReleaseCallback"
        | "clSetProgramSpecializationConstant"
        | "clSetKernelArgSVMPointer"
        | "clSetKernelExecInfo" => Handler::Plain(lacking),
        _ if name.starts_with("clEnqueueSVM") => Handler::Plain(lacking),
        _ => return None,
    })
}

fn lacking<T>(_: &mut Call<'_>) -> Outcome<T> {
    Err(failure(CL_INVALID_OPERATION, "the device lacks that feature"))
}
