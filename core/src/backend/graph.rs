//! Recorded work that a queue can run again as one unit, like a CUDA graph.

use std::sync::{Arc, OnceLock};

use super::view::View;
use super::{Arg, Backend, CheckedLaunch, DeviceError, Handle, Slice};

/// Validated commands, in the order in which they run. It keeps their memory and kernels alive.
#[derive(Debug, Default)]
pub struct Graph {
    pub(crate) commands: Vec<Command>,
    prepared: OnceLock<Handle>,
}

impl Graph {
    /// Its commands, each of which follows the one before.
    pub fn commands(&self) -> &[Command] {
        &self.commands
    }

    /// Its launches.
    pub fn launches(&self) -> impl Iterator<Item = CheckedLaunch<'_>> {
        self.commands.iter().filter_map(|command| match command {
            Command::Launch(launch) => Some(launch.checked()),
            _ => None,
        })
    }

    /// The backend's own form of the graph, which `prepare` makes on the first call.
    pub fn prepared(
        &self,
        prepare: impl FnOnce() -> Result<Handle, DeviceError>,
    ) -> Result<&Handle, DeviceError> {
        match self.prepared.get() {
            Some(handle) => Ok(handle),
            None => prepare().map(|handle| self.prepared.get_or_init(|| handle)),
        }
    }
}

/// One call of a [`Backend`], without its queue.
#[derive(Debug)]
pub enum Command {
    /// [`Backend::launch`].
    Launch(GraphLaunch),
    /// [`Backend::copy`], from the first view to the second.
    Copy(View, View),
    /// [`Backend::fill`].
    Fill(View, u8),
    /// [`Backend::discard`].
    Discard(View),
    /// [`Backend::set_stage`].
    SetStage(Option<String>),
}

impl Command {
    pub(crate) fn enqueue(&self, backend: &dyn Backend, queue: &Handle) -> Result<(), DeviceError> {
        match self {
            Self::Launch(launch) => backend.launch(queue, &launch.checked()),
            Self::Copy(from, to) => backend.copy(queue, from, to),
            Self::Fill(view, byte) => backend.fill(queue, view, *byte),
            Self::Discard(view) => backend.discard(queue, view),
            Self::SetStage(stage) => backend.set_stage(queue, stage.as_deref()),
        }
    }
}

/// A [`CheckedLaunch`] that owns its kernel and its arguments. It is never cooperative.
#[derive(Debug)]
pub struct GraphLaunch {
    kernel: Handle,
    name: Arc<str>,
    groups: [u32; 3],
    group_size: [u32; 3],
    shared_bytes: usize,
    dimensions: u32,
    global_offset: [usize; 3],
    slice: Slice,
    args: Vec<Arg>,
    slice_argument: Option<Slice>,
}

impl GraphLaunch {
    pub(crate) fn new(launch: &CheckedLaunch<'_>) -> Self {
        Self {
            kernel: launch.kernel.clone(),
            name: launch.name.into(),
            groups: launch.groups,
            group_size: launch.group_size,
            shared_bytes: launch.shared_bytes,
            dimensions: launch.dimensions,
            global_offset: launch.global_offset,
            slice: launch.slice,
            args: launch.args.to_vec(),
            slice_argument: launch.slice_argument,
        }
    }

    /// The launch as [`Backend::launch`] would get it.
    pub fn checked(&self) -> CheckedLaunch<'_> {
        CheckedLaunch {
            kernel: &self.kernel,
            name: &self.name,
            groups: self.groups,
            group_size: self.group_size,
            shared_bytes: self.shared_bytes,
            cooperative: false,
            dimensions: self.dimensions,
            global_offset: self.global_offset,
            slice: self.slice,
            args: &self.args,
            slice_argument: self.slice_argument,
        }
    }
}
