//! Turns recorded commands into a CUDA graph.
//!
//! The nodes are added one by one, because another thread's free would break a stream capture.

use std::ptr;
use std::sync::Arc;

use coincide_core::backend::{Command, DeviceError, Graph};
use cudarc::driver::sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as DEVICE;
use cudarc::driver::{CudaContext, sys};

use crate::During;
use crate::arguments::{device_address, with_parameters};
use crate::module::Kernel;
use crate::objects::enter;

/// The first version of the driver whose calls for graphs are the ones used here.
pub const LEAST_DRIVER: i32 = 12_000;

pub struct Executable {
    context: Arc<CudaContext>,
    instance: sys::CUgraphExec,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Executable {}
// SAFETY: a graph belongs to one queue, and the driver's launches of it are thread-safe.
unsafe impl Sync for Executable {}

impl Executable {
    pub fn new(context: &Arc<CudaContext>, graph: &Graph) -> Result<Self, DeviceError> {
        enter(context)?;
        let (mut template, mut instance) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the result outlives the call.
        unsafe { sys::cuGraphCreate(&raw mut template, 0) }.result().during("create a graph")?;
        let mut commands = graph.commands().iter();
        let built = commands
            .try_fold(None, |last, command| add(context, template, last, command))
            .and_then(|_| {
                // SAFETY: the template is live, and the result outlives the call.
                unsafe { sys::cuGraphInstantiateWithFlags(&raw mut instance, template, 0) }
                    .result()
                    .during("instantiate a graph")
            });
        // SAFETY: an instance does not need its template.
        let _ = unsafe { sys::cuGraphDestroy(template) };
        built.map(|()| Self { context: context.clone(), instance })
    }

    pub fn launch(&self, stream: sys::CUstream) -> Result<(), DeviceError> {
        // SAFETY: the `Graph` that owns this instance keeps its memory and its kernels alive.
        unsafe { sys::cuGraphLaunch(self.instance, stream) }.result().during("launch a graph")
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if enter(&self.context).is_ok() {
            // SAFETY: the driver frees an instance that is still running only when it has ended.
            let _ = unsafe { sys::cuGraphExecDestroy(self.instance) };
        }
    }
}

/// Adds any node that `command` needs after the `last` one, and returns the one that is last then.
fn add(
    context: &CudaContext,
    graph: sys::CUgraph,
    last: Option<sys::CUgraphNode>,
    command: &Command,
) -> Result<Option<sys::CUgraphNode>, DeviceError> {
    let mut node = ptr::null_mut();
    let (new, before, count) =
        (&raw mut node, last.as_ref().map_or(ptr::null(), ptr::from_ref), last.iter().len());
    let added = match command {
        Command::Discard(_) | Command::SetStage(_) => return Ok(last),
        Command::Launch(launch) => {
            let launch = launch.checked();
            let ([x, y, z], size) = (launch.groups, launch.group_size);
            let func = launch.kernel.get::<Kernel>()?.function;
            with_parameters(launch.args, |parameters| {
                let parameters = sys::CUDA_KERNEL_NODE_PARAMS {
                    func,
                    gridDimX: x,
                    gridDimY: y,
                    gridDimZ: z,
                    blockDimX: size[0],
                    blockDimY: size[1],
                    blockDimZ: size[2],
                    sharedMemBytes: launch.shared_bytes.try_into().unwrap_or(u32::MAX),
                    kernelParams: parameters.as_mut_ptr(),
                    extra: ptr::null_mut(),
                    kern: ptr::null_mut(),
                    ctx: ptr::null_mut(),
                };
                // SAFETY: the pointers fit the kernel's parameters, whose values the driver copies.
                unsafe {
                    sys::cuGraphAddKernelNode_v2(new, graph, before, count, &raw const parameters)
                }
            })?
        }
        Command::Fill(view, byte) => {
            let (dst, width) = (device_address(view)?, view.len());
            let fill = sys::CUDA_MEMSET_NODE_PARAMS {
                dst,
                pitch: width,
                value: (*byte).into(),
                elementSize: 1,
                width,
                height: 1,
            };
            // SAFETY: a view is in bounds.
            unsafe {
                sys::cuGraphAddMemsetNode(
                    new,
                    graph,
                    before,
                    count,
                    &raw const fill,
                    context.cu_ctx(),
                )
            }
        }
        Command::Copy(from, to) => {
            let copy = on_device(device_address(from)?, device_address(to)?, from.len());
            // SAFETY: both views have this length and are in bounds.
            unsafe {
                sys::cuGraphAddMemcpyNode(
                    new,
                    graph,
                    before,
                    count,
                    &raw const copy,
                    context.cu_ctx(),
                )
            }
        }
    };
    added.result().during("add a node to a graph").and(Ok(Some(node)))
}

fn on_device(from: sys::CUdeviceptr, to: sys::CUdeviceptr, bytes: usize) -> sys::CUDA_MEMCPY3D {
    sys::CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: DEVICE,
        srcHost: ptr::null(),
        srcDevice: from,
        srcArray: ptr::null_mut(),
        reserved0: ptr::null_mut(),
        srcPitch: bytes,
        srcHeight: 1,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: DEVICE,
        dstHost: ptr::null_mut(),
        dstDevice: to,
        dstArray: ptr::null_mut(),
        reserved1: ptr::null_mut(),
        dstPitch: bytes,
        dstHeight: 1,
        WidthInBytes: bytes,
        Height: 1,
        Depth: 1,
    }
}
