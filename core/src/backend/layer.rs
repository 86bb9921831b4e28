//! Backends that wrap another, and change or watch only some of its calls.

use std::sync::Arc;
use std::time::Duration;

use super::view::View;
use super::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceInfo, Download, Event, Finding, Graph,
    Handle, HostMemory, KernelInfo, Mark, MetricGroup, MetricStream, Schedule, Upload,
};
use crate::program::{CompileOptions, Source};

/// Turns a [`Layer`] into a [`Backend`].
pub struct Layered<L>(pub L);

macro_rules! calls {
    (
        $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)+
        on a queue:
        $(fn $queued:ident($($further:ident: $further_type:ty),*) -> $queued_result:ty;)+
    ) => {
        /// The calls of [`Backend`], each of which goes to the inner one unless it is overridden.
        pub trait Layer: Send + Sync {
            fn inner(&self) -> &dyn Backend;

            /// The inner backend's queue, for a layer that makes its own.
            fn inner_queue<'a>(&self, queue: &'a Handle) -> &'a Handle {
                queue
            }

            /// Whether this graph may pass the layer whole. Otherwise the layer gets each of its commands.
            fn passes_graph(&self, _queue: &Handle, _graph: &Graph) -> bool {
                false
            }

            /// Whether strided copies may pass the layer whole. Otherwise it gets each of their pieces.
            fn passes_strided_copies(&self) -> bool {
                false
            }

            $(fn $name(&self, $($argument: $type),*) -> $result {
                self.inner().$name($($argument),*)
            })+

            $(fn $queued(&self, queue: &Handle, $($further: $further_type),*) -> $queued_result {
                self.inner().$queued(self.inner_queue(queue), $($further),*)
            })+
        }

        #[deny(clippy::missing_trait_methods)]
        impl<L: Layer> Backend for Layered<L> {
            fn launch_graph(&self, queue: &Handle, graph: &Graph) -> Reply<bool> {
                Ok(self.0.passes_graph(queue, graph)
                    && self.0.inner().launch_graph(self.0.inner_queue(queue), graph)?)
            }

            fn upload_strided(
                &self,
                queue: &Handle,
                from: Arc<dyn HostMemory>,
                copies: &[(usize, View)],
            ) -> Reply<Vec<Upload>> {
                if self.0.passes_strided_copies() {
                    return self.0.inner().upload_strided(self.0.inner_queue(queue), from, copies);
                }
                super::upload_each(self, queue, &from, copies)
            }

            fn download_strided(
                &self,
                queue: &Handle,
                copies: Vec<(View, Box<dyn HostMemory>)>,
            ) -> Reply<Vec<Download>> {
                if self.0.passes_strided_copies() {
                    return self.0.inner().download_strided(self.0.inner_queue(queue), copies);
                }
                super::download_each(self, queue, copies)
            }

            $(fn $name(&self, $($argument: $type),*) -> $result {
                self.0.$name($($argument),*)
            })+

            $(fn $queued(&self, queue: &Handle, $($further: $further_type),*) -> $queued_result {
                self.0.$queued(queue, $($further),*)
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
    fn compile(source: &Source, options: &CompileOptions) -> Reply<Compiled>;
    fn kernel(module: &Handle, name: &str) -> Reply<(Handle, KernelInfo)>;
    fn reload(module: &Handle) -> Reply<Handle>;
    fn variable(module: &Handle, name: &str) -> Reply<(Handle, usize)>;
    fn address(view: &View) -> Reply<u64>;
    fn last_write(view: &View) -> Vec<Mark>;
    fn metric_groups() -> Vec<MetricGroup>;
    fn open_metrics(group: &str, period: Duration) -> Reply<Box<dyn MetricStream>>;

    on a queue:
    fn upload(from: Arc<dyn HostMemory>, offset: usize, to: &View) -> Reply<Upload>;
    fn download(from: &View, to: Box<dyn HostMemory>, offset: usize) -> Reply<Download>;
    fn copy(from: &View, to: &View) -> Reply<()>;
    fn fill(view: &View, byte: u8) -> Reply<()>;
    fn discard(view: &View) -> Reply<()>;
    fn record() -> Reply<Arc<dyn Event>>;
    fn wait(event: &dyn Event) -> Reply<()>;
    fn launch(launch: &CheckedLaunch<'_>) -> Reply<()>;
    fn set_schedule(schedule: Schedule) -> Reply<()>;
    fn require_defined(view: &View) -> Reply<()>;
    fn take_findings() -> Vec<Finding>;
    fn flush() -> Reply<()>;
    fn set_stage(stage: Option<&str>) -> Reply<()>;
}
