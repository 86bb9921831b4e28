//! The `cl*` entry points that `ocl` links to, forwarded to the OpenCL loader at run time.

use std::ffi::{c_char, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::LazyLock;

use libloading::Library;
use ocl::core::{ClNullEventPtr, CommandQueue, Event, Mem, Status};
use ocl::ffi::{cl_bitfield, cl_int, cl_uint};

pub const LIBRARY_NAME: &str = "libOpenCL.so.1";

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: loading runs the initialisers of the system's own ICD loader, which is trusted.
    unsafe { Library::new(LIBRARY_NAME) }.ok()
});

pub fn is_present() -> bool {
    LIBRARY.is_some()
}

/// Asks the loader directly: `ocl` sleeps for ten seconds when there is no platform.
pub fn has_platforms() -> bool {
    let mut count = 0;
    // SAFETY: asking for only the count is allowed, and `count` outlives the call.
    let status = unsafe { clGetPlatformIDs(0, ptr::null_mut(), &raw mut count) };
    status == 0 && count > 0
}

/// Starts to copy evenly spaced `rows`, of which the `first` is given, to `host`. The pitches are the
/// buffer's and the host's. `ocl` would need one slice over all the rows and the memory between them.
///
/// # Safety
/// The host's rows must be writable, and out of everyone's reach until `event` has fired.
pub unsafe fn read_rows(
    queue: &CommandQueue,
    (buffer, first): (&Mem, Range<usize>),
    rows: usize,
    [pitch, host_pitch]: [usize; 2],
    host: *mut u8,
    mut event: &mut Event,
) -> ocl::core::Result<()> {
    let (origin, host_origin, region) = ([first.start, 0, 0], [0; 3], [first.len(), rows, 1]);
    // SAFETY: the three arrays outlive the call, and the caller answers for `host`.
    let status = unsafe {
        clEnqueueReadBufferRect(
            queue.as_ptr(),
            buffer.as_ptr(),
            0,
            origin.as_ptr(),
            host_origin.as_ptr(),
            region.as_ptr(),
            pitch,
            0,
            host_pitch,
            0,
            host.cast(),
            0,
            ptr::null(),
            event.alloc_new(),
        )
    };
    if status == 0 { Ok(()) } else { Err(format!("status {status}").into()) }
}

/// `ocl` panics on a status that it does not know, such as NVIDIA's -9999 for a bad access.
fn known(status: cl_int) -> cl_int {
    if (-70..=-30).contains(&status) || (-19..=0).contains(&status) {
        status
    } else {
        Status::CL_OUT_OF_RESOURCES as cl_int
    }
}

const MISSING: cl_int = Status::CL_INVALID_OPERATION as cl_int;

/// Every OpenCL object is an opaque pointer.
type Object = *mut c_void;
type Events = *const Object;
type Callback = Option<extern "C" fn()>;

/// The loader's function `$name`, resolved once.
macro_rules! real {
    ($name:ident, $signature:ty) => {{
        static FUNCTION: LazyLock<Option<$signature>> = LazyLock::new(|| {
            // SAFETY: the signature is the one in the OpenCL headers, and the library is never
            // unloaded.
            let symbol = unsafe { LIBRARY.as_ref()?.get::<$signature>(stringify!($name)) };
            symbol.ok().map(|symbol| *symbol)
        });
        *FUNCTION
    }};
}

/// Defines entry points that return a status.
macro_rules! forward_status {
    ($($name:ident($($arg:ident: $type:ty),*);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($arg: $type),*) -> cl_int {
            let real = real!($name, unsafe extern "system" fn($($type),*) -> cl_int);
            // SAFETY: the caller keeps this same function's contract.
            real.map_or(MISSING, |real| known(unsafe { real($($arg),*) }))
        }
    )+};
}

/// Defines entry points that return an object, and their status through a last parameter.
macro_rules! forward_create {
    ($($name:ident($($arg:ident: $type:ty),*);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($arg: $type,)* status_out: *mut cl_int) -> Object {
            let real = real!($name, unsafe extern "system" fn($($type,)* *mut cl_int) -> Object);
            let mut status = MISSING;
            // SAFETY: the caller keeps this same function's contract.
            let object = real.map_or(ptr::null_mut(), |real| unsafe { real($($arg,)* &raw mut status) });
            // SAFETY: by that contract the pointer is null or writable.
            if let Some(status_out) = unsafe { status_out.as_mut() } {
                *status_out = known(status);
            }
            object
        }
    )+};
}

/// Defines entry points that release an object. They always succeed, because `ocl` panics in
/// `drop` otherwise, which a lost device would bring about.
macro_rules! forward_release {
    ($($name:ident)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name(object: Object) -> cl_int {
            if let Some(real) = real!($name, unsafe extern "system" fn(Object) -> cl_int) {
                // SAFETY: the caller keeps this same function's contract.
                unsafe { real(object) };
            }
            0
        }
    )+};
}

forward_release! {
    clReleaseCommandQueue clReleaseContext clReleaseEvent clReleaseKernel clReleaseMemObject
    clReleaseProgram
}

