//! The scalar engine, a reference backend that runs kernels written in sequential Rust.
//!
//! It calls each kernel's [`Twin`] on the calling thread. All work is therefore done by the time
//! the call that enqueues it returns, and every event has already fired.

mod memory;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use coincide_core::backend::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, DeviceKind, Download, Driver, Event,
    Fired, FoundDevice, Handle, HeapMemory, HostMemory, KernelInfo, Parameter, Transfer,
    Unavailable, Upload,
};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Language, Source};
use coincide_core::twin::{Access, Twin};

use memory::Memory;

/// The driver `scalar`, whose one device is always there.
#[derive(Debug, Default)]
pub struct ScalarDriver;

impl Driver for ScalarDriver {
    fn name(&self) -> &str {
        "scalar"
    }

    fn find(&self, selector: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        match selector {
            None => Ok(vec![FoundDevice::new(None, Scalar::default().info)]),
            Some(_) => Err(Unavailable::new("there is only one scalar engine", "write `scalar`")),
        }
    }

    fn open(&self, _: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        Ok(Box::new(Scalar::default()))
    }
}

/// The scalar engine.
#[derive(Debug)]
pub struct Scalar {
    info: DeviceInfo,
}

impl Default for Scalar {
    fn default() -> Self {
        let driver = concat!("coincide ", env!("CARGO_PKG_VERSION"));
        let mut info = DeviceInfo::new("scalar reference engine", driver, DeviceKind::Cpu);
        info.languages = vec![Language::Rust];
        info.slices_any_kernel = true;
        Self { info }
    }
}

impl Backend for Scalar {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError> {
        Ok(Handle::new(Memory::new(bytes)?))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        Ok(Box::new(HeapMemory::zeroed(bytes)?))
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        Ok(Handle::new(()))
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        memory::with_bytes(to, |bytes| bytes.copy_from_slice(&from.bytes()[offset..][..to.len()]))?;
        Ok(Transfer::new(self.record(queue)?, from))
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        mut to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        let target = &mut to.bytes_mut()[offset..][..from.len()];
        memory::with_bytes(from, |bytes| target.copy_from_slice(bytes))?;
        Ok(Transfer::new(self.record(queue)?, to))
    }

    fn copy(&self, _: &Handle, from: &View, to: &View) -> Result<(), DeviceError> {
        // The views may share an allocation, and so a lock.
        let contents = memory::with_bytes(from, |bytes| bytes.to_vec())?;
        memory::with_bytes(to, |bytes| bytes.copy_from_slice(&contents))
    }

    fn fill(&self, _: &Handle, view: &View, byte: u8) -> Result<(), DeviceError> {
        memory::with_bytes(view, |bytes| bytes.fill(byte))
    }

    fn record(&self, _: &Handle) -> Result<Arc<dyn Event>, DeviceError> {
        Ok(Fired::now())
    }

    fn wait(&self, _: &Handle, event: &dyn Event) -> Result<(), DeviceError> {
        event.get::<Fired>()?.wait()
    }

    fn compile(&self, source: &Source, _: &CompileOptions) -> Result<Compiled, DeviceError> {
        Ok(Compiled::new(Handle::new(source.twins().to_vec()), "", false))
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        let twins = module.get::<Vec<Twin>>()?;
        let twin = (twins.iter().find(|twin| twin.name() == name))
            .ok_or_else(|| DeviceError::no_such_kernel(name, twins.iter().map(Twin::name)))?;
        let parameters = twin.parameters().iter().map(|access| match access {
            Access::Read | Access::Write => Parameter::Buffer,
            Access::Value(size) => Parameter::Value(Some(*size)),
        });
        let info = KernelInfo::new(parameters.collect(), self.info.max_group_size[0], 0);
        Ok((Handle::new(twin.clone()), info))
    }

    fn launch(&self, _: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        // A twin computes the whole logical launch, so exactly one of its slices runs it.
        if launch.slice.first_group != [0; 3] {
            return Ok(());
        }
        let twin = launch.kernel.get::<Twin>()?;
        let failure = |problem: &str| DeviceError::Driver(format!("`{}` {problem}", launch.name));
        memory::with_args(launch, twin.parameters(), |args| {
            match catch_unwind(AssertUnwindSafe(|| twin.call(args))) {
                Ok(Ok(())) => Ok(()),
                Ok(Err(position)) => {
                    Err(failure(&format!("cannot divide argument {position} into its elements")))
                }
                Err(panic) => {
                    let formatted = panic.downcast_ref::<String>().map(String::as_str);
                    let message = formatted.or(panic.downcast_ref::<&str>().copied());
                    Err(failure(&format!("panicked: {}", message.unwrap_or("no message"))))
                }
            }
        })?
    }
}
