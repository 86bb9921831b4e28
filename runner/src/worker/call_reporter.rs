//! A backend layer that tells the parent about each call before making it, because a crash leaves
//! no chance to do so afterwards.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use coincide_core::backend::layer::Layer;
use coincide_core::backend::{
    Backend, CheckedLaunch, Compiled, DeviceError, DeviceKind, Download, Event, Graph, Handle,
    HostMemory, KernelInfo, Upload,
};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Source};

use super::protocol::{Parent, Reply};
use crate::results::LastLaunch;

const MAX_UNFINISHED: usize = 8;

pub struct CallReporter {
    inner: Box<dyn Backend>,
    name: String,
    parent: Parent,
    /// The latest launches that may still be running. Any of them can be what crashes.
    unfinished: Mutex<VecDeque<Enqueued>>,
}

struct Enqueued {
    kernel: String,
    queue: usize,
    /// The event of the first transfer after the launch. It lives until the host has waited for
    /// that transfer. We never query the event, because a query would order the work and could hide
    /// a fault.
    end: Option<Weak<dyn Event>>,
}

impl CallReporter {
    pub fn new(inner: Box<dyn Backend>, name: String, parent: Parent) -> Self {
        Self { inner, name, parent, unfinished: Mutex::default() }
    }

    fn before(&self, call: String) -> &dyn Backend {
        self.parent.tell(&Reply::Calling(self.name.clone(), call));
        &*self.inner
    }

    fn unfinished(&self) -> MutexGuard<'_, VecDeque<Enqueued>> {
        self.unfinished.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn before_launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) {
        let (kernel, mut earlier) = (launch.name.to_owned(), self.unfinished());
        earlier.retain(|earlier| earlier.end.as_ref().is_none_or(|end| end.strong_count() > 0));
        let unfinished = earlier.iter().map(|earlier| earlier.kernel.clone()).collect();
        earlier.retain(|earlier| (&earlier.kernel, earlier.queue) != (&kernel, queue.id()));
        earlier.push_back(Enqueued { kernel: kernel.clone(), queue: queue.id(), end: None });
        if earlier.len() > MAX_UNFINISHED {
            earlier.pop_front();
        }
        drop(earlier);
        let CheckedLaunch { groups, group_size, .. } = *launch;
        self.parent.tell(&Reply::Launching(
            self.name.clone(),
            LastLaunch::new(kernel, groups, group_size, unfinished),
        ));
    }

    fn note(&self, queue: &Handle, event: &Arc<dyn Event>) {
        for launch in self.unfinished().iter_mut().filter(|launch| launch.queue == queue.id()) {
            launch.end.get_or_insert_with(|| Arc::downgrade(event));
        }
    }
}

fn bytes_of(view: &View) -> String {
    format!("{} bytes of `{}`", view.len(), view.name())
}

impl Layer for CallReporter {
    fn inner(&self) -> &dyn Backend {
        &*self.inner
    }

    fn allocate(&self, bytes: usize) -> Result<Handle, DeviceError> {
        self.before(format!("allocate {bytes} bytes")).allocate(bytes)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, DeviceError> {
        self.before(format!("allocate {bytes} pinned bytes")).allocate_pinned(bytes)
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        self.before("create a queue".into()).create_queue()
    }

    fn upload(
        &self,
        queue: &Handle,
        from: Arc<dyn HostMemory>,
        offset: usize,
        to: &View,
    ) -> Result<Upload, DeviceError> {
        let upload =
            self.before(format!("upload {}", bytes_of(to))).upload(queue, from, offset, to);
        upload.inspect(|upload| self.note(queue, upload.event()))
    }

    fn download(
        &self,
        queue: &Handle,
        from: &View,
        to: Box<dyn HostMemory>,
        offset: usize,
    ) -> Result<Download, DeviceError> {
        let download =
            self.before(format!("download {}", bytes_of(from))).download(queue, from, to, offset);
        download.inspect(|download| self.note(queue, download.event()))
    }

    fn copy(&self, queue: &Handle, from: &View, to: &View) -> Result<(), DeviceError> {
        self.before(format!("copy {}", bytes_of(from))).copy(queue, from, to)
    }

    fn fill(&self, queue: &Handle, view: &View, byte: u8) -> Result<(), DeviceError> {
        self.before(format!("fill {}", bytes_of(view))).fill(queue, view, byte)
    }

    fn record(&self, queue: &Handle) -> Result<Arc<dyn Event>, DeviceError> {
        self.before("record an event".into()).record(queue)
    }

    fn wait(&self, queue: &Handle, event: &dyn Event) -> Result<(), DeviceError> {
        self.before("make a queue wait".into()).wait(queue, event)
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Compiled, DeviceError> {
        self.before(format!("compile {}", source.language())).compile(source, options)
    }

    fn kernel(&self, module: &Handle, name: &str) -> Result<(Handle, KernelInfo), DeviceError> {
        self.before(format!("look up `{name}`")).kernel(module, name)
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        self.before_launch(queue, launch);
        self.inner.launch(queue, launch)
    }

    fn passes_graph(&self, queue: &Handle, graph: &Graph) -> bool {
        let has_graphs = self.inner.info().graphs;
        graph
            .launches()
            .filter(|_| has_graphs)
            .for_each(|launch| self.before_launch(queue, &launch));
        has_graphs
    }

    fn passes_strided_copies(&self) -> bool {
        self.before("copy the columns of a table".into());
        self.inner.info().kind == DeviceKind::Gpu
    }
}