forward_create! {
    clCreateBuffer(context: Object, flags: cl_bitfield, size: usize, host: *mut c_void);
    clCreateCommandQueue(context: Object, device: Object, properties: cl_bitfield);
    clCreateContext(properties: *const isize, count: cl_uint, devices: *const Object,
        notify: Callback, user_data: *mut c_void);
    clCreateKernel(program: Object, name: *const c_char);
    clCreateProgramWithBinary(context: Object, count: cl_uint, devices: *const Object,
        lengths: *const usize, binaries: *const *const u8, statuses: *mut cl_int);
    clCreateProgramWithSource(context: Object, count: cl_uint, texts: *const *const c_char,
        lengths: *const usize);
    clCreateSubBuffer(buffer: Object, flags: cl_bitfield, kind: cl_uint, region: *const c_void);
    clEnqueueMapBuffer(queue: Object, buffer: Object, block: cl_uint, flags: cl_bitfield,
        offset: usize, size: usize, waits: cl_uint, wait_list: Events, event: *mut Object);
}

forward_status! {
    clBuildProgram(program: Object, count: cl_uint, devices: *const Object, options: *const c_char,
        notify: Callback, user_data: *mut c_void);
    clEnqueueBarrierWithWaitList(queue: Object, waits: cl_uint, wait_list: Events,
        event: *mut Object);
    clEnqueueCopyBuffer(queue: Object, from: Object, to: Object, from_offset: usize,
        to_offset: usize, size: usize, waits: cl_uint, wait_list: Events, event: *mut Object);
    clEnqueueFillBuffer(queue: Object, buffer: Object, pattern: *const c_void, pattern_size: usize,
        offset: usize, size: usize, waits: cl_uint, wait_list: Events, event: *mut Object);
    clEnqueueMarkerWithWaitList(queue: Object, waits: cl_uint, wait_list: Events,
        event: *mut Object);
    clEnqueueNDRangeKernel(queue: Object, kernel: Object, dimensions: cl_uint,
        offset: *const usize, global: *const usize, local: *const usize, waits: cl_uint,
        wait_list: Events, event: *mut Object);
    clEnqueueReadBuffer(queue: Object, buffer: Object, block: cl_uint, offset: usize, size: usize,
        host: *mut c_void, waits: cl_uint, wait_list: Events, event: *mut Object);
    clEnqueueReadBufferRect(queue: Object, buffer: Object, block: cl_uint, origin: *const usize,
        host_origin: *const usize, region: *const usize, row_pitch: usize, slice_pitch: usize,
        host_row_pitch: usize, host_slice_pitch: usize, host: *mut c_void, waits: cl_uint,
        wait_list: Events, event: *mut Object);
    clEnqueueUnmapMemObject(queue: Object, buffer: Object, host: *mut c_void, waits: cl_uint,
        wait_list: Events, event: *mut Object);
    clEnqueueWriteBuffer(queue: Object, buffer: Object, block: cl_uint, offset: usize, size: usize,
        host: *const c_void, waits: cl_uint, wait_list: Events, event: *mut Object);
    clFinish(queue: Object);
    clFlush(queue: Object);
    clGetCommandQueueInfo(queue: Object, name: cl_uint, size: usize, value: *mut c_void,
        size_out: *mut usize);
    clGetContextInfo(context: Object, name: cl_uint, size: usize, value: *mut c_void,
        size_out: *mut usize);
    clGetDeviceIDs(platform: Object, kind: cl_bitfield, room: cl_uint, devices: *mut Object,
        count: *mut cl_uint);
    clGetDeviceInfo(device: Object, name: cl_uint, size: usize, value: *mut c_void,
        size_out: *mut usize);
    clGetEventInfo(event: Object, name: cl_uint, size: usize, value: *mut c_void,
        size_out: *mut usize);
    clGetEventProfilingInfo(event: Object, name: cl_uint, size: usize, value: *mut c_void,
        size_out: *mut usize);
    clGetKernelArgInfo(kernel: Object, index: cl_uint, name: cl_uint, size: usize,
        value: *mut c_void, size_out: *mut usize);
    clGetKernelInfo(kernel: Object, name: cl_uint, size: usize, value: *mut c_void,
        size_out: *mut usize);
    clGetKernelWorkGroupInfo(kernel: Object, device: Object, name: cl_uint, size: usize,
        value: *mut c_void, size_out: *mut usize);
    clGetPlatformIDs(room: cl_uint, platforms: *mut Object, count: *mut cl_uint);
    clGetPlatformInfo(platform: Object, name: cl_uint, size: usize, value: *mut c_void,
        size_out: *mut usize);
    clGetProgramBuildInfo(program: Object, device: Object, name: cl_uint, size: usize,
        value: *mut c_void, size_out: *mut usize);
    clGetProgramInfo(program: Object, name: cl_uint, size: usize, value: *mut c_void,
        size_out: *mut usize);
    clRetainCommandQueue(queue: Object);
    clRetainContext(context: Object);
    clRetainEvent(event: Object);
    clRetainMemObject(buffer: Object);
    clRetainProgram(program: Object);
    clSetKernelArg(kernel: Object, index: cl_uint, size: usize, value: *const c_void);
    clWaitForEvents(count: cl_uint, events: Events);
}
