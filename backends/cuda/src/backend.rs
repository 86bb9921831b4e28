//! Implements the `Backend` trait with CUDA's driver API.

use std::sync::Arc;

use coincide_compilers::nvrtc::{Nvrtc, Target};
use coincide_core::backend::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Download, Event, Graph, Handle,
    HostMemory, KernelInfo, Transfer, Upload, download_each, upload_each,
};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Language, Source};
use cudarc::driver::sys::CUevent_flags::{self, CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};

use crate::During;
use crate::arguments::{device_address, with_parameters};
use crate::devices::is_simulated;
use crate::graph::Executable;
use crate::module::{Image, Kernel, Module};
use crate::objects::{Buffer, Pinned, StreamEvent, enter};
use crate::strided::{self, Direction};

pub struct Cuda {
    context: Arc<CudaContext>,
    info: DeviceInfo,
}

impl Cuda {
    pub fn open(ordinal: usize, info: DeviceInfo) -> Result<Self, DeviceError> {
        Ok(Self { context: CudaContext::new(ordinal).during("open the device")?, info })
    }

    /// The raw stream of `queue`, with the context made current for calls on it.
    fn stream(&self, queue: &Handle) -> Result<sys::CUstream, DeviceError> {
        enter(&self.context)?;
        Ok(queue.get::<Arc<CudaStream>>()?.cu_stream())
    }

    fn mark(&self, queue: &Handle, flags: CUevent_flags) -> Result<Arc<dyn Event>, DeviceError> {
        let event = queue.get::<Arc<CudaStream>>()?.record_event(Some(flags));
        Ok(Arc::new(StreamEvent(event.during("record an event")?)))
    }

    /// Hands `memory` to the copy that has just been `started` on `queue`.
    fn transfer<Memory>(
        &self,
        queue: &Handle,
        started: Result<(), DriverError>,
        memory: Memory,
    ) -> Result<Transfer<Memory>, DeviceError> {
        let (event, memory) = self.end_of(queue, started, memory)?;
        Ok(Transfer::new(event, memory))
    }

    /// The event after which the copy that has just been `started` no longer uses `memory`.
    fn end_of<Memory>(
        &self,
        queue: &Handle,
        started: Result<(), DriverError>,
        memory: Memory,
    ) -> Result<(Arc<dyn Event>, Memory), DeviceError> {
        started.during("start a copy")?;
        match self.mark(queue, CU_EVENT_DISABLE_TIMING) {
            Ok(event) => Ok((event, memory)),
            Err(error) => {
                // With no event, nobody can learn when the copy stops using it.
                std::mem::forget(memory);
                Err(error)
            }
        }
    }
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError> {
        Ok(Handle::new(Buffer::new(&self.context, bytes)?))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        Ok(Box::new(Pinned::new(&self.context, bytes)?))
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        Ok(Handle::new(self.context.new_stream().during("create a stream")?))
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        let (stream, address) = (self.stream(queue)?, device_address(to)?);
        let bytes = &from.bytes()[offset..][..to.len()];
        // SAFETY: a view is in bounds, and the transfer keeps `from` alive and unchanged.
        let started = unsafe { result::memcpy_htod_async(address, bytes, stream) };
        self.transfer(queue, started, from)
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        mut to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        let (stream, address) = (self.stream(queue)?, device_address(from)?);
        let bytes = &mut to.bytes_mut()[offset..][..from.len()];
        // SAFETY: a view is in bounds, and the transfer keeps `to` alive and out of reach.
        let started = unsafe { result::memcpy_dtoh_async(bytes, address, stream) };
        self.transfer(queue, started, to)
    }

    fn upload_strided(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        copies: &[(usize, View)],
    ) -> Result<Vec<Upload>, DeviceError> {
        let rows = Vec::from_iter(
            copies.iter().map(|(offset, to)| (to, from.bytes()[*offset..].as_ptr().cast_mut())),
        );
        let Some(copy) = strided::as_one(Direction::Upload, &rows)? else {
            return upload_each(self, queue, &from, copies);
        };
        // SAFETY: the rows are the copies' own bytes, and the transfer keeps `from` alive and unchanged.
        let started = unsafe { sys::cuMemcpy2DAsync_v2(&raw const copy, self.stream(queue)?) };
        Ok(vec![self.transfer(queue, started.result(), from)?])
    }

