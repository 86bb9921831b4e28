//! The accelerator behind the [`Backend`] trait. It does one thing at a time, on the calling
//! thread, so all work is done by the time it is enqueued.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use coincide_core::backend::{
    Arg, Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, DeviceKind, Download, Event,
    Fired, Handle, HeapMemory, HostMemory, KernelInfo, MetricGroup, MetricStream, Transfer, Upload,
};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Language, Source};

use crate::activity::{self, Totals};
use crate::catalogue::{Catalogue, Kernel, Module};
use crate::grid::{MAX_GROUP_SIZE, Processor};
use crate::memory::{self, Memory, start_of};

pub fn describe() -> DeviceInfo {
    let driver = concat!("example ", env!("CARGO_PKG_VERSION"));
    let mut info = DeviceInfo::new("coroutine accelerator", driver, DeviceKind::Cpu);
    // The bodies are OpenCL C, so that is the source whose hash we want to be given.
    info.languages = vec![Language::OpenCl];
    info.max_group_size = [MAX_GROUP_SIZE; 3];
    (info.max_allocation, info.alignment) = (memory::CAPACITY, memory::ALIGNMENT);
    info
}

pub struct Accelerator {
    info: DeviceInfo,
    catalogue: Catalogue,
    memory: Memory,
    /// Whoever holds it may touch the device's memory.
    processor: Mutex<Processor>,
    /// The processor's, to be read while a launch holds its lock.
    totals: Arc<Totals>,
}

impl Accelerator {
    pub fn new(catalogue: Catalogue) -> Self {
        let processor = Processor::default();
        let (totals, processor) = (processor.totals.clone(), Mutex::new(processor));
        Self { info: describe(), catalogue, memory: Memory::default(), processor, totals }
    }

    fn processor(&self) -> MutexGuard<'_, Processor> {
        self.processor.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backend for Accelerator {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError> {
        self.memory.allocate(bytes).map(Handle::new)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        Ok(Box::new(HeapMemory::zeroed(bytes)?))
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        Ok(Handle::new(()))
    }

    fn upload(
        &self,
        _: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        let (bytes, _alone) = (&from.bytes()[offset..][..to.len()], self.processor());
        // SAFETY: the view has as many bytes, and we hold the lock.
        unsafe { start_of(to)?.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(Transfer::new(Fired::now(), from))
    }

    fn download(
        &self,
        _: &Handle,
        from: &View,
        mut to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        let (bytes, _alone) = (&mut to.bytes_mut()[offset..][..from.len()], self.processor());
        // SAFETY: the view has as many bytes, and we hold the lock.
        unsafe { start_of(from)?.copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(Transfer::new(Fired::now(), to))
    }

    fn copy(&self, _: &Handle, from: &View, to: &View) -> Result<(), DeviceError> {
        let _alone = self.processor();
        // SAFETY: the views have one length, and we hold the lock.
        unsafe { start_of(from)?.copy_to(start_of(to)?, to.len()) };
        Ok(())
    }

    fn fill(&self, _: &Handle, view: &View, byte: u8) -> Result<(), DeviceError> {
        let _alone = self.processor();
        // SAFETY: these are the view's bytes, and we hold the lock.
        unsafe { start_of(view)?.write_bytes(byte, view.len()) };
        Ok(())
    }

    fn record(&self, _: &Handle) -> Result<Arc<dyn Event>, DeviceError> {
        Ok(Fired::now())
    }

    fn wait(&self, _: &Handle, event: &dyn Event) -> Result<(), DeviceError> {
        event.wait()
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        self.catalogue.load(source, options)
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        let (kernel, info) = module.get::<Module>()?.kernel(name)?;
        Ok((Handle::new(kernel), info))
    }

    fn launch(&self, _: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let (entry, mut local_blocks) = (launch.kernel.get::<Kernel>()?.entry, Vec::new());
        let pointers = launch.args.iter().map(|arg| match arg {
            Arg::Buffer(view) => start_of(view),
            Arg::Local(bytes) => {
                local_blocks.push(self.memory.allocate(*bytes)?);
                Ok(local_blocks[local_blocks.len() - 1].start())
            }
            Arg::Value(_) | Arg::Address(_) => Ok(ptr::null_mut()),
        });
        let pointers: Vec<*mut u8> = pointers.collect::<Result<_, _>>()?;
        let arguments = launch.args.iter().zip(&pointers).map(|(arg, pointer)| match arg {
            Arg::Value(bytes) => bytes.as_ptr().cast(),
            _ => ptr::from_ref(pointer).cast(),
        });
        let arguments: Vec<*const c_void> = arguments.collect();
        // SAFETY: the arguments were checked against the signature, and we hold the lock. What a
        // kernel does with them is trusted, like any native code.
        unsafe { self.processor().run(entry, &arguments, launch.groups, launch.group_size) }
    }

    fn metric_groups(&self) -> Vec<MetricGroup> {
        vec![activity::group()]
    }

    fn open_metrics(&self, group: &str, _: Duration) -> Result<Box<dyn MetricStream>, DeviceError> {
        if group != activity::NAME {
            return Err(DeviceError::Unsupported(format!("there is no metric group `{group}`")));
        }
        Ok(Box::new(activity::Stream::open(self.totals.clone(), self.memory.clone())))
    }
}
