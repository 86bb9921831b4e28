//! The codes that calls return, and why they do.

use std::borrow::Cow;

use coincide_client::Gone;
use opencl_sys::*;

/// Why a call has failed.
#[derive(Debug)]
pub struct Failure {
    pub code: cl_int,
    /// A clause that says what was wrong. It is `None` if the user has been told already.
    pub reason: Option<Cow<'static, str>>,
}

pub type Outcome<T = ()> = Result<T, Failure>;

pub fn failure(code: cl_int, reason: impl Into<Cow<'static, str>>) -> Failure {
    Failure { code, reason: Some(reason.into()) }
}

/// Fails with `code` for this `reason`, unless the call `is_right`.
pub fn require(is_right: bool, code: cl_int, reason: &'static str) -> Outcome {
    if is_right { Ok(()) } else { Err(failure(code, reason)) }
}

impl From<Gone> for Failure {
    fn from(_: Gone) -> Self {
        Self { code: CL_OUT_OF_HOST_MEMORY, reason: None }
    }
}

macro_rules! names {
    ($($name:ident)+) => {
        /// What the specification calls an error `code`.
        pub fn name(code: cl_int) -> &'static str {
            match code {
                $($name => stringify!($name),)+
                _ => "an error",
            }
        }
    };
}

names! {
    CL_DEVICE_NOT_FOUND CL_COMPILER_NOT_AVAILABLE CL_MEM_OBJECT_ALLOCATION_FAILURE CL_OUT_OF_RESOURCES
    CL_OUT_OF_HOST_MEMORY CL_PROFILING_INFO_NOT_AVAILABLE CL_MEM_COPY_OVERLAP CL_IMAGE_FORMAT_MISMATCH
    CL_IMAGE_FORMAT_NOT_SUPPORTED CL_BUILD_PROGRAM_FAILURE CL_MISALIGNED_SUB_BUFFER_OFFSET
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST CL_COMPILE_PROGRAM_FAILURE CL_LINK_PROGRAM_FAILURE
    CL_KERNEL_ARG_INFO_NOT_AVAILABLE CL_INVALID_VALUE CL_INVALID_DEVICE_TYPE CL_INVALID_PLATFORM CL_INVALID_DEVICE
    CL_INVALID_CONTEXT CL_INVALID_QUEUE_PROPERTIES CL_INVALID_COMMAND_QUEUE CL_INVALID_HOST_PTR CL_INVALID_MEM_OBJECT
    CL_INVALID_IMAGE_FORMAT_DESCRIPTOR CL_INVALID_IMAGE_SIZE CL_INVALID_SAMPLER CL_INVALID_BINARY
    CL_INVALID_BUILD_OPTIONS CL_INVALID_PROGRAM CL_INVALID_PROGRAM_EXECUTABLE CL_INVALID_KERNEL_NAME CL_INVALID_KERNEL
    CL_INVALID_ARG_INDEX CL_INVALID_ARG_VALUE CL_INVALID_ARG_SIZE CL_INVALID_KERNEL_ARGS CL_INVALID_WORK_DIMENSION
    CL_INVALID_WORK_GROUP_SIZE CL_INVALID_WORK_ITEM_SIZE CL_INVALID_GLOBAL_OFFSET CL_INVALID_EVENT_WAIT_LIST
    CL_INVALID_EVENT CL_INVALID_OPERATION CL_INVALID_BUFFER_SIZE CL_INVALID_GLOBAL_WORK_SIZE CL_INVALID_PROPERTY
    CL_INVALID_IMAGE_DESCRIPTOR CL_INVALID_COMPILER_OPTIONS CL_INVALID_LINKER_OPTIONS
}