    fn download_strided(
        &self,
        queue: &Handle,
        mut copies: Vec<(View, Box<dyn HostMemory>)>,
    ) -> Result<Vec<Download>, DeviceError> {
        let rows = Vec::from_iter(
            copies.iter_mut().map(|(from, to)| (&*from, to.bytes_mut().as_mut_ptr())),
        );
        let Some(copy) = strided::as_one(Direction::Download, &rows)? else {
            return download_each(self, queue, copies);
        };
        // SAFETY: the rows are the copies' own bytes, which the transfers keep alive and out of reach.
        let started = unsafe { sys::cuMemcpy2DAsync_v2(&raw const copy, self.stream(queue)?) };
        let (event, copies) = self.end_of(queue, started.result(), copies)?;
        Ok(copies.into_iter().map(|(_, to)| Transfer::new(event.clone(), to)).collect())
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Result<(), DeviceError> {
        let (source, target) = (device_address(from)?, device_address(to)?);
        let (len, stream) = (from.len().min(to.len()), self.stream(queue)?);
        // SAFETY: `len` bytes are in bounds of both views.
        unsafe { result::memcpy_dtod_async(target, source, len, stream) }.during("start a copy")
    }

    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Result<(), DeviceError> {
        let (stream, address) = (self.stream(queue)?, device_address(view)?);
        // SAFETY: a view is in bounds.
        unsafe { result::memset_d8_async(address, byte, view.len(), stream) }.during("start a fill")
    }

    fn record(&self, queue: &Handle) -> Result<Arc<dyn Event>, DeviceError> {
        self.mark(queue, CU_EVENT_DEFAULT)
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> Result<(), DeviceError> {
        let event = &event.get::<StreamEvent>()?.0;
        queue.get::<Arc<CudaStream>>()?.wait(event).during("make a stream wait")
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        let load = |path: &str, ptx, cubin| {
            let image = Image { path: path.to_owned(), ptx, cubin };
            Module::load(&self.context, Arc::new(image)).map(Handle::new)
        };
        let (major, minor) = self.context.compute_capability().during("identify the device")?;
        let capability = major * 10 + minor;
        if source.language() == Language::Ptx {
            coincide_compilers::check_target(source.text(), capability.unsigned_abs())?;
            let path = source.place(1).map(|(path, _)| path).filter(|path| !path.is_empty());
            let path = path.unwrap_or("the compiler's PTX");
            return Ok(Compiled::new(load(path, source.text().into(), Vec::new())?, "", false));
        }
        let nvrtc = Nvrtc::find().map_err(|why| DeviceError::Driver(why.to_string()))?;
        let target = if is_simulated() { Target::Ptx(capability) } else { Target::Gpu(capability) };
        let build = nvrtc.build(source.text(), options, target)?;
        let module = load("NVRTC's PTX", build.ptx, build.cubin)?;
        Ok(Compiled::new(module, build.flags, build.from_cache))
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        let (kernel, info) = module.get::<Arc<Module>>()?.kernel(name, self.info.local_memory)?;
        Ok((Handle::new(kernel), info))
    }

    fn reload(&self, module: &Handle) -> Result<Handle, DeviceError> {
        Module::load(&self.context, module.get::<Arc<Module>>()?.image.clone()).map(Handle::new)
    }

    fn variable(&self, module: &Handle, name: &str) -> Result<(Handle, usize), DeviceError> {
        let (variable, bytes) = module.get::<Arc<Module>>()?.variable(name)?;
        Ok((Handle::new(variable), bytes))
    }

    fn address(&self, view: &View) -> Result<u64, DeviceError> {
        device_address(view)
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let (function, stream) = (launch.kernel.get::<Kernel>()?.function, self.stream(queue)?);
        let (groups, group_size) = (launch.groups.into(), launch.group_size.into());
        let shared = launch.shared_bytes.try_into().unwrap_or(u32::MAX);
        let start = if launch.cooperative {
            result::launch_cooperative_kernel
        } else {
            result::launch_kernel
        };
        let launched = with_parameters(launch.args, |parameters| {
            // SAFETY: each pointer leads to as many bytes as its parameter has, and the driver only
            // reads them, during the call. What a kernel does is trusted, like any native code.
            unsafe { start(function, groups, group_size, shared, stream, parameters) }
        });
        launched?.or_else(|error| Err(error).during(&format!("launch `{}`", launch.name)))
    }

    fn launch_graph(&self, queue: &Handle, graph: &Graph) -> Result<bool, DeviceError> {
        if self.info.graphs {
            let prepared =
                graph.prepared(|| Executable::new(&self.context, graph).map(Handle::new))?;
            prepared.get::<Executable>()?.launch(self.stream(queue)?)?;
        }
        Ok(self.info.graphs)
    }
}
