//! Backends that wrap another, and change or watch only some of its calls.

use std::sync::Arc;

use super::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Download, Event, Finding, Handle,
    HostMemory, KernelInfo, Mark, Schedule, Upload,
};
use crate::device::View;
use crate::program::{CompileOptions, Source};

/// The backend that a [`Layer`] makes.
pub struct Layered<L>(pub L);

macro_rules! calls {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)+) => {
        /// The calls of [`Backend`], each of which goes to the inner one unless it is overridden.
        pub trait Layer: Send + Sync {
            fn inner(&self) -> &dyn Backend;

            $(fn $name(&self, $($argument: $type),*) -> $result {
                self.inner().$name($($argument),*)
            })+
        }

        #[deny(clippy::missing_trait_methods)]
        impl<L: Layer> Backend for Layered<L> {
            $(fn $name(&self, $($argument: $type),*) -> $result {
                self.0.$name($($argument),*)
            })+
        }
    };
}

type Reply<T> = Result<T, DeviceError>;

calls! {
    fn info() -> &DeviceInfo;
    fn allocate(bytes: usize) -> Reply<Handle>;
    fn allocate_pinned(bytes: usize) -> Reply<Box<dyn HostMemory>>;
    fn create_queue() -> Reply<Handle>;
    fn upload(queue: &Handle, from: Arc<dyn HostMemory>, offset: usize, to: &View) -> Reply<Upload>;
    fn download(queue: &Handle, from: &View, to: Box<dyn HostMemory>, offset: usize) -> Reply<Download>;
    fn copy(queue: &Handle, from: &View, to: &View) -> Reply<()>;
    fn fill(queue: &Handle, view: &View, byte: u8) -> Reply<()>;
    fn discard(queue: &Handle, view: &View) -> Reply<()>;
    fn record(queue: &Handle) -> Reply<Arc<dyn Event>>;
    fn wait(queue: &Handle, event: &dyn Event) -> Reply<()>;
    fn compile(source: &Source, options: &CompileOptions) -> Reply<Compiled>;
    fn kernel(module: &Handle, name: &str) -> Reply<(Handle, KernelInfo)>;
    fn reload(module: &Handle) -> Reply<Handle>;
    fn variable(module: &Handle, name: &str) -> Reply<(Handle, usize)>;
    fn address(view: &View) -> Reply<u64>;
    fn launch(queue: &Handle, launch: &CheckedLaunch<'_>) -> Reply<()>;
    fn set_schedule(queue: &Handle, schedule: Schedule) -> Reply<()>;
    fn require_defined(queue: &Handle, view: &View) -> Reply<()>;
    fn last_write(view: &View) -> Vec<Mark>;
    fn take_findings(queue: &Handle) -> Vec<Finding>;
}
